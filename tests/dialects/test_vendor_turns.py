"""Whole turns in Messages and Responses, against vendors that seal their reasoning and check what comes back."""

import json

import pytest

from terret.control.routing import Budget
from terret.engine.escalation import ExpertOffer
from tests.support.chat import call, reply, system, tool, user
from tests.support.vendors.agent import denying

CHAT = {
    "messages": [system("Be brief."), user("Refund order 7.")],
    "tools": [tool("refund", {"order": {"type": "integer"}}, ["order"]), tool("look")],
}
GOOD = call("refund", {"order": 7}, "call_good")
INVALID = call("refund", {}, "call_bad")
REFUND = [{"name": "refund", "arguments": {"order": 7}}]
LEAK = '<tool_call>\n{"name": "refund", "arguments": {"order": 7}}\n</tool_call>'


def carry_on(agent, body, heard):
    assert agent.ask(agent.vendor.following(body, heard), reply("All done.")).text == "All done."


@pytest.fixture
def body(agent):
    return agent.vendor.request(CHAT)


@pytest.mark.parametrize("scripted", [reply("Hello, a < b."), reply("On it.", GOOD), reply(None, GOOD)])
def test_a_healthy_turn_passes_byte_for_byte(agent, body, scripted):
    agent.ask(body, scripted)
    assert agent.forwarded == [agent.asked]
    assert agent.raw == agent.vendor.sent[0][2]


def test_prose_streams_and_calls_wait(agent, body):
    agent.vendor.width = 100
    agent.ask(body, reply("On it.", GOOD))
    assert (b"On it." in agent.early) == agent.stream
    assert b"call_good" not in agent.early


@pytest.mark.parametrize("beats", [False, True])
@pytest.mark.parametrize(
    ("replies", "text"),
    [
        pytest.param([reply("On it.", GOOD)], "On it.", id="healthy"),
        pytest.param([reply("On it.", call("refund", {"order": "7"}))], "On it.", id="repair"),
        pytest.param([reply("On it.", INVALID), reply("Sorry.", GOOD)], "On it.", id="retry"),
        pytest.param([reply(None, INVALID), reply(None, INVALID), reply("Sorry.", GOOD)], "", id="two-retries"),
        pytest.param([reply(None, INVALID, call("look", {})), reply(None, GOOD)], "", id="fewer-calls"),
        pytest.param(
            [reply(None, call("refund", '{"order": 1', "c"), finish="length"), reply(None, GOOD)], "", id="cut"
        ),
        pytest.param([reply(f"On it.\n{LEAK}")], "On it.", id="rescue"),
        pytest.param([reply(LEAK)], "", id="rescue-alone"),
        pytest.param([reply(f"\n\n\n\n\n\n{LEAK}")], "", id="rescue-after-blank-lines"),
        pytest.param([reply(LEAK.replace('"order": 7', "")), reply(None, GOOD)], "", id="rescue-then-retry"),
    ],
)
def test_the_call_arrives_and_the_next_turn_is_accepted(agent, body, replies, text, beats):
    agent.beats = beats
    heard = agent.ask(body, *replies)
    assert (heard.calls, heard.text.strip()) == (REFUND, text)
    assert heard.body["id"].endswith("_1")
    assert "Thought 1." in json.dumps(heard.parts[0])
    assert b"Thought 2" not in agent.raw
    assert heard.body["usage"]["output_tokens"] == 10 * len(replies)
    carry_on(agent, body, heard)


def test_a_piece_with_both_prose_and_a_call_is_parted(agent, body):
    agent.vendor.width = 1000
    heard = agent.ask(body, reply(f"On it.\n{LEAK}"))
    assert (heard.calls, heard.text.strip()) == (REFUND, "On it.")
    assert (b"On it." in agent.early) == agent.stream


def test_a_retry_sends_the_reasoning_back(agent, body):
    agent.ask(body, reply(None, INVALID), reply(None, GOOD))
    assert b"Thought 1." in agent.forwarded[1]


@pytest.mark.parametrize(("prose", "told"), [("On it.", "On it.\n\nWhich order?"), (None, "Which order?")])
def test_later_prose_follows_when_the_last_attempt_has_no_call(agent, body, prose, told):
    heard = agent.ask(body, reply(prose, INVALID), reply("Which order?"))
    assert (heard.calls, heard.text) == ([], told)
    carry_on(agent, body, heard)


@pytest.mark.parametrize("scripted", [reply("On it.", GOOD), reply(None, GOOD), reply(f"On it.\n{LEAK}"), reply(LEAK)])
def test_a_denied_call_becomes_a_reply(agent, body, scripted):
    agent.under(denying("refund"))
    heard = agent.ask(body, scripted)
    assert heard.calls == []
    assert heard.text.endswith("That is not allowed.")
    assert b"refund" not in agent.raw
    carry_on(agent, body, heard)


@pytest.mark.parametrize("arguments", ['{"order": 1', ""])
def test_a_cut_off_call_is_never_released(agent, body, arguments):
    heard = agent.ask(body, reply("On it.", call("look", arguments), finish="length"))
    assert (agent.status, heard.error["code"]) == (422, "tool_call_cut_off")


def test_an_invalid_call_goes_out_as_written_when_attempts_run_out(agent, body):
    replies = (reply(None, call("refund", {"why": at}, f"call_{at}")) for at in range(3))
    assert agent.ask(body, *replies).calls == [{"name": "refund", "arguments": {"why": 2}}]


def test_an_empty_reply_is_asked_for_again(agent, body):
    heard = agent.ask(body, reply(None), reply("Here."))
    assert heard.text == "Here."
    carry_on(agent, body, heard)


def test_a_reply_held_whole_is_the_last_attempt_in_one_part(agent):
    schema = {"type": "object", "required": ["b"]}
    body = agent.vendor.request({**CHAT, "response_format": {"type": "json_schema", "json_schema": {"schema": schema}}})
    heard = agent.ask(body, reply('{"a": 1', finish="stop"), reply('{"a": 1, "b": 2}'))
    assert (heard.text, len(heard.parts)) == ('{"a": 1, "b": 2}', 2)


def test_a_hint_stays_where_it_was_put_so_that_sealed_reasoning_holds(agent, body):
    agent.under({"version": 1, "contract": {"tools": {"refund": {"note": "Orders are numbered."}}}})
    key, before = "messages" if "messages" in body else "input", []
    for at in range(5):
        heard = agent.ask(
            body, reply(None, call("look", {}, f"call_{at}")), reply(None, call("refund", {"order": at}, f"c{at}"))
        )
        seen = agent.vendor.seen[0]
        assert seen[key][: len(before)] == before
        before, sent, body = seen[key], body[key], agent.vendor.following(body, heard, "Nothing there.")
    assert before != sent
    assert seen["tools"][0]["description"] == "Orders are numbered."


def test_emulated_tools_come_back_as_real_calls(agent, body):
    agent.settings = {"emulate_tools": True}
    heard = agent.ask(body, reply(LEAK.replace('"order": 7', "")), reply(LEAK))
    assert heard.calls == REFUND
    carry_on(agent, body, heard)
    assert "tools" not in agent.vendor.seen[0]
    assert b"call_id" not in agent.forwarded[0]
    assert b"tool_use" not in agent.forwarded[0]


@pytest.mark.parametrize("late", [False, True])
def test_an_upstream_error_passes_unchanged(agent, body, late):
    agent.ask(body, {"status": 529, "error": {"type": "overloaded_error", "message": "Busy"}, "late": late})
    assert agent.raw == agent.vendor.sent[0][2]


@pytest.mark.parametrize("beats", [False, True])
def test_a_conversation_goes_on_after_the_experts_attempt(agent, body, beats):
    agent.beats, agent.settings = beats, {"expert": ExpertOffer("big", Budget())}
    heard = agent.ask(body, reply("On it.", INVALID), reply(None, INVALID), reply("Sorry.", GOOD))
    assert (heard.text, agent.forwarded[2]) == ("On it.", agent.forwarded[0])
    carry_on(agent, body, heard)
