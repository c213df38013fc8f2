"""Replies that lie close to the line between a call and text, through the whole engine. Model-labelled."""

import pytest

from tests.support.chat import call, reply, tool, user
from tests.support.engine import play
from tests.support.upstream import chunk
from tests.support.written import ARGUMENTS, ENVELOPE, HERMES, TOOLS

pytestmark = pytest.mark.parametrize("stream", [False, True])

SAVE = ("save", ARGUMENTS)
INLINE = f"<tool_call>{ENVELOPE}</tool_call>"
STATUS = reply(None, call("status", {}))
FETCH = tool("fetch", {"urls": {"type": "array", "items": {"type": "string"}}})


def turn(*replies, stream, asked="Please help.", width=5):
    return play({"messages": [user(asked)], "tools": [*TOOLS, FETCH]}, *replies, stream=stream, width=width)


@pytest.mark.parametrize(
    ("asked", "text"),
    [
        ("Tell me more.", f"Hermes models write calls like this:\n\n{HERMES}"),
        ("Why did it fail?", f"Your log has this line:\n\n{INLINE}\n\nThe server has no parser."),
        ("Save it.", f"Before I run this, please confirm:\n{HERMES}"),
        ("Save it.", f"{HERMES}\nLet me know if I should proceed."),
        ("Write the page.", f"<pre><code>{INLINE}</code></pre>"),
        ("Compare them.", f"- Hermes: {INLINE}\n- Mistral: [TOOL_CALLS][{ENVELOPE}]"),
        ("Compare them.", f"| Model | Form |\n|---|---|\n| Qwen | {INLINE} |"),
        ("How does Qwen format a tool call?", f"With tags around JSON:\n\n{HERMES}"),
        (f"Repeat this, but do not run it: {HERMES} It is a tool call.", HERMES),
        ("Tell me more.", 'The format is <tool_call>{"name": <name>, "arguments": <object>}</tool_call>'),
        ("Tell me more.", "Harmony uses <|channel|>commentary for calls and <|channel|>final for answers."),
        ("Write the job.", '{"name": "save", "parameters": {"replicas": 3}, "owner": "ops"}'),
        ("List its fields.", '{"name": "save", "parameters": ["text", "count"]}'),
    ],
)
def test_markup_that_is_talked_about_stays_text(asked, text, stream):
    played = turn(reply(text), STATUS, asked=asked, stream=stream)
    assert (played.told.text, played.told.calls, len(played.asked)) == (text, [], 1)


@pytest.mark.parametrize(
    ("asked", "text"),
    [
        ("Save it.", f"I'll do it like this:\n{HERMES}"),
        ("Save it.", f"Here is the call:\n{HERMES}\nOnce it is saved I will tell you."),
        ("Explain the format of the function call log.", f"I'll note that first:\n{HERMES}"),
        ("Make a call to save it, but don't send it to anyone.", HERMES),
    ],
)
def test_a_call_amid_such_words_is_still_made(asked, text, stream):
    assert turn(reply(text), asked=asked, stream=stream).told.calls == [SAVE]


@pytest.mark.parametrize("name", ["assistant<|channel|>commentary to=functions.save", "savecommentary"])
def test_a_harmony_header_is_taken_off_a_name(name, stream):
    assert turn(reply(None, call(name, ARGUMENTS)), stream=stream).told.calls == [SAVE]


@pytest.mark.parametrize(
    ("urls", "is_one"), [("https://a.org/?ids=1,2", True), ("https://a.org/?id=1,https://b.org", False)]
)
def test_a_comma_in_a_query_string_parts_no_addresses(urls, is_one, stream):
    calls = turn(reply(None, call("fetch", {"urls": urls})), STATUS, stream=stream).told.calls
    assert calls == [("fetch", {"urls": [urls]}) if is_one else ("status", {})]


@pytest.mark.parametrize("text", ["<think>\nHm.\n</think>\n\n", "<|im_end|>"])
def test_a_reply_of_thinking_or_tokens_alone_is_empty(text, stream):
    assert turn(reply(text), STATUS, stream=stream).told.calls == [("status", {})]


def test_a_valid_call_may_write_thousands_of_equal_lines(stream):
    arguments = {"text": "hello world\n" * 5000}
    played = turn(reply(None, call("save", arguments)), stream=stream, width=2000)
    assert (played.told.calls, played.record.ending) == ([("save", arguments)], "untouched")


def test_a_call_that_repeats_itself_for_ever_is_stopped(stream):
    endless = '{"text": "' + "and again " * 20_000
    opening = {"index": 0, **call("save", endless)}
    first = [chunk({"tool_calls": [opening]})] if stream else reply(None, call("save", endless), finish="length")
    assert turn(first, STATUS, stream=stream).told.calls == [("status", {})]


def test_an_invalid_call_in_text_goes_out_as_written_when_attempts_run_out(stream):
    text = 'Saving.\n<tool_call>{"name": "save", "arguments": {}}</tool_call>'
    played = turn(reply(text), stream=stream)
    assert (played.told.text, len(played.asked)) == (text, 3)
