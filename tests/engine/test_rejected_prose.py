"""What was rejected is not delivered, and what was wanted is."""

import pytest

from tests.support.chat import reply, step, user
from tests.support.engine import play
from tests.support.shop import ASK, GOOD, REFUNDED
from tests.support.vendors import VENDORS
from tests.support.vendors.agent import Agent

pytestmark = pytest.mark.parametrize("stream", [False, True])

LINE = "The quick check of the printer is under way.\n"
CLAIM, TRUTH = "I looked at it. The money is back in your account. Goodbye.", "I have not refunded it yet."
REFUNDED_BEFORE = {**ASK, "messages": [*ASK["messages"], *step("refund_order", {}, {"status": "refunded"})]}
GUARD = {
    "name": "claim-only-refunds-made",
    "before": "answer",
    "when": "text.contains('money is back')",
    "require": "called('refund_order')",
    "effect": "retry",
    "say": "No refund was made.",
}
POLICY = str({"version": 1, "guards": [GUARD]})


@pytest.mark.parametrize("width", [1, 7, 1000])
def test_an_answer_that_the_model_took_back_is_not_delivered(stream, width):
    text = play(ASK, reply(CLAIM), reply(TRUTH), policy=POLICY, stream=stream, width=width).told.text
    assert text.endswith(TRUTH) and "money" not in text
    assert stream or text == TRUTH


@pytest.mark.parametrize("vendor", VENDORS)
@pytest.mark.parametrize("later", [reply(TRUTH), GOOD])
def test_nor_in_another_dialect(stream, vendor, later, tmp_path):
    agent = Agent(VENDORS[vendor](thinks=True), stream, tmp_path)
    agent.under({"version": 1, "guards": [GUARD]})
    body = agent.vendor.request(ASK)
    heard = agent.ask(body, reply(CLAIM), later)
    assert b"money" not in agent.raw
    assert heard.calls if later is GOOD else heard.text.endswith(TRUTH)
    assert agent.ask(agent.vendor.following(body, heard), reply("Done.")).text == "Done."


def test_nor_before_the_call_that_replaced_it(stream):
    told = play(ASK, reply(CLAIM), GOOD, policy=POLICY, stream=stream).told
    assert told.calls == REFUNDED and "money" not in told.text


def test_an_answer_that_the_model_insists_on_is_delivered_once(stream):
    assert play(ASK, reply(CLAIM), policy=POLICY, stream=stream).told.text == CLAIM


def test_prose_that_a_guard_may_reject_streams_by_the_sentence_and_other_prose_at_once(stream):
    watched = play(ASK, reply("One moment. Looking"), policy=POLICY, stream=stream, width=12)
    assert (b"One moment." in watched.early, b"Looking" in watched.early) == (stream, False)
    assert watched.record.ending == "untouched"
    assert (
        b"Looking" in play(REFUNDED_BEFORE, reply("Looking"), policy=POLICY, stream=stream, width=12).early
    ) == stream


def test_a_runaway_is_delivered_only_as_far_as_it_had_streamed(stream):
    text = play(ASK, reply(LINE * 2000), reply(TRUTH), stream=stream, width=45).told.text
    assert text.endswith(TRUTH) and text.count(LINE) <= (150 if stream else 0)


def test_a_runaway_that_never_mends_is_cut_where_it_began(stream):
    told = play(ASK, reply("Well:" + LINE * 2000), stream=stream, width=45).told
    assert told.finish == "length" and told.text.startswith("Well:" + LINE)
    assert told.text.count(LINE) <= (150 if stream else 1)


@pytest.mark.parametrize(
    "messages",
    [
        [user(f"Write this 300 times: {LINE}")],
        [user(f"Write this three hundred times: {LINE}")],
        [user(f"Kirjoita tämä 300 kertaa: {LINE}")],
        [user("Make up a sentence about a printer, and give me 300 identical lines of it.")],
        [user("把一句话重复300遍。")],
        [user("Show me the file."), *step("read", {}, LINE * 300)],
    ],
)
def test_repetition_that_was_asked_for_is_delivered_whole(stream, messages):
    played = play({"messages": messages}, reply(LINE * 300), stream=stream, width=45)
    assert (played.told.text, played.record.ending) == (LINE * 300, "untouched")


@pytest.mark.parametrize("said", [f"Write this 200 times: {LINE}", "Refund order 90210.", LINE])
def test_repetition_far_past_what_was_asked_for_is_stopped(stream, said):
    played = play({"messages": [user(said)]}, reply(LINE * 3000), reply(TRUTH), stream=stream, width=45)
    assert played.told.text.endswith(TRUTH) and played.told.text.count(LINE) < 1000


@pytest.mark.parametrize("extra_calls", [0, 2])
def test_reasoning_that_ran_away_is_cut_too(stream, extra_calls):
    ran, policy = reply("Yes."), f"version: 1\nextra_calls: {extra_calls}"
    ran["message"] |= {"reasoning_content": LINE * 2000, "reasoning": LINE * 2000}
    told = play(ASK, ran, reply(TRUTH), policy=policy, stream=stream, width=45).told
    assert told.raw.count(b"printer") <= (300 if stream else 2)
    assert told.text == (TRUTH if extra_calls else "" if stream else "Yes.")


@pytest.mark.parametrize(("vendor", "signed"), [("messages", True), ("responses", False)])
def test_unless_it_is_signed_and_either_way_the_conversation_goes_on(stream, vendor, signed, tmp_path):
    agent, ran = Agent(VENDORS[vendor](), stream, tmp_path), reply("Yes.")
    ran["message"]["reasoning_content"] = LINE * 200
    body = agent.vendor.request(ASK) | ({} if signed else {"store": True, "include": []})
    heard = agent.ask(body, ran, reply(TRUTH))
    assert heard.text == TRUTH and (stream or agent.raw.count(b"printer") == (200 if signed else 1))
    assert agent.ask(agent.vendor.following(body, heard), reply("Done.")).text == "Done."
