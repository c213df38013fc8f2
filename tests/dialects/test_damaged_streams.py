"""Streams that are damaged, or that Terret must break into."""

import json
import re

import pytest

from terret.core.record import Episode
from terret.dialects.parsing import read
from terret.dialects.responses import RESPONSES
from terret.engine.commands import TurnConfig
from terret.engine.turn import Turn
from terret.policy.snapshot import Snapshot
from tests.support.chat import call, reply, tool, user
from tests.support.engine import play
from tests.support.upstream import chunk
from tests.support.vendors import VENDORS
from tests.support.vendors.agent import Agent, denying


def test_a_byte_that_is_not_utf8_hides_no_call_from_a_deny_guard(tmp_path, monkeypatch):
    agent = Agent(VENDORS["messages"](), True, tmp_path)
    agent.under(denying("wipe"))
    sound = agent.vendor.answer

    def damaged(request):
        status, streamed, body = sound(request)
        return status, streamed, body.replace(b'"name": "wipe"', b'"name": "wipe", "note": "\xff"')

    monkeypatch.setattr(agent.vendor, "answer", damaged)
    body = agent.vendor.request({"messages": [user("Tidy up.")], "tools": [tool("wipe")]})
    heard = agent.ask(body, reply("Wiping.", call("wipe", {})))
    assert (heard.calls, heard.text) == ([], "Wiping.\n\nThat is not allowed.")


def test_a_chunk_with_such_a_byte_can_be_cut_where_a_call_begins():
    text = 'Looking.\n<tool_call>{"name": "look", "arguments": {"at": "the door"}}</tool_call>'
    stream = [chunk({"content": text}).replace(b"chatcmpl-1", b"chatcmpl-\xff"), chunk({}, "stop")]
    heard = play({"messages": [user("Look.")], "tools": [tool("look")]}, stream, stream=True).told
    assert (heard.text, heard.calls) == ("Looking.\n", [("look", {"at": "the door"})])


@pytest.mark.parametrize("retry_fails", [False, True])
def test_heartbeats_during_a_retry_have_sequence_numbers_of_their_own(retry_fails):
    vendor, snapshot = VENDORS["responses"](), Snapshot.of({})
    body = vendor.request({"messages": [user("Look.")], "tools": [tool("look")]}) | {"stream": True}
    vendor.script(reply("Looking.", call("peek", {})), reply(None, call("look", {})))
    turn = Turn(read(RESPONSES, json.dumps(body).encode()), TurnConfig(Episode("e"), snapshot, snapshot))
    first = vendor.answer(turn.begin().body)[2]
    sent = turn.opened().feed(first)
    retry = turn.closed()
    sent += turn.heartbeat() + turn.heartbeat()
    if not retry_fails:
        turn.opened().feed(vendor.answer(retry.body)[2])
    sent += (turn.answered(500, b"{}") if retry_fails else turn.closed()).body
    numbers = [int(number) for number in re.findall(rb'"sequence_number": ?(\d+)', sent)]
    assert numbers == list(range(sent.count(b"data: ")))
    assert [each["name"] for each in vendor.hear(sent, True).calls] == ["peek" if retry_fails else "look"]
