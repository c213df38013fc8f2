"""What passes while the model is still writing, and streams that are not as they should be."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from terret.dialects.sse import EventReader
from tests.support.chat import completion, reply
from tests.support.engine import play
from tests.support.shop import ASK, GOOD, REFUND, REFUNDED, SLOPPY, TOO_LARGE, guard, refund
from tests.support.upstream import chunk, chunks, event, told

TAGGED = '<tool_call>{"name": "refund_order", "arguments": {"order_id": "A1", "amount": 500}}</tool_call>'
DONE = b"data: [DONE]\n\n"


def test_prose_leaves_at_once_and_the_call_waits():
    early = told(200, play(ASK, refund(500, "Let me look at that."), stream=True).early)
    assert (early.text, early.calls) == ("Let me look at that.", [])


@pytest.mark.parametrize("width", [3, 30, 500])
def test_prose_before_a_written_call_does_not_wait_for_it(width):
    played = play(ASK, reply(f"Let me look at that order.\n{TAGGED}"), stream=True, width=width)
    assert told(200, played.early).text.strip() == "Let me look at that order."
    assert played.told.calls == REFUNDED


def test_a_code_block_keeps_streaming():
    text = "```python\nfor order in orders:\n    print(order)\n```\nThat prints them."
    assert told(200, play(ASK, reply(text), stream=True).early).text == text


@pytest.mark.parametrize("cut", [2, 4, -4])
def test_a_stream_that_just_stops_is_an_error(cut):
    played = play(ASK, list(chunks(refund(500, "Refunding.")))[:cut], stream=True)
    assert (played.told.error["code"], played.told.calls, played.told.finish) == ("broken_stream", [], None)


def test_a_torn_last_event_does_not_spoil_the_error():
    played = play(ASK, [chunk({"content": "Hi"}), chunk({"content": "there"})[:40]], stream=True)
    assert (played.told.text, played.told.error["code"]) == ("Hi", "broken_stream")


def test_an_error_event_passes_and_half_a_call_does_not():
    error = event({"error": {"message": "overloaded"}})
    played = play(ASK, [*list(chunks(GOOD))[:4], error], stream=True)
    assert played.told.raw.endswith(error)
    assert b"refund_order" not in played.told.raw


def test_a_byte_that_is_not_utf8_hides_no_call_from_a_deny_guard():
    events = [piece.replace(b"A1", b"A\xff") for piece in chunks(TOO_LARGE, 500)]
    assert b"99999" not in play(ASK, events, policy=guard(), stream=True).told.raw


def test_an_error_beside_a_call_does_not_hide_it_from_a_deny_guard():
    body = {**completion(TOO_LARGE), "error": {"message": "the provider had trouble"}}
    assert play(ASK, body, policy=guard()).told.calls == []


@pytest.mark.parametrize("index", [{}, {"index": 0}])
def test_calls_with_no_index_of_their_own_are_told_apart(index):
    def part(**fields):
        return chunk({"tool_calls": [{**index, **fields}]})

    events = [
        *(
            piece
            for name in "AB"
            for piece in (
                part(id=f"call_{name}", function={"name": "refund_order", "arguments": f'{{"order_id": "{name}", '}),
                part(function={"arguments": '"amount": 1}'}),
            )
        ),
        chunk({}, "tool_calls"),
        DONE,
    ]
    played = play(ASK, events, stream=True)
    assert [arguments["order_id"] for _, arguments in played.told.calls] == ["A", "B"]
    assert [repair.kind for repair in played.record.attempts[0].repairs]


def test_a_repair_keeps_what_the_last_chunk_carried():
    *events, last, done = chunks(SLOPPY)
    played = play(ASK, [*events, event({**json.loads(last[6:]), "timings": {"n": 3}}), done], stream=True)
    assert played.told.calls == REFUNDED
    assert b'"timings":{"n":3}' in played.told.raw


def test_endless_repetition_is_stopped_and_retried():
    played = play(ASK, reply("I will refund the order now. " * 5000), GOOD, stream=True, width=40)
    assert played.told.calls == REFUNDED
    assert len(played.told.text) < 20_000
    assert len(json.dumps(played.asked[1])) < 2000


def test_the_old_functions_form_is_mended_in_its_own_shape():
    body = {"messages": ASK["messages"], "functions": [REFUND["function"]]}
    incomplete = {"role": "assistant", "function_call": {"name": "refund_order", "arguments": "{}"}}
    played = play(body, {"message": incomplete, "finish_reason": "function_call"}, reply(TAGGED))
    assert played.asked[1]["messages"][-1]["role"] == "function"
    assert json.loads(played.told.message["function_call"]["arguments"]) == REFUNDED[0][1]
    assert (played.told.finish, played.told.calls) == ("function_call", [])


@settings(derandomize=True, deadline=None)
@given(st.sampled_from([b"\n", b"\r\n", b"\r"]), st.lists(st.integers(1, 30), min_size=1))
def test_events_are_read_whole_however_the_bytes_are_cut(newline, sizes):
    stream = b": ping\n\nevent: a\ndata:1\ndata: 2\n\ndata: {}\n\ndata: last".replace(b"\n", newline)
    reader, events, at = EventReader(), [], 0
    while at < len(stream):
        size = sizes[at % len(sizes)]
        events += reader.feed(stream[at : at + size])
        at += size
    events += reader.close()
    assert b"".join(each.raw for each in events) == stream
    assert [each.data for each in events] == [b"", b"1\n2", b"{}", b"last"]
