import json

import pytest

from tests.support.chat import reply, result, tool, user

POLICY = "version: 1\nrealization:\n  emulate_tools: true\n"
TOOLS = [tool("count", {"to": {"type": "integer"}}, ["to"])]


def written(arguments):
    return reply(f'<tool_call>\n{{"name": "count", "arguments": {json.dumps(arguments)}}}\n</tool_call>')


@pytest.mark.parametrize("stream", [False, True])
async def test_an_agent_sees_native_calls_and_the_server_only_text(rig, stream):
    rig.save("policies/emulate.yaml", POLICY)
    rig.upstream.script(written({}), written({"to": "3"}), reply("1, 2, 3."))
    messages = [user("Count to three.")]
    answer = await rig.ask({"messages": messages, "tools": TOOLS}, stream)
    assert (answer.calls, answer.finish, answer.text) == ([("count", {"to": 3})], "tool_calls", "")

    messages += [answer.message, result("1 2 3", answer.message["tool_calls"][0]["id"])]
    assert (await rig.ask({"messages": messages, "tools": TOOLS}, stream)).text == "1, 2, 3."
    first, retry, second = (body["messages"] for body in rig.upstream.seen)
    assert first == retry[:2] == second[:2] and "`to` is required" in retry[-1]["content"]
    for later in (retry, second):
        assert [message["role"] for message in later] == ["system", "user", "assistant", "user"]
    assert not any(word in json.dumps(rig.upstream.seen) for word in ('"tools":', '"tool_calls":'))
