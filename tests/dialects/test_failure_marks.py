"""A reply that its server marked as failed never passes for a success, and none of its calls is released."""

import json

import pytest

from terret.dialects.messages.accumulator import MessageAccumulator
from terret.dialects.registry import DIALECTS
from tests.support.chat import completion, reply
from tests.support.engine import play
from tests.support.shop import ASK, GOOD, INCOMPLETE, REFUNDED
from tests.support.upstream import chunk

AS_TEXT = '<tool_call>{"name": "refund_order", "arguments": {"order_id": "A1", "amount": 500}}</tool_call>'
USE = {"type": "tool_use", "id": "t", "name": "f", "input": {}}
ITEM = {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"}


@pytest.mark.parametrize("reason", ["error", "network_error", "abort", "insufficient_system_resource", "SAFETY"])
def test_its_call_is_withheld_and_the_error_names_the_reason(stream, reason):
    played = play(ASK, GOOD | {"finish_reason": reason}, stream=stream)
    assert (played.told.calls, len(played.asked), played.record.ending) == ([], 1, "error")
    assert reason in played.told.error["message"]


def test_a_call_in_its_text_is_not_rescued(stream):
    told = play(ASK, reply(AS_TEXT, finish="error"), stream=stream).told
    assert (told.calls, told.text, told.error["code"]) == ([], "", "provider_failure")


def test_its_prose_passes_with_the_servers_own_mark(stream):
    told = play(ASK, reply("I will", finish="error"), stream=stream).told
    assert (told.text, told.finish) == ("I will", "error")


def test_a_malformed_call_is_asked_for_again(stream):
    malformed = reply(None, finish="function_call_filter: MALFORMED_FUNCTION_CALL")
    told = play(ASK, malformed, GOOD, stream=stream).told
    assert (told.calls, told.finish) == (REFUNDED, "tool_calls")
    assert "MALFORMED" in play(ASK, malformed, stream=stream).told.error["message"]


def test_a_failed_retry_leaves_the_first_draft(stream):
    told = play(ASK, INCOMPLETE, GOOD | {"finish_reason": "error"}, stream=stream).told
    assert told.calls == [("refund_order", {"order_id": "A1"})]


def test_an_unknown_stop_reason_is_not_rewritten(stream):
    played = play(ASK, GOOD | {"finish_reason": "handover"}, stream=stream)
    assert (played.told.calls, played.told.finish, played.record.ending) == (REFUNDED, "handover", "untouched")


@pytest.mark.parametrize(
    ("dialect", "body"),
    [
        ("chat", {"choices": [GOOD | {"native_finish_reason": "MALFORMED_FUNCTION_CALL"}]}),
        ("chat", {"choices": [GOOD | {"error": {"message": "Provider disconnected"}}]}),
        ("chat", {"choices": [GOOD], "error": "Overloaded"}),
        ("messages", {"content": [USE], "stop_reason": "schema_enforcement_failed"}),
        ("responses", {"output": [ITEM], "status": "failed"}),
        ("responses", {"output": [ITEM], "status": "cancelled"}),
        ("responses", {"output": [ITEM], "status": "incomplete", "incomplete_details": {"reason": "server_error"}}),
    ],
)
def test_each_dialects_marks_are_read(dialect, body):
    assert DIALECTS[dialect].read_reply(body).drafts[0].failure


def test_the_empty_chunk_that_ollama_makes_of_a_parse_error_is_retried():
    begun = [chunk({"role": "assistant", "content": "On it."})]
    told = play(ASK, [*begun, chunk({"role": "assistant", "content": ""})], GOOD, stream=True).told
    assert (told.text, told.calls) == ("On it.", REFUNDED)
    broken = [*begun, chunk({"content": ""}), chunk({"content": " Now"})]
    assert play(ASK, broken, GOOD, stream=True).told.error["code"] == "broken_stream"


def test_prose_and_a_call_in_two_choices_are_one_reply(stream):
    calls = GOOD["message"]["tool_calls"]
    plain = completion(reply("On it."))
    plain["choices"].append({"index": 1, **GOOD})
    prose = [chunk({"content": "On it."}), chunk({}, "stop")]
    events = [*prose, chunk({"tool_calls": [{"index": 0, **calls[0]}]}, index=1), chunk({}, "tool_calls", index=1)]
    told = play(ASK, events if stream else plain, stream=stream).told
    assert (told.text, told.calls, told.finish) == ("On it.", REFUNDED, "tool_calls")
    assert b'"index": 1' not in told.raw


def in_pieces(pieces, finish, **each):
    opening = {"index": 0, "id": "call_1", "function": {"name": "refund_order"}}
    parts = [{"index": 0, **each, "function": each.get("function", {}) | {"arguments": piece}} for piece in pieces]
    return [*(chunk({"tool_calls": [part]}) for part in (opening, *parts)), chunk({}, finish)]


WHOLE = json.dumps(REFUNDED[0][1])


@pytest.mark.parametrize("pieces", [[WHOLE[:5], WHOLE[:20], WHOLE], [WHOLE[:20], WHOLE[20:], WHOLE]])
@pytest.mark.parametrize("each", [{}, {"id": "call_1", "function": {"name": "refund_order"}}])
def test_arguments_that_a_gateway_restates_arrive_once(pieces, each):
    played = play(ASK, in_pieces(pieces, "tool_calls", **each), stream=True)
    assert (played.told.calls, len(played.asked)) == (REFUNDED, 1)


def test_restated_input_of_a_messages_stream_arrives_once():
    deltas = [{"type": "input_json_delta", "partial_json": WHOLE[:end]} for end in (5, 20, None)]
    message = MessageAccumulator(
        [
            {"type": "content_block_start", "index": 0, "content_block": USE},
            *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
            {"type": "message_delta", "delta": {"stop_reason": "tool_use"}},
        ]
    )
    assert (message.message()["content"][0]["input"], message.irregular) == (REFUNDED[0][1], ("restated-arguments",))


def test_an_inner_object_of_a_cut_off_call_is_not_taken_for_the_whole():
    assert play(ASK, in_pieces(['{"order_id":', WHOLE], "length"), stream=True).told.calls == []
