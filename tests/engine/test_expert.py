"""Second looks by a stronger model."""

import pytest

from terret.control.controllers import ALWAYS_CHECK
from terret.control.routing import Budget
from terret.engine.escalation import ExpertOffer
from tests.support.chat import call, reply, step, tool, user
from tests.support.engine import play
from tests.support.shop import ASK, CUT, GOOD, INCOMPLETE, REFUNDED, SLOPPY, TOO_LARGE, guard, note

pytestmark = pytest.mark.parametrize("stream", [False, True])

BUSY = {"status": 529, "error": {"message": "Overloaded"}}
AS_TEXT = reply('<tool_call>{"name": "refund_order", "arguments": {"order_id": "A1"}}</tool_call>')


class Escalates:
    name = "escalates"

    def choose(self, features, allowed):
        return "escalate" if "escalate" in allowed else allowed[0]


def offer(share=1.0, **more):
    return ExpertOffer("big", Budget(share), **more)


def models(played):
    return [attempt.upstream or "m" for attempt in played.record.attempts]


def said(body):
    return str(body["messages"])


def test_the_last_attempt_goes_to_the_expert_which_is_not_shown_faults_of_form(stream):
    played = play(ASK, INCOMPLETE, INCOMPLETE, GOOD, expert=offer(), stream=stream)
    assert (played.told.calls, models(played)) == (REFUNDED, ["m", "m", "big"])
    assert played.asked[2] == played.asked[0] != played.asked[1]


def test_a_healthy_turn_never_meets_the_expert(stream):
    played = play(ASK, GOOD, expert=offer(), stream=stream)
    assert (played.told.raw, len(played.asked)) == (play(ASK, GOOD, stream=stream).told.raw, 1)


def test_the_expert_hears_what_a_guard_said_and_is_held_to_it(stream):
    policy = guard("block") + "match: {model: [m]}"
    played = play(ASK, TOO_LARGE, INCOMPLETE, TOO_LARGE, policy=policy, expert=offer(), stream=stream)
    assert said(played.asked[2]).count("was not run") == 1
    assert "need a manager" in said(played.asked[2])
    assert (played.told.calls, played.record.ending) == ([], "denied")


@pytest.mark.parametrize(
    ("policy", "ask", "first"),
    [
        (guard("check", "    expert: true"), ASK, TOO_LARGE),
        ("version: 1\nexpert: {answers: true}", ASK, reply("It cannot be refunded.")),
        (
            "version: 1\nexpert: {loops: true}",
            {
                **ASK,
                "messages": [user("Refund A1."), *step("refund_order", {"order_id": "A1", "amount": 9}, "Error") * 7],
            },
            reply(None, call("refund_order", {"order_id": "A1", "amount": 9})),
        ),
    ],
    ids=["a guard's check", "the final answer", "a loop"],
)
def test_a_policy_sends_a_draft_to_the_expert(policy, ask, first, stream):
    played = play(ask, first, GOOD, policy=policy, expert=offer(), stream=stream)
    assert (played.told.calls, played.told.text, models(played)) == (REFUNDED, "", ["m", "big"])
    assert len(played.asked[1]["messages"]) == len(played.asked[0]["messages"]) + 2


@pytest.mark.parametrize(
    ("replies", "more"),
    [
        ([INCOMPLETE, INCOMPLETE, GOOD], {}),
        ([TOO_LARGE, GOOD], {"policy": guard("check", "    expert: true")}),
        ([reply("No.")], {"policy": "version: 1\nexpert: {answers: true}"}),
    ],
)
def test_if_the_expert_fails_or_its_budget_is_spent_the_turn_goes_on_as_without_one(replies, more, stream):
    alone = play(ASK, *replies, stream=stream, **more)
    at = max(len(replies) - 1, 1)
    failed = play(ASK, *replies[:at], {**BUSY, "late": True}, *replies[at:], expert=offer(), stream=stream, **more)
    spent = play(ASK, *replies, expert=offer(0), stream=stream, **more)
    assert failed.asked[:at] + failed.asked[at + 1 :] == spent.asked == alone.asked
    for played in failed, spent:
        assert (played.told.message, models(played)) == (alone.told.message, models(alone))
        assert played.record.edits == alone.record.edits


@pytest.mark.parametrize(
    ("own", "policy", "ending"),
    [(INCOMPLETE, "version: 1", "unmended"), (TOO_LARGE, guard("block"), "denied"), (CUT, "version: 1", "cut-off")],
)
def test_an_expert_that_is_cut_off_is_billed_and_leaves_the_agent_no_worse_off(own, policy, ending, stream):
    played = play(ASK, own, own, CUT, policy=policy, expert=offer(), stream=stream)
    assert (played.record.ending, models(played)) == (ending, ["m", "m", "big"])
    assert played.told.calls == play(ASK, own, own, own, policy=policy, stream=stream).told.calls


def test_a_routed_turn_whose_expert_fails_is_asked_in_its_own_models_form(stream):
    played = play(ASK, BUSY, GOOD, expert=offer(routed=True), emulate_tools=True, stream=stream)
    assert (played.told.calls, models(played)) == (REFUNDED, ["m"])
    assert ["tools" in body for body in played.asked] == [True, False]


def test_the_controller_may_choose_the_expert_once_and_within_the_budget(stream):
    shared = offer(0.01)
    first, second = (play(ASK, TOO_LARGE, GOOD, expert=shared, controller=Escalates(), stream=stream) for _ in range(2))
    assert (first.told.calls, models(first), models(second)) == (REFUNDED, ["m", "big"], ["m"])


@pytest.mark.parametrize(
    ("policy", "flag", "emulated"),
    [
        (None, True, False),
        ("realization: {emulate_tools: true, constrain: true}", False, False),
        ("match: {model: [m]}\nrealization: {emulate_tools: true, constrain: true}", False, False),
        ("match: {model: [m, big]}\nrealization: {emulate_tools: true, constrain: true}", False, True),
    ],
)
def test_each_attempt_is_in_the_form_that_its_own_model_needs(policy, flag, emulated, stream):
    policy = note("Whole cents.") + (policy or "")
    played = play(ASK, AS_TEXT, AS_TEXT, GOOD, policy=policy, emulate_tools=flag, expert=offer(), stream=stream)
    own, _, expert = played.asked
    assert "tools" not in own
    assert ("tools" in expert, "response_format" in expert, "refund_order" in said(expert)) == (
        not emulated,
        emulated,
        emulated,
    )
    assert "Whole cents." in str(expert)
    assert played.told.calls == REFUNDED


@pytest.mark.parametrize(
    ("replies", "ending"),
    [
        ([GOOD, GOOD], "untouched"),
        ([GOOD, INCOMPLETE], "untouched"),
        ([SLOPPY, GOOD], "mended"),
        ([TOO_LARGE, GOOD], "mended"),
    ],
)
def test_a_check_that_changes_nothing_has_mended_nothing(replies, ending, stream):
    played = play(ASK, *replies, controller=ALWAYS_CHECK, stream=stream)
    assert (played.told.calls, played.record.ending) == (REFUNDED, ending)


def test_a_check_carries_the_rules_and_facts_of_its_call_and_nothing_to_copy(stream):
    fields = {
        "order_id": {"type": "string", "description": "It must be delivered. It must look like 'W9999', e.g. W1234."},
        "amount": {"type": "integer", "description": "In cents."},
        "coupon": {"type": "string", "description": "It must be unused."},
    }
    ask = {
        "tools": [
            tool("refund_order", fields, description="Gives money back. Never refund twice. Must be one of: a, b.")
        ],
        "messages": [user("Refund A1."), *step("orders", {}, [{"id": "A1", "paid": 400}, {"id": "B2", "paid": 7}])],
    }
    policy = note("Shipping is kept.") + "facts:\n  order: {from: orders, each: result, key: item.id}"
    check = play(ask, GOOD, policy=policy, controller=ALWAYS_CHECK, stream=stream).asked[1]["messages"][-1]["content"]
    for carried in "Shipping is kept.", "Never refund twice.", "must be delivered", '"paid":400', "value for `amount`,":
        assert carried in check
    for left_out in "W9999", "W1234", "a, b", "B2", "unused", "Gives money back":
        assert left_out not in check
