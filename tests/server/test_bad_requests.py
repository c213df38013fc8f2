"""Bad input gets a quick, clear error in the API's own shape, and never reaches the model."""

import asyncio
import gzip
import json

import pytest
from aiohttp import web

from tests.support.chat import reply
from tests.support.rig import running
from tests.support.shop import ASK, GOOD


def nested(levels):
    return b"[" * levels + b"]" * levels


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"[]",
        b'{"messages": [',
        b'{"messages": [{"role": "user", "content": "\xff"}]}',
        b'{"messages": %b}' % nested(200),
        b'{"messages": [], "metadata": %b}' % nested(200),
        b'{"messages": {"a": %b}}' % nested(199),
        b'{"messages": %b}' % nested(100_000),
    ],
    ids=lambda body: repr(body[:30]),
)
async def test_what_is_not_a_shallow_json_object_is_refused(rig, body):
    answer = await rig.ask(body)
    assert (answer.status, answer.error["code"], rig.upstream.seen) == (400, "invalid_json", [])


async def test_nesting_at_the_limit_passes(rig):
    rig.upstream.script(reply("ok"))
    assert (await rig.ask(b'{"messages": %b, "metadata": %b}' % (nested(199), nested(199)))).text == "ok"


async def test_the_error_has_the_shape_of_the_route(rig):
    async with rig.post(b"{", route="/v1/messages") as response:
        assert (await response.json())["type"] == "error"


@pytest.mark.parametrize(
    "odd",
    [
        {"messages": None},
        {
            "messages": [
                1,
                None,
                [],
                {"role": 3},
                {"role": "tool", "content": {"a": 1}},
                {"role": "assistant", "tool_calls": [7]},
            ]
        },
        {"tools": [1, {"function": 2}, {"function": {"name": 3}}], "tool_choice": [1]},
        {"model": {"a": 1}, "n": "two", "response_format": "json", "stream": "no"},
    ],
)
async def test_odd_shapes_are_the_model_servers_to_judge(rig, odd):
    rig.upstream.script({"status": 400, "error": {"message": "the server's own words"}})
    assert (await rig.ask({**ASK, **odd})).error["message"] == "the server's own words"


async def test_the_size_limit_holds_after_decompression(rig, monkeypatch):
    monkeypatch.setattr("terret.server.limits.MAX_BODY", 2**20)
    packed = gzip.compress(json.dumps({"messages": "a" * 2**21}).encode())
    assert (await rig.ask(packed, headers={"content-encoding": "gzip"})).status == 413


async def test_a_body_that_is_not_in_its_encoding_is_refused(rig):
    assert (await rig.ask(b"{}" * 20, headers={"content-encoding": "gzip"})).status == 400


@pytest.mark.parametrize("headers", [{"x-terret-mode": "maybe"}, {"x-terret-episode": "e" * 201}])
async def test_a_bad_header_is_named(rig, headers):
    answer = await rig.ask(ASK, headers=headers)
    assert (answer.status, rig.upstream.seen) == (400, [])


async def test_an_episode_name_cannot_carry_a_header(rig):
    assert (await rig.ask(ASK, route="/e/a%0d%0aSet-Cookie:x/v1/chat/completions")).status == 400


async def test_a_body_that_stops_coming_is_given_up(rig, monkeypatch):
    monkeypatch.setattr("terret.server.limits.SILENT_CLIENT_SECONDS", 0.05)
    reader, writer = await asyncio.open_connection("127.0.0.1", int(rig.url.rpartition(":")[2]))
    writer.write(b"POST /v1/chat/completions HTTP/1.1\r\nhost: localhost\r\ncontent-length: 50\r\n\r\n{")
    assert b" 408 " in await reader.readline()
    writer.close()


async def test_so_is_one_that_trickles(rig, monkeypatch):
    monkeypatch.setattr("terret.server.limits.SILENT_CLIENT_SECONDS", 0.2)
    reader, writer = await asyncio.open_connection("127.0.0.1", int(rig.url.rpartition(":")[2]))
    writer.write(b"POST /v1/chat/completions HTTP/1.1\r\nhost: localhost\r\ncontent-length: 200\r\n\r\n")
    answer = asyncio.create_task(reader.readline())
    while not (await asyncio.wait([answer], timeout=0.02))[0]:
        writer.write(b" ")
    assert b" 408 " in answer.result()
    writer.close()


@pytest.mark.parametrize("sent", [b"", b"POST /v1/messages HTTP/1.1\r\nhost: loc"])
async def test_a_connection_that_never_finishes_its_headers_is_closed(tmp_path, monkeypatch, sent):
    monkeypatch.setattr("terret.server.connections.IDLE_CONNECTION_SECONDS", 0.05)
    async with running(tmp_path) as rig:
        reader, writer = await asyncio.open_connection("127.0.0.1", int(rig.url.rpartition(":")[2]))
        writer.write(sent)
        assert await asyncio.wait_for(reader.read(), 10) == b""
        writer.close()


async def test_an_encoding_that_cannot_be_undone_is_named(rig):
    answer = await rig.ask(b"{}", route="/v1/embeddings", headers={"content-encoding": "compress"})
    assert (answer.status, rig.upstream.seen) == (415, [])


@pytest.mark.parametrize("stream", [False, True])
async def test_a_reply_without_end_is_given_up(rig, monkeypatch, stream):
    async def endless(request):
        response = web.StreamResponse(headers={"content-type": "text/event-stream" if stream else "application/json"})
        await response.prepare(request)
        while True:
            await response.write(b"a" * 2**16)
            await asyncio.sleep(0)

    for module in ("server.exchange", "upstreams.http"):
        monkeypatch.setattr(f"terret.{module}.MAX_REPLY", 2**20)
    rig.upstream.script(handler=endless)
    assert "reply is larger than" in (await rig.ask(ASK, stream=stream)).error["message"]


async def test_overload_is_a_quick_503(tmp_path):
    arrived, release = asyncio.Event(), asyncio.Event()

    async with running(tmp_path, max_requests=1) as rig:

        async def slow(request):
            arrived.set()
            await release.wait()
            rig.upstream.script(GOOD)
            return await rig.upstream.handle(request)

        rig.upstream.script(handler=slow)
        first = asyncio.create_task(rig.ask(ASK))
        await arrived.wait()
        refused = await rig.ask(ASK)
        release.set()
        assert (refused.status, refused.headers["retry-after"], (await first).status) == (503, "1", 200)
        assert (await rig.ask(ASK)).status == 200
