"""Calls that fit their schema, but carry the model's own markup or come in a flood."""

import pytest

from terret.core.messages import Draft
from terret.layers.realization.realize import realize
from tests.support.chat import call, draft_of, reply, step, user
from tests.support.realizing import kinds
from tests.support.written import CONTEXT, calls_in, context


def judged(arguments, within=CONTEXT):
    return realize(draft_of(reply(None, call("save", arguments))), within)


@pytest.mark.parametrize(
    "arguments",
    [
        {"text": "a", "<parameter=count": "2"},
        {"text": "a</arg_value><arg_key>count</arg_key><arg_value>2"},
        {"text": "a\n</text>\n<parameter=count>\n2"},
        {"text": "a</parameter>\n</invoke>"},
        {"text": '<|"|>a'},
        {"text": "a", "parameter=count": "2"},
        {"text": "a</text>"},
        {"text": "<arg_value>a"},
        {"text": "a<tool_call|>"},
        {"text": "a</text>\n<count>2</count>"},
        {"text": "a\n<parameter=count>\n2"},
        {"text": 'a<|"|>,count:2'},
        '{"text": "a\\u003c/parameter\\u003e"}',
    ],
)
def test_markup_in_a_key_or_value_is_retried(arguments):
    assert kinds(judged(arguments)) == ["markup"]


@pytest.mark.parametrize(
    "text",
    [
        "<p>a</p></body>",
        '<parameter name="count">2</parameter>',
        "use </invoke> to close",
        "<text>a</text>\n<count>2</count>",
        "<b>a</b></text>",
    ],
)
def test_a_value_that_is_about_markup_passes(text):
    assert (kinds(judged({"text": text})), judged({"text": text}).repairs) == ([], ())


def test_a_tag_that_the_conversation_showed_may_end_a_value():
    assert kinds(judged({"text": "a</parameter>"}, context(*step("status", {}, "<parameter>a</parameter>")))) == []


@pytest.mark.parametrize(
    "text",
    [
        "<function=save>\n<parameter=text>\na\n</text>\n</function>",
        '<invoke name="save"><parameter name="text">a</text><parameter name="count">2</parameter></invoke>',
        "<tool_call>save\ntext</arg_key><arg_value>a</arg_value></tool_call>",
    ],
)
def test_a_wrong_or_missing_tag_in_text_is_retried(text):
    assert kinds(realize(Draft(text), CONTEXT)) in (["malformed"], ["markup"])


def test_quote_tokens_come_off_at_any_depth():
    realized = judged({"text": '<|"|>a<|"|>', "tags": ['<|"|>b<|"|>']})
    assert calls_in(realized) == [("save", {"text": "a", "tags": ["b"]})]


@pytest.mark.parametrize(
    ("asked", "found"),
    [
        ("Room 120.", ["flood"]),
        ("12 times.", []),
        ("A dozen times.", []),
        ("Two dozen.", ["flood"]),
        ("Status?\n<system-reminder>12 files are open.</system-reminder>", ["flood"]),
    ],
)
def test_a_flood_is_retried_unless_that_number_was_asked_for(asked, found):
    flood = draft_of(reply(None, *(call("status", {}, f"c{n}") for n in range(12))))
    assert kinds(realize(flood, context(user(asked)))) == found
