"""What the fuzzer has found in servers' streams."""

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
