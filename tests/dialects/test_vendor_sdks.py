"""Agent loops on the vendors' own SDKs and stream helpers, through the running proxy."""

import json

import anthropic
import openai
import pytest

from tests.support.chat import call, reply, tool
from tests.support.rig import running
from tests.support.vendors import Anthropic, OpenAI
from tests.support.vendors.agent import denying

SCHEMA = {"type": "object", "properties": {"order": {"type": "integer"}}, "required": ["order"]}
TASK = [{"role": "user", "content": "Refund my orders."}]
SCRIPT = (
    reply("First.", call("refund", {"order": "1"}, "call_1")),
    reply('Refunding.\n<tool_call>{"name": "refund", "arguments": {"order": 2}}</tool_call>'),
    reply("Third.", call("refund", {}, "call_3")),
    reply("Sorry.", call("refund", {"order": 3}, "call_4")),
    reply("Last.", call("refund", {"order": 99}, "call_5")),
)
RUN = [{"order": 1}, {"order": 2}, {"order": 3}]
LAST_WORDS = "Last.\n\nThat is not allowed."
CUT_OFF = reply(None, call("refund", '{"order": 1'), finish="length")


@pytest.fixture
async def rig(tmp_path):
    async with running(tmp_path) as rig:
        rig.save("policies/limit.yaml", json.dumps(denying("refund", "has(args.order) && args.order > 50")))
        yield rig


def before(rig, vendor):
    rig.upstream.script(handler=vendor.handle)
    return vendor


async def message(client, messages, stream):
    tools = [{"name": "refund", "input_schema": SCHEMA}]
    asked = {"model": "m", "max_tokens": 100, "tools": tools, "messages": messages}
    if not stream:
        return await client.messages.create(**asked)
    async with client.messages.stream(**asked) as events:
        return await events.get_final_message()


async def response(client, items, stream):
    tools = [{"type": "function", "name": "refund", "parameters": SCHEMA}]
    asked = {"model": "m", "tools": tools, "input": items, "store": False, "include": ["reasoning.encrypted_content"]}
    if not stream:
        return await client.responses.create(**asked)
    async with client.responses.stream(**asked) as events:
        done = [event.item async for event in events if event.type == "response.output_item.done"]
        final = await events.get_final_response()
    assert [getattr(item, "arguments", "") for item in done] == [
        getattr(item, "arguments", "") for item in final.output
    ]
    return final


async def test_an_agent_on_the_anthropic_sdk_finishes_its_task(rig, stream):
    vendor, history, run = before(rig, Anthropic(*SCRIPT, thinks=True)), list(TASK), []
    async with anthropic.AsyncAnthropic(base_url=rig.url, api_key="test", max_retries=0) as client:
        while (answer := await message(client, history, stream)).stop_reason == "tool_use":
            used = answer.content[-1]
            run.append(used.input)
            result = {"type": "tool_result", "tool_use_id": used.id, "content": f"Refunded {used.input}."}
            history += [{"role": "assistant", "content": answer.content}, {"role": "user", "content": [result]}]
    assert (run, vendor.refusals) == (RUN, [])
    assert "".join(block.text for block in answer.content[1:]) == LAST_WORDS


async def test_an_agent_on_the_openai_sdk_finishes_its_task(rig, stream):
    vendor, history, run = before(rig, OpenAI(*SCRIPT, thinks=True)), list(TASK), []
    async with openai.AsyncOpenAI(base_url=f"{rig.url}/v1", api_key="test", max_retries=0) as client:
        while (used := (answer := await response(client, history, stream)).output[-1]).type == "function_call":
            run.append(json.loads(used.arguments))
            history += (item.to_dict() for item in answer.output)
            history.append({"type": "function_call_output", "call_id": used.call_id, "output": used.arguments})
    assert (run, vendor.refusals) == (RUN, [])
    assert answer.output_text == LAST_WORDS


async def test_the_anthropic_tool_runner_gets_a_repaired_call_in_a_thread(rig, stream):
    vendor, run = before(rig, Anthropic(SCRIPT[0], reply("Done."), thinks=True)), []

    @anthropic.beta_async_tool
    async def refund(order: int) -> str:
        """Refund an order."""
        run.append(order)
        return "Refunded."

    async with anthropic.AsyncAnthropic(base_url=rig.url, api_key="test", max_retries=0) as client:
        runner = client.beta.messages.tool_runner(
            model="m", max_tokens=100, tools=[refund], messages=TASK, stream=stream
        )
        answer = await runner.until_done()
    assert (run, answer.content[-1].text) == ([1], "Done.")
    assert vendor.seen[-1]["thread"] == {"type": "continue", "previous_message_id": "msg_1"}
    assert await rig.metric("repairs_total", kind="type") == 1


async def test_the_anthropic_sdk_raises_on_a_cut_off_call(rig, stream):
    before(rig, Anthropic(CUT_OFF))
    async with anthropic.AsyncAnthropic(base_url=rig.url, api_key="test") as client:
        with pytest.raises(anthropic.APIError, match="cut off"):
            await message(client, TASK, stream)


async def test_the_openai_sdk_raises_on_a_cut_off_call(rig, stream):
    before(rig, OpenAI(CUT_OFF))
    async with openai.AsyncOpenAI(base_url=f"{rig.url}/v1", api_key="test") as client:
        with pytest.raises(openai.APIError, match="cut off"):
            await response(client, TASK, stream)


@pytest.mark.parametrize("vendor", [Anthropic, OpenAI])
async def test_the_turns_after_a_repair_a_rescue_and_a_retry_stay_in_one_episode(rig, stream, vendor):
    before(rig, vendor(*SCRIPT, reply("Bye."), thinks=True))
    body, episodes = vendor.request({"messages": TASK, "tools": [tool("refund", SCHEMA["properties"], ["order"])]}), []
    for _ in range(4):
        async with rig.post({**body, "stream": stream}, f"/v1/{vendor.route}") as answer:
            episodes.append(answer.headers["x-terret-episode"])
            body = vendor.following(body, vendor.hear(await answer.read(), stream))
    assert episodes == episodes[:1] * 4
