"""RETRY and CHECK, and what the client gets when attempts run out."""

import json

import pytest

from terret.control.controllers import ALWAYS_CHECK
from tests.support.chat import call, completion, reply
from tests.support.engine import play
from tests.support.shop import ASK, CUT, GOOD, INCOMPLETE, REFUNDED, SLOPPY, TOO_LARGE, guard, refund
from tests.support.upstream import chunk

pytestmark = pytest.mark.parametrize("stream", [False, True])

COMPLAINT = {"status": 500, "error": {"message": "error parsing tool call: raw='{', err=unexpected end"}}
BUSY = {"status": 429, "error": {"message": "slow down"}}


def saying(text, scripted):
    return {**scripted, "message": {**scripted["message"], "content": text}}


def test_a_retry_gives_the_first_prose_and_the_last_calls(stream):
    played = play(ASK, saying("Refunding now.", INCOMPLETE), saying("Sorry.", GOOD), stream=stream)
    assert (played.told.text, played.told.calls, played.told.finish) == ("Refunding now.", REFUNDED, "tool_calls")
    assert played.told.usage == {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
    assert "amount" in played.asked[1]["messages"][-1]["content"]


def test_later_prose_follows_a_blank_line_when_it_has_no_call(stream):
    played = play(ASK, saying("Refunding now.", INCOMPLETE), reply("How much?"), stream=stream)
    assert (played.told.text, played.told.calls, played.told.finish) == ("Refunding now.\n\nHow much?", [], "stop")


def test_a_held_reply_is_the_last_attempt_alone(stream):
    held = "version: 1\nhold_prose: true\n"
    played = play(ASK, saying("Refunding now.", INCOMPLETE), reply("How much?"), policy=held, stream=stream)
    assert played.told.text == "How much?"
    assert b"Refund" not in played.early


def test_a_retry_sends_back_the_reasoning_and_signatures(stream):
    signed = {**call("refund_order", {"order_id": "A1"}), "extra_content": {"signature": "c2ln"}}
    first = reply(None, signed)
    first["message"]["reasoning_content"] = "The user wants a refund."
    played = play(ASK, first, GOOD, stream=stream)
    spoken = played.asked[1]["messages"][1]
    assert (spoken["reasoning_content"], spoken["tool_calls"]) == ("The user wants a refund.", [signed])
    assert played.told.message["reasoning_content"] == "The user wants a refund."


def test_a_retry_never_shows_the_server_broken_arguments(stream):
    played = play(ASK, CUT, GOOD, stream=stream)
    assert played.asked[1]["messages"][1]["tool_calls"][0]["function"]["arguments"] == "{}"


def test_parallel_calls_go_together_or_not_at_all(stream):
    both = reply(None, GOOD["message"]["tool_calls"][0], call("refund_order", {"order_id": "B", "amount": 99999}, "c2"))
    played = play(ASK, both, policy=guard(), stream=stream)
    assert played.told.calls == []
    assert [message["tool_call_id"] for message in played.asked[1]["messages"][2:]] == ["call_1", "c2"]


def test_an_invalid_draft_goes_out_as_written_in_the_end(stream):
    written = reply(None, call("refund_order", '{"amount": "500"}'))
    played = play(ASK, written, stream=stream)
    assert played.told.message["tool_calls"] == written["message"]["tool_calls"]
    assert (len(played.asked), played.record.ending) == (3, "unmended")


def test_a_cut_off_call_ends_in_an_error(stream):
    played = play(ASK, CUT, stream=stream)
    assert (played.told.error["code"], played.told.calls) == ("tool_call_cut_off", [])
    assert b"refund_order" not in played.told.raw


def test_a_cut_off_call_is_withheld_even_with_realization_off(stream):
    played = play(ASK, CUT, policy="version: 1\nlayers: {realization: off}\n", stream=stream)
    assert played.record.ending == "cut-off"


def test_a_failed_extra_call_gives_the_first_reply(stream):
    played = play(ASK, INCOMPLETE, BUSY, stream=stream)
    assert (played.told.status, played.told.calls) == (200, [("refund_order", {"order_id": "A1"})])


def test_an_upstream_error_is_not_retried(stream):
    played = play(ASK, BUSY, GOOD, stream=stream)
    assert (played.told.status, played.told.error, len(played.asked)) == (429, BUSY["error"], 1)


@pytest.mark.parametrize("late", [False, True])
def test_a_complaint_passes_through_only_when_attempts_run_out(stream, late):
    complaint = {**COMPLAINT, "late": late}
    mended = play(ASK, complaint, GOOD, stream=stream).told
    assert (mended.calls, mended.error) == (REFUNDED, None)
    played = play(ASK, complaint, stream=stream)
    assert (played.told.error, len(played.asked)) == (COMPLAINT["error"], 3)


def test_always_check_looks_once(stream):
    played = play(ASK, SLOPPY, GOOD, controller=ALWAYS_CHECK, stream=stream)
    assert [attempt.decision.action for attempt in played.record.attempts] == ["check", "call"]
    assert "Check it first." in played.asked[1]["messages"][-1]["content"]
    assert played.told.calls == REFUNDED


def test_a_check_that_comes_back_empty_loses_nothing(stream):
    assert play(ASK, GOOD, reply(""), controller=ALWAYS_CHECK, stream=stream).told.calls == REFUNDED


@pytest.mark.parametrize(("effect", "asks", "released"), [("check", 2, True), ("retry", 3, True), ("deny", 3, False)])
def test_each_effect_against_a_model_that_insists(stream, effect, asks, released):
    played = play(ASK, TOO_LARGE, policy=guard(effect), stream=stream)
    assert (len(played.asked), bool(played.told.calls)) == (asks, released)
    assert "need a manager" in played.asked[1]["messages"][-1]["content"]


def test_a_denial_is_a_plain_reply_for_the_person(stream):
    policy = guard(more="    reply: A manager will call you.\n")
    played = play(ASK, refund(99999, "One moment."), policy=policy, stream=stream)
    assert (played.told.text, played.told.finish) == ("One moment.\n\nA manager will call you.", "stop")


def test_a_deny_guard_judges_an_invalid_draft_as_it_would_go_out(stream):
    # Repaired, the amount is a harmless 500. But the draft is still invalid, so it would leave as written.
    played = play(ASK, reply(None, call("refund_order", '{"amount": "500"}')), policy=guard(), stream=stream)
    assert (played.told.calls, played.record.ending) == ([], "denied")


def test_a_malformed_call_of_a_guarded_tool_is_told_its_fault_and_not_forbidden(stream):
    played = play(ASK, INCOMPLETE, GOOD, policy=guard(), stream=stream)
    assert "not allowed" not in played.asked[1]["messages"][-1]["content"]
    assert played.told.calls == REFUNDED


@pytest.mark.parametrize("mode", ["shadow", "off"])
def test_only_the_operator_lifts_a_deny_guard(stream, mode):
    held = play(ASK, TOO_LARGE, policy=guard(), mode=mode, stream=stream)
    assert (held.told.calls, len(held.asked)) == ([], 1)
    assert play(ASK, TOO_LARGE, policy=guard(), mode=mode, denials_lifted=True, stream=stream).told.calls


def test_shadow_records_what_it_would_do_and_changes_nothing(stream):
    played = play(ASK, INCOMPLETE, GOOD, mode="shadow", stream=stream)
    assert (played.told.calls, played.record.ending) == ([("refund_order", {"order_id": "A1"})], "untouched")
    assert [attempt.decision.action for attempt in played.record.attempts] == ["retry"]


def test_one_layer_can_be_in_shadow_alone(stream):
    played = play(ASK, SLOPPY, policy="version: 1\nlayers: {realization: shadow}\n", stream=stream)
    assert played.told.calls == [("refund_order", {"order_id": "A1", "amount": "500"})]
    assert played.record.attempts[0].repairs
    assert played.record.shadowed == ("realization",)


def test_every_choice_is_repaired_and_guarded(stream):
    body = completion(SLOPPY)
    body["choices"].append({**completion(TOO_LARGE)["choices"][0], "index": 1})
    events = [
        chunk({**each["message"], "tool_calls": [{**each["message"]["tool_calls"][0], "index": 0}]}, "tool_calls", at)
        for at, each in enumerate(body["choices"])
    ]
    played = play({**ASK, "n": 2}, events if stream else body, policy=guard(), stream=stream)
    raw = played.told.raw.decode()
    assert json.dumps('"amount":500')[1:-1] in raw
    assert "99999" not in raw
    assert "need a manager" in raw
