"""A wait that outlasts its request: repetitions, restarts and replicas that share a store."""

import asyncio
from contextlib import asynccontextmanager

import anthropic
import openai
import pytest
from sqlalchemy import select

from terret.server.approvals import waiter
from terret.store import tables
from terret.store.address import address_of
from terret.store.database import Database
from terret.store.errors import StoreUnavailable
from terret.store.holds import JOIN_SECONDS
from terret.store.options import StorageOptions
from terret.store.recorder import Recorder
from terret.store.stored_holds import expire_holds
from tests.support.approving import ASK, POLICY, SCHEMA, asking, decide, leave, pending, refund, waiting
from tests.support.chat import reply, user
from tests.support.desk import api
from tests.support.rig import running
from tests.support.stores import KINDS, scratch_store
from tests.support.vendors import VENDORS

LARGE = [("refund", {"amount": 500})]


@pytest.fixture(params=KINDS)
def replica(request, tmp_path):
    @asynccontextmanager
    async def start(*replies):
        recorder = Recorder(address_of(url), StorageOptions(), lambda trouble: None)
        recorder.start()
        try:
            async with running(tmp_path, recorder=recorder) as rig:
                rig.save("policies/shop.yaml", POLICY)
                rig.upstream.script(*replies)
                yield rig
        finally:
            recorder.close()

    with scratch_store(request.param, tmp_path) as url:
        start.url = url
        yield start


async def through_sdk(rig, dialect, stream):
    """The reply's text and its calls' amounts, as the vendor's own SDK assembles them."""
    schema, asked = {"type": "object", "properties": SCHEMA}, {"model": "m"}
    if dialect == "messages":
        asked |= {"max_tokens": 99, "messages": ASK["messages"], "tools": [{"name": "refund", "input_schema": schema}]}
        async with anthropic.AsyncAnthropic(base_url=rig.url, api_key="k", max_retries=0) as client:
            if stream:
                async with client.messages.stream(**asked) as events:
                    message = await events.get_final_message()
            else:
                message = await client.messages.create(**asked)
        text = "".join(block.text for block in message.content if block.type == "text")
        return text, [block.type for block in message.content]
    asked |= {"input": ASK["messages"], "tools": [{"type": "function", "name": "refund", "parameters": schema}]}
    async with openai.AsyncOpenAI(base_url=f"{rig.url}/v1", api_key="k", max_retries=0) as client:
        if stream:
            async with client.responses.stream(**asked) as events:
                response = await events.get_final_response()
        else:
            response = await client.responses.create(**asked)
    return response.output_text, [item.type for item in response.output]


@pytest.mark.parametrize("approved", [True, False])
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("dialect", VENDORS)
async def test_a_client_that_asks_again_gets_the_whole_held_reply(rig, dialect, stream, approved):
    vendor = VENDORS[dialect](refund("lots", text="One moment."), refund(500), reply("Sorry."), thinks=True)
    rig.upstream.script(handler=vendor.handle)
    first = asyncio.create_task(through_sdk(rig, dialect, stream=not stream))
    (approval,) = await pending(rig)
    await leave(rig, first)
    second = asyncio.create_task(through_sdk(rig, dialect, stream))
    await waiting(rig)
    await decide(rig, approval, approved, reason="Not today.")
    text, parts = await second
    thought, called = ("thinking", "tool_use") if dialect == "messages" else ("reasoning", "function_call")
    assert (parts[0], parts.count(called)) == (thought, approved)
    assert (text, len(vendor.seen)) == (("One moment.", 2) if approved else ("One moment.\n\nSorry.", 3))
    assert approved or "Not today." in str(vendor.seen[-1])
    assert not vendor.refusals


@pytest.mark.parametrize(
    "other", [{"headers": {"authorization": "Bearer other"}}, {"headers": {"x-terret-episode": "other"}}, {}]
)
async def test_another_callers_request_does_not_collect_an_approved_reply(rig, other):
    rig.upstream.script(refund(500), reply("Hello."))
    request = asking(rig)
    (approval,) = await pending(rig)
    await leave(rig, request)
    await decide(rig, approval, True)
    assert (await rig.ask(ASK if other else {**ASK, "messages": [user("Refund another.")]}, **other)).text == "Hello."
    assert (await rig.ask(ASK)).calls == LARGE


async def test_a_deny_guard_loaded_meanwhile_stops_a_joined_reply_and_spends_its_approval(rig):
    rig.upstream.script(refund(500))
    request = asking(rig)
    (approval,) = await pending(rig)
    await leave(rig, request)
    await decide(rig, approval, True)
    rig.save("policies/stop.yaml", "version: 1\nguards: [{name: stop, tool: refund, effect: deny, say: Stopped.}]")
    assert (await rig.ask(ASK)).text == "Stopped."
    shown = (await api(rig, f"GET approvals/{approval['id']}"))[1]
    assert (shown["released"], "args" in shown) == (False, False)


async def test_of_many_requests_on_two_replicas_one_gets_the_call_and_one_decision_stands(replica, monkeypatch):
    monkeypatch.setattr(waiter, "_YIELD_SECONDS", -1)  # so that they all race
    async with replica(refund(500)) as one, replica(refund(500)) as two:
        requests = [asking(rig, stream=stream) for rig in (one, two) for stream in (False, True, False, True)]
        await waiting(one, 4)
        await waiting(two, 4)
        (approval,) = await pending(two)
        decided = await asyncio.gather(*(decide(rig, approval, True) for rig in (one, two) * 3))
        assert sorted(status for status, _ in decided) == [200, *[409] * 5]
        assert sorted(told.calls for told in await asyncio.gather(*requests)) == [*[[]] * 7, LARGE]


async def test_the_latest_request_gets_the_call(rig):
    rig.upstream.script(refund(500))
    stale = asking(rig)
    (approval,) = await pending(rig)
    latest = asking(rig)
    await waiting(rig, 2)
    await decide(rig, approval, True)
    assert (await latest).calls == LARGE
    assert "went to a repetition" in (await stale).text


async def test_a_wait_survives_a_restart_and_the_turn_records_who_decided(replica):
    async with replica(refund(500)) as before:
        request = asking(before)
        (approval,) = await pending(before)
        before.proxy.draining = True
        assert (await request).status == 503
    async with replica() as after:
        assert await pending(after) == [approval]
        await decide(after, approval, True, by="Ann", reason="A good customer.")
        assert (await after.ask(ASK)).calls == LARGE
        assert await after.metric("unknown_usage_total", client="default", model="m") == 0
        asked, released = (await api(after, f"GET episodes/{approval['episode']}"))[1]["turns"]
    assert all(word in released["answers"][0]["value"] for word in ("Ann", "A good customer."))
    assert [turn["attempts"][0]["usage"]["prompt"] for turn in (asked, released)] == [100, 0], "it is billed once"


@pytest.mark.parametrize("end", ["released", "lapsed", "deleted"])
async def test_a_hold_that_is_over_keeps_no_content(replica, end):
    async with replica(refund(987654)) as rig:
        request = asking(rig)
        (approval,) = await pending(rig)
        database = Database(address_of(replica.url))
        if end == "released":
            await decide(rig, approval, True)
            await request
        elif end == "deleted":
            await api(rig, f"DELETE episodes/{approval['episode']}")
            assert not (await request).calls
        else:
            await leave(rig, request)
            with database.writing() as connection:
                expire_holds(connection, approval["expires"] + JOIN_SECONDS)
        with database.reading() as connection:
            rows = connection.execute(select(tables.holds)).all()
        database.close()
    assert len(rows) == (end != "deleted")
    assert all(
        (row.content, row.turn, row.request) == (None, None, None) and b":987654" not in row.detail for row in rows
    )


async def test_a_store_that_fails_releases_nothing_and_one_that_comes_back_loses_nothing(replica, monkeypatch):
    failures = asyncio.Queue()
    loop = asyncio.get_running_loop()

    def failing():
        loop.call_soon_threadsafe(failures.put_nowait, None)
        raise StoreUnavailable("It is down.")

    async with replica(refund(500)) as rig:
        request = asking(rig)
        (approval,) = await pending(rig)
        with monkeypatch.context() as outage:
            outage.setattr(rig.proxy.recorder, "holds", failing)
            await failures.get()
            assert "store is not available" in (await rig.ask({**ASK, "messages": [user("Another.")]})).text
            assert (await decide(rig, approval, True))[0] == 503
        await decide(rig, approval, True)
        assert (await request).calls == LARGE
