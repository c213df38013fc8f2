"""An agent written on the official SDK finishes its task."""

import json

import openai
import pytest

from tests.support.chat import call, reply, tool
from tests.support.shop import CUT, INCOMPLETE, REFUND, SLOPPY

LOOK_UP = tool("get_order", {"order_id": {"type": "string"}}, ["order_id"])
WRITTEN = reply('Looking it up.\n<tool_call>{"name": "get_order", "arguments": {"order_id": "A1"}}</tool_call>')


async def complete(client, stream, **request):
    if not stream:
        return (await client.chat.completions.create(model="m", **request)).choices[0].message
    async with client.chat.completions.stream(model="m", **request) as events:
        return (await events.get_final_completion()).choices[0].message


@pytest.mark.parametrize("stream", [False, True])
async def test_a_written_call_a_missing_field_and_a_wrong_type_cost_the_agent_nothing(rig, stream):
    rig.upstream.script(WRITTEN, INCOMPLETE, SLOPPY, reply("Refunded."))
    messages, ran = [{"role": "user", "content": "Refund order A1."}], []
    async with openai.AsyncOpenAI(base_url=f"{rig.url}/v1", api_key="key") as client:
        while (message := await complete(client, stream, messages=messages, tools=[LOOK_UP, REFUND])).tool_calls:
            (made,) = message.tool_calls
            ran.append((made.function.name, json.loads(made.function.arguments)))
            spoken = {"role": "assistant", "content": message.content}
            messages.append({**spoken, "tool_calls": [call(made.function.name, made.function.arguments, made.id)]})
            messages.append({"role": "tool", "tool_call_id": made.id, "content": "ok"})
    assert ran == [("get_order", {"order_id": "A1"}), ("refund_order", {"order_id": "A1", "amount": 500})]
    assert message.content == "Refunded."


@pytest.mark.parametrize("stream", [False, True])
async def test_a_cut_off_call_raises_and_is_not_tried_again(rig, stream):
    rig.upstream.script(CUT)
    async with openai.AsyncOpenAI(base_url=f"{rig.url}/v1", api_key="key") as client:
        with pytest.raises(openai.APIError, match="cut off"):
            await complete(client, stream, messages=[{"role": "user", "content": "Refund it."}], tools=[REFUND])
    assert len(rig.upstream.seen) == 3
