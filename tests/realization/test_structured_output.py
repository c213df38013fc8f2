import pytest

from terret.core.messages import Draft
from terret.layers.realization.realize import realize
from tests.support.chat import context_of, user
from tests.support.realizing import holding, kinds

FORMAT = {"type": "json_schema", "json_schema": {"name": "n", "schema": holding({"type": "integer"})}}
CONTEXT = context_of({"messages": [user("Go.")], "response_format": FORMAT})


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ('```json\n{"x": 1}\n```', '{"x": 1}'),
        ('As in [1], for {name}:\n{"x": 1}\nAnything else?', '{"x": 1}'),
        ('<think>Maybe {"x": 2}</think>{"x": 1}', '{"x": 1}'),
        ("{'x': '1',}", '{"x":1}'),
        ('"{\\"x\\": 1}"', '{"x": 1}'),
    ],
)
def test_the_one_answer_is_taken_from_the_text(text, meant):
    result = realize(Draft(text), CONTEXT)
    assert (result.draft.text, result.findings) == (meant, ())


@pytest.mark.parametrize(
    "text",
    [
        'Either {"x": 1} or {"x": 2}',
        '{"all": [{"x": 1}, {"x": ',
        '{"note": "a "b" c", "inner": {"x": 1}}',
        '{all inner": {"x": 1}}',
        '{"x": 1}, "y": 2}',
        '{"x": "many"}',
        "One.",
    ],
)
def test_no_answer_is_guessed(text):
    result = realize(Draft(text), CONTEXT)
    assert (result.draft.text, kinds(result)) == (text, ["output"])


def test_a_valid_answer_and_a_refusal_are_untouched():
    for draft in (Draft(' {"x": 1}\n'), Draft(foreign=True)):
        result = realize(draft, CONTEXT)
        assert result.draft is draft and not result.findings
