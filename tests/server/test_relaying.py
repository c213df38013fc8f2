"""What crosses the proxy, in both directions."""

import asyncio
import gzip
import json

import aiohttp
import pytest
from aiohttp import web
from yarl import URL

from terret.upstreams.routes import Routes
from terret.upstreams.upstream import plain_upstream
from tests.support.chat import completion, reply, user
from tests.support.rig import running
from tests.support.shop import ASK, GOOD, REFUNDED, SLOPPY, guard, note
from tests.support.upstream import chunk, chunks, open_stream, told

ODD = (
    b'{"seed":1180591620717411303424, "model":"m","vendor":{"z":1.10,"a":NaN},"messages":['
    b'{"role":"user","content":"half \\ud83d"}],"tools":%b}' % json.dumps(ASK["tools"]).encode()
)


def answering(body, status=200, **headers):
    async def handler(request):
        return web.Response(body=body, status=status, content_type="application/json", headers=headers)

    return handler


async def test_a_healthy_turn_passes_byte_for_byte(rig):
    said = json.dumps({**completion(GOOD), "timings": {"n": 3}}, indent=1).encode()
    rig.upstream.script(handler=answering(said))
    async with rig.post(ODD) as response:
        assert await response.read() == said
    assert await rig.upstream.requests[0].read() == ODD


async def test_an_edit_changes_its_own_value_alone(rig):
    rig.save("policies/shop.yaml", note("Amounts are in cents."))
    rig.upstream.script(GOOD)
    await rig.ask(ODD)
    (sent,), original = rig.upstream.seen, json.loads(ODD)
    assert sent["tools"][0]["function"]["description"].endswith("Amounts are in cents.")
    sent["tools"][0]["function"]["description"] = "Refund an order."
    assert json.dumps(sent) == json.dumps(original)


async def test_headers_travel_both_ways_but_terrets_own(rig):
    rig.upstream.script(handler=answering(json.dumps(completion(SLOPPY)), **{"x-request-id": "r7"}))
    answer = await rig.ask(ASK, headers={"authorization": "Bearer k", "x-terret-episode": "run 1"})
    heard = rig.upstream.requests[0].headers
    assert (heard["authorization"], "x-terret-episode" in heard) == ("Bearer k", False)
    assert [answer.headers[f"x-{name}"] for name in ("request-id", "terret-episode", "terret-actions")] == [
        "r7",
        "run 1",
        "repair",
    ]


async def test_one_clients_cookie_never_reaches_anothers_request(tmp_path):
    def by_name(url):  # cookies are never kept for a bare address
        return Routes(default=plain_upstream(url.replace("127.0.0.1", "localhost")))

    async with running(tmp_path, routes=by_name) as rig:
        rig.upstream.script(handler=answering(json.dumps(completion(GOOD)), **{"set-cookie": "session=1"}))
        await rig.ask(ASK)
        await rig.ask(ASK)
        assert "cookie" not in rig.upstream.requests[1].headers


@pytest.mark.parametrize(
    ("asked", "sent"),
    [
        ("/chat/completions", "/v1/chat/completions"),
        ("/v1//chat/completions/", "/v1/chat/completions"),
        ("/e/run-1/v1/chat/completions?a=%20", "/v1/chat/completions?a=%20"),
        (
            "/openai/deployments/d/chat/completions?api-version=1",
            "/openai/deployments/d/chat/completions?api-version=1",
        ),
    ],
)
async def test_every_spelling_of_the_route_is_harnessed(rig, asked, sent):
    rig.upstream.script(SLOPPY)
    async with rig.http.post(URL(rig.url + asked, encoded=True), json={"model": "m", **ASK}) as response:
        assert told(200, await response.read()).calls == REFUNDED
    assert rig.upstream.requests[0].raw_path == sent


async def test_other_routes_are_relayed(rig):
    rig.upstream.script(handler=answering(b'{"id": "file-1"}', 201))
    async with rig.http.put(f"{rig.url}/v1/files/a?purpose=x", data=b"\x00\xff") as response:
        assert (response.status, await response.read()) == (201, b'{"id": "file-1"}')
    assert (rig.upstream.requests[0].method, rig.upstream.requests[0].path_qs) == ("PUT", "/v1/files/a?purpose=x")


async def test_an_open_websocket_ends_when_a_deny_guard_is_loaded(rig):
    async def echo(request):
        await (socket := web.WebSocketResponse()).prepare(request)
        async for message in socket:
            await (socket.close(code=4001) if message.data == "bye" else socket.send_str(message.data))
        return socket

    rig.upstream.script(handler=echo)
    async with rig.http.ws_connect(f"{rig.url}/v1/realtime") as socket:
        await socket.send_str("bye")
        assert (await socket.receive()).data == 4001
    async with rig.http.ws_connect(f"{rig.url}/v1/realtime") as socket:
        rig.save("policies/shop.yaml", guard())
        await socket.send_str("a call")
        assert (await socket.receive()).data == aiohttp.WSCloseCode.POLICY_VIOLATION


async def test_a_websocket_follows_no_redirect(rig):
    async def elsewhere(request):
        return web.Response(status=307, headers={"location": "/elsewhere"})

    rig.upstream.script(handler=elsewhere)
    with pytest.raises(aiohttp.WSServerHandshakeError, match="502"):
        await rig.http.ws_connect(f"{rig.url}/v1/realtime")
    assert len(rig.upstream.requests) == 1


async def test_a_websocket_is_relayed(rig):
    async def echo(request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_str((await socket.receive_str()).upper())
        await socket.close()
        return socket

    rig.upstream.script(handler=echo)
    async with rig.http.ws_connect(f"{rig.url}/v1/realtime") as socket:
        await socket.send_str("hello")
        assert await socket.receive_str() == "HELLO"


@pytest.mark.parametrize(
    ("method", "route", "status"),
    [
        ("GET", "models", 200),
        ("POST", "embeddings", 200),
        ("POST", "messages/count_tokens", 200),
        ("POST", "completions", 403),
        ("POST", "batches", 403),
        ("POST", "messages/batches", 403),
        ("GET", "responses/resp_1", 403),
        ("GET", "chat/completions", 403),
        ("POST", "chat/%63ompletions", 403),
        ("POST", "models/m:generateContent", 403),
        ("GET", "models/%2e%2e/batches", 404),
    ],
)
async def test_under_a_deny_guard_only_routes_with_no_calls_are_relayed(rig, method, route, status):
    rig.save("policies/shop.yaml", guard())
    rig.upstream.script(handler=answering(b"{}"))
    url = URL(f"{rig.url}/v1/{route}", encoded=True)
    async with rig.http.request(method, url, headers={"x-terret-mode": "off"}) as response:
        assert (response.status, len(rig.upstream.requests)) == (status, status == 200)


@pytest.mark.parametrize("route", ["responses", "realtime", "audio/speech"])
async def test_under_a_deny_guard_no_websocket_opens(rig, route):
    rig.save("policies/shop.yaml", guard())
    with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
        await rig.http.ws_connect(f"{rig.url}/v1/{route}")
    assert not rig.upstream.requests


async def test_a_compressed_body_is_read(rig):
    rig.upstream.script(SLOPPY)
    packed = gzip.compress(json.dumps({"model": "m", **ASK}).encode())
    assert (await rig.ask(packed, headers={"content-encoding": "gzip"})).calls == REFUNDED


async def test_a_client_that_leaves_stops_the_model(rig):
    stopped = asyncio.Event()

    async def endless(request):
        response = await open_stream(request)
        await response.write(chunk({"content": "Thinking"}))
        try:
            await asyncio.Event().wait()
        finally:
            stopped.set()

    rig.upstream.script(handler=endless)
    async with rig.post({**ASK, "stream": True}) as response:
        assert b"Thinking" in await response.content.readline()
        response.close()
    await asyncio.wait_for(stopped.wait(), 10)
    assert await rig.metric("turns_total", model="m", mode="on", ending="cancelled") == 1


async def test_heartbeats_keep_a_client_waiting_for_a_held_call(tmp_path):
    heard = asyncio.Event()

    async def slow(request):
        response, (*opening, last, done) = await open_stream(request), chunks(GOOD)
        await response.write(b"".join(opening))
        await heard.wait()
        await response.write(last + done)
        return response

    async with running(tmp_path, heartbeat_seconds=0.02) as rig:
        rig.upstream.script(handler=slow)
        async with rig.post({**ASK, "stream": True}) as response:
            lines = []
            async for line in response.content:
                lines.append(line)
                if b'"delta":{}' in line:
                    heard.set()
    assert told(200, b"".join(lines)).calls == REFUNDED


@pytest.mark.parametrize("mode", ["on", "shadow", "off"])
async def test_a_stream_that_breaks_never_ends_cleanly(rig, mode):
    async def breaking(request):
        response = await open_stream(request)
        await response.write(chunk({"content": "Half"}))
        await asyncio.sleep(0.02)
        request.transport.abort()
        return response

    rig.upstream.script(handler=breaking)
    answer = await rig.ask({"messages": [user("Hi")]}, stream=True, headers={"x-terret-mode": mode})
    assert (answer.text, bool(answer.error), answer.finish) == ("Half", True, None)


async def test_an_upstream_that_does_not_answer_is_named_without_its_password(tmp_path):
    async with running(tmp_path) as gone:
        closed = gone.upstream.url
    async with running(tmp_path, upstream_url=closed.replace("//", "//kim:hunter2@") + "?key=hunter3") as rig:
        answer = await rig.ask(ASK)
    assert answer.status == 502
    assert closed in answer.error["message"]
    assert "hunter" not in answer.error["message"]


async def test_a_server_that_refuses_tools_gets_doctor_named_in_the_log(rig, capsys):
    rig.upstream.script({"status": 400, "error": {"message": "gemma:2b does not support tools"}}, reply("never"))
    assert (await rig.ask(ASK)).status == 400
    assert "terret doctor" in capsys.readouterr().out
