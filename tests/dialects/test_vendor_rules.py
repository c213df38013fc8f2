"""Vendors' published rules that the generated conversations do not reach, or whose exact outcome matters."""

import json
from contextlib import AsyncExitStack, closing
from dataclasses import replace

import pytest
from aiohttp import web

from terret.dialects.chat.accumulator import ChoiceAccumulator
from terret.dialects.healing import Demand
from terret.store.address import address_of
from terret.store.options import StorageOptions
from terret.store.recorder import Recorder
from terret.upstreams.healing.profiles import demands_of
from terret.upstreams.routes import Routes
from terret.upstreams.upstream import plain_upstream
from tests.support.chat import assistant, call, completion, reply, result, system, tool, user
from tests.support.rig import running
from tests.support.vendors import Anthropic
from tests.support.vendors.agent import denying
from tests.support.vendors.vendor import events_in, sse

TASK = {"messages": [user("Speed up my slow query.")], "tools": [tool("look")]}
WAIT = {"type": "wait_20261101", "name": "wait"}
SKILL = "---\ndescription: Speed up a slow query.\n{}---\nRead the plan."


def under(profile):
    return lambda url: Routes(default=replace(plain_upstream(url), demands=demands_of([profile])))


async def ask(rig, vendor, body, *replies):
    rig.upstream.script(handler=vendor.handle)
    vendor.script(*replies)
    async with rig.post(body, "/v1/messages") as answer:
        return vendor.hear(await answer.read(), False)


@pytest.fixture
async def replica(tmp_path):
    """Starts one more server on the same folders and store."""
    async with AsyncExitStack() as stack:

        async def start(content="redacted", **settings):
            address = address_of(f"sqlite:///{tmp_path}/terret.db")
            recorder = stack.enter_context(closing(Recorder(address, StorageOptions(content), lambda _: None)))
            recorder.start()
            recorder.reader(None)
            return await stack.enter_async_context(running(tmp_path, recorder=recorder, **settings))

        yield start


@pytest.fixture(autouse=True)
def patient_store(monkeypatch):
    monkeypatch.setattr("terret.server.pins._READ_SECONDS", 20)


async def test_a_late_tools_policy_and_skill_begin_where_it_arrives_on_any_replica(replica):
    one, vendor = await replica(), Anthropic(thinks=True)
    one.save("skills/slow-query.md", SKILL.format("terret: {tools: sql}\n"))
    terms = {"system": "Never drop a table.", "tools": {"sql": {"note": "Read only."}, "look": {"note": "Rarely."}}}
    one.save("policies/sql.yaml", json.dumps({"version": 1, "match": {"tools": "sql"}, "contract": terms}))
    body = vendor.request(TASK)
    body = vendor.following(body, await ask(one, vendor, body, reply("No database.")), "Now speed up the slow query.")
    body["tools"] = [*body["tools"], {"name": "sql", "input_schema": {}, "defer_loading": True}]
    for rig in (one, await replica()):
        heard = await ask(rig, vendor, body, reply("Done."))
        sent = vendor.seen[0]
        assert not vendor.refusals and "system" not in sent
        assert all(words in json.dumps(sent["messages"][2]) for words in ("Never drop a table.", "Read the plan."))
        assert [each.get("description") for each in sent["tools"]] == ["", "Read only."]
        body = vendor.following(body, heard)
    await ask(one, vendor, body | {"messages": [user("Afresh.")]}, reply("Done."))
    assert vendor.seen[0]["system"] == "Never drop a table."


async def test_an_unnamed_conversation_keeps_its_prompt_on_another_replica_at_once(replica, tmp_path):
    (tmp_path / "skills").mkdir()
    (tmp_path / "skills/slow-query.md").write_text(SKILL.format(""))
    rigs, vendor = [await replica(), await replica()], Anthropic(thinks=True)
    body = vendor.request(TASK)
    for rig in rigs * 2:
        body = vendor.following(body, await ask(rig, vendor, body, reply("Done.")))
        assert not vendor.refusals and "Read the plan." in json.dumps(vendor.seen[0]["messages"][0])


@pytest.mark.parametrize(("content", "restored"), [("redacted", "I must ask."), ("none", " ")])
async def test_a_plain_turns_reasoning_comes_back_on_another_replica_if_content_is_stored(replica, content, restored):
    one, other = [await replica(content, routes=under("deepseek")) for _ in range(2)]
    one.upstream.script(
        {"message": assistant("Which?") | {"reasoning_content": "I must ask."}, "finish_reason": "stop"}
    )
    other.upstream.script(reply("Done."))
    await one.ask(TASK)
    await other.ask(TASK | {"messages": [*TASK["messages"], assistant("Which?"), user("That.")]})
    assert other.upstream.seen[0]["messages"][1]["reasoning_content"] == restored


async def test_thinking_that_the_client_itself_voided_is_refused_as_it_would_be(rig):
    vendor = Anthropic(thinks=True)
    body = vendor.request(TASK)
    body = vendor.following(body, await ask(rig, vendor, body, reply("Done.")))
    heard = await ask(rig, vendor, body | {"system": "Another."}, reply("Done."))
    assert "bound to a different" in heard.error["message"] and len(vendor.seen) == 1


async def test_thinking_that_terret_put_back_into_a_changed_history_is_left_out_again(tmp_path):
    async def gateway(request):
        messages = (await request.json())["messages"]
        prompt = messages[0]["content"]
        if any(block["signature"] != prompt for each in messages for block in each.get("thinking_blocks", ())):
            return web.json_response({"error": {"message": "bound to a different conversation"}}, status=400)
        thinking = {"thinking_blocks": [{"type": "thinking", "thinking": "Hm.", "signature": prompt}]}
        return web.json_response(completion({"message": looking | thinking, "finish_reason": "tool_calls"}))

    def routes(url):
        return Routes(default=replace(plain_upstream(url), demands=Demand.THINKING_BLOCKS))

    looking = assistant(None, call("look", {}, name := "toolu_x7Kq2LmZp9RtVb4NcW1yHs"))
    async with running(tmp_path, routes=routes) as rig:
        rig.upstream.script(handler=gateway)
        for messages in ([system("10:00"), user("Go.")], [system("10:01"), user("Go."), looking, result("Hi", name)]):
            assert (await rig.ask(TASK | {"messages": messages}, headers={"x-terret-episode": "e"})).status == 200
        assert await rig.metric("healings_total", kind="void-thinking") == 1


async def test_tokens_are_counted_under_a_guard_on_the_answer(rig):
    guard = {"name": "quiet", "before": "answer", "when": "text.contains('secret')", "effect": "deny", "say": "No."}
    rig.save("policies/quiet.yaml", json.dumps({"version": 1, "guards": [guard]}))
    rig.upstream.script(handler=Anthropic(reply("Unused.")).handle)
    async with rig.post(Anthropic.request(TASK), "/v1/messages/count_tokens") as answer:
        assert await answer.json() == {"input_tokens": 100}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("reason", "released"), [("schema_enforcement_failed", False), ("handover", True)])
async def test_a_repair_never_turns_a_stop_reason_into_tool_use(rig, reason, released, stream):
    vendor = Anthropic(reply(None, call("count", {"n": "1"}), finish=reason))
    rig.upstream.script(handler=vendor.handle)
    body = vendor.request(TASK | {"tools": [tool("count", {"n": {"type": "integer"}})]})
    async with rig.post(body | {"stream": stream}, "/v1/messages") as answer:
        heard = vendor.hear(await answer.read(), stream)
    assert bool(heard.calls) is released
    assert reason in (heard.body["stop_reason"] if released else heard.error["message"])


async def test_a_running_calls_later_result_stays_a_result(tmp_path):
    def said(role, *blocks):
        return {"role": role, "content": list(blocks)}

    def outcome(name, **more):
        return {"type": "tool_result", "tool_use_id": name, "content": "Fine.", **more}

    build, wait = ({"type": "tool_use", "id": name, "name": "look", "input": {}} for name in ("a.1", "b"))
    history = [user("Build."), said("assistant", build), said("user", outcome("a.1", status="running"))]
    history += [said("assistant", wait), said("user", outcome("b"), outcome("a.1", status="completed"))]
    async with running(tmp_path, routes=under("anthropic")) as rig:
        await ask(rig, vendor := Anthropic(), {"messages": history, "tools": [WAIT]}, reply("Built."))
    assert not vendor.refusals
    assert [block["type"] for block in vendor.seen[0]["messages"][-1]["content"]] == ["tool_result"] * 2


async def test_a_retry_spends_no_token_and_hands_none_back(rig):
    vendor, stopped = Anthropic(), {"stop_details": {"resumption": {"type": "available", "token": "second"}}}
    body = vendor.request(TASK | {"messages": [user("Go."), assistant("So,")]})
    body["resumption"] = {"type": "enabled", "token": "first"}
    replies = reply("well.", call("peek", {})), reply("I cannot", finish="length") | {"members": stopped}
    heard = await ask(rig, vendor, body, *replies)
    assert not vendor.refusals and vendor.seen[1]["resumption"] == {"type": "enabled"}
    assert "second" not in json.dumps(heard.body)


@pytest.mark.parametrize("rest", [[], [call("erase", {}, "call_2")]], ids=["empty", "denied"])
async def test_the_calls_of_a_paused_reply_wait_for_its_end_and_are_then_due(tmp_path, rest):
    vendor, paused = Anthropic(reply(None, *rest, finish="tool_calls")), assistant(None, call("look", {}))
    body = vendor.request({"messages": [user("Go."), paused], "tools": [tool("look"), tool("erase")]})
    async with running(tmp_path, routes=under("anthropic")) as rig:
        rig.save("policies/deny.yaml", json.dumps(denying("erase")))
        rig.upstream.script(handler=vendor.handle)
        async with rig.post(body | {"resumption": {"type": "enabled", "token": "t"}}, "/v1/messages") as answer:
            given = await answer.json()
    assert (vendor.refusals, given["stop_reason"]) == ([], "tool_use")
    assert all(block["type"] == "text" for block in given["content"])


@pytest.mark.parametrize("written", ['{"at', "{}"])
async def test_a_stream_that_pauses_inside_a_call_keeps_its_token_and_loses_the_call(rig, written):
    vendor, details = Anthropic(reply("On it.", call("look", written), finish="length")), {"resumption": {"token": "t"}}

    async def pausing(request):
        *events, stop, closing, end = events_in(vendor.answer(await request.read())[2])
        closing["delta"]["stop_details"] = details
        return web.Response(
            body=sse([*events, stop | {"incomplete": True}, closing, end]), content_type="text/event-stream"
        )

    rig.upstream.script(handler=pausing)
    async with rig.post(vendor.request(TASK) | {"stream": True}, "/v1/messages") as answer:
        heard = vendor.hear(await answer.read(), True)
    assert (heard.text, heard.calls, heard.body["stop_details"], len(vendor.seen)) == ("On it.", [], details, 1)


async def test_hiding_the_only_tool_that_is_not_deferred_leaves_a_list_that_is_taken(rig):
    rig.save("policies/hide.yaml", "version: 1\ncontract: {hide: look}")
    body = Anthropic.request(TASK)
    body["tools"].append({"name": "sql", "input_schema": {}, "defer_loading": True})
    assert (await ask(rig, Anthropic(), body, reply("Done."))).text == "Done."


async def test_a_hidden_tool_leaves_the_history_beside_a_tool_of_an_unknown_type(rig):
    rig.save("policies/hide.yaml", "version: 1\ncontract: {hide: admin}")
    found = result("") | {"content": [{"type": "tool_reference", "tool_name": "admin"}]}
    messages = [user("Go."), assistant(None, call("look", {})), found]
    body = Anthropic.request({"messages": messages, "tools": [tool("look"), tool("admin")]})
    body["tools"].append(WAIT)
    assert (await ask(rig, Anthropic(), body, reply("Done."))).text == "Done."


async def test_a_history_can_be_compacted_under_a_deny_guard(rig):
    async def compacted(_request):
        return web.json_response({"output": []})

    rig.save("policies/deny.yaml", json.dumps(denying("look")))
    rig.upstream.script(handler=compacted)
    async with rig.post({"input": "Hi"}, "/v1/responses/compact") as answer:
        assert answer.status == 200


@pytest.mark.parametrize("indexed", [True, False])
def test_a_gateways_pieces_of_thinking_are_joined(indexed):
    choice = ChoiceAccumulator()
    for index, thinking, signature in ((0, "A", ""), (0, "b", ""), (0, "", "one"), (1, "C", ""), (1, "C", "two")):
        piece = {"type": "thinking", "thinking": thinking, "signature": signature}
        choice.add({"thinking_blocks": [piece | {"index": index} if indexed else piece]})
    blocks = choice.message()["thinking_blocks"]
    assert [(block["thinking"], block["signature"]) for block in blocks] == [("Ab", "one"), ("C", "two")]
