import json

import pytest

from terret.core.findings import CUT_OFF
from tests.support.realizing import kinds, realized


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("{'a': True, 'b': None, 'c': (1, 2), 'd': \"it's\"}", {"a": True, "b": None, "c": [1, 2], "d": "it's"}),
        ('{"a": [1, 2,], "b": ",}",}', {"a": [1, 2], "b": ",}"}),
        ('{a: 1, /* two */ b: "//" // note\n}', {"a": 1, "b": "//"}),
        ('{"a": 1\n "b": 2}', {"a": 1, "b": 2}),
        ("{“a”: “b”}", {"a": "b"}),
        ('{"a": "x\n\ty\\n"}', {"a": "x\n\ty\n"}),
        ('{"a": """say "hi"\n"""}', {"a": 'say "hi"\n'}),
        (r'{"a": "C:\Users\sam", "b": "x\ny"}', {"a": r"C:\Users\sam", "b": "x\ny"}),
        (r'{"a": "it\'s\n"}', {"a": "it's\n"}),
        (r"{'a': r'\bx\d', 'b': '\xe9\ud83d\ude00'}", {"a": r"\bx\d", "b": "é😀"}),
        ('```json\n{"a": "```"}\n```', {"a": "```"}),
        ('{"a": {"b": 1}}}]', {"a": {"b": 1}}),
        ('{{"a": 1}}', {"a": 1}),
        ('{"a": 1}</tool_call><|im_end|>', {"a": 1}),
        (json.dumps(json.dumps('{"a": "\\n"}')), {"a": "\n"}),
        ('[{"a": 1}]', {"a": 1}),
        ('{}{"a": 1}', {"a": 1}),
        (" ", {}),
        ("null", {}),
    ],
)
def test_text_with_one_reading_is_repaired(written, meant):
    result = realized(written)
    assert [json.loads(call.arguments) for call in result.draft.calls] == [meant]
    assert result.repairs and not result.findings


@pytest.mark.parametrize(
    ("written", "kind"),
    [
        ('{"a": 1, "a": 2}', "ambiguous"),
        ('{"a": 1, "a": true}', "ambiguous"),
        (r'{"a": "\bword\d"}', "ambiguous"),
        (r'{"a": "C:\Users\new"}', "ambiguous"),
        ('{"a": 1}{"a": 1}', "ambiguous"),
        ('{"a": 1}{"b": 2}', "ambiguous"),
        ('{"a": "say "hi" now"}', "malformed"),
        ('{"a": 1}, "b": 2}', "malformed"),
        ('{"a": 007}', "malformed"),
        ('{"a": NaN}', "malformed"),
        ('{"a": [1, ...]}', "malformed"),
        ('{"a": [1 2]}', "malformed"),
        ('{"a": [1, 2}', "malformed"),
        ("Paris", "malformed"),
        pytest.param("[" * 5000, "malformed", id="unclosed"),
        pytest.param('{"a": ' + "[" * 600 + "]" * 600 + "}", "malformed", id="deep"),
        ('{"a": 1}{"a": 2', CUT_OFF),
        (r'{"a": "\b\d", "b": "x', CUT_OFF),
        ('"{\\"a\\": 1"', CUT_OFF),
        ("```json\n", CUT_OFF),
        ('{"a": "say "hi" and go', CUT_OFF),
        ('```json\n{"a": 1\n```', CUT_OFF),
    ],
)
def test_text_with_no_single_reading_is_retried_as_written(written, kind):
    result = realized(written)
    assert kinds(result) == [kind]
    assert [call.arguments for call in result.draft.calls] == [written]


@pytest.mark.parametrize("finish", ["length", "content_filter"])
@pytest.mark.parametrize("written", ["", '{"a": "say "hi', "null"])
def test_what_is_not_whole_after_an_early_finish_is_cut_off(written, finish):
    assert kinds(realized(written, finish=finish)) == [CUT_OFF]


def test_a_whole_call_survives_the_token_limit():
    result = realized('{"a": 1}', finish="length")
    assert (result.findings, result.draft.finish) == ((), "length")


def test_objects_run_together_become_calls_and_the_first_keeps_its_id():
    first, second = realized('{"a": "}{"}\n{"a": 2}').draft.calls
    assert (first.id, first.origin, first.arguments) == ("call_1", 0, '{"a":"}{"}')
    assert (second.origin, second.arguments) == (None, '{"a":2}')
