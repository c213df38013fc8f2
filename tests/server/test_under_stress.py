"""Whatever goes wrong around it, Terret is no worse than a direct connection, and one client cannot stop the rest."""

import asyncio
import gc
import gzip
import json
import os
import re
import threading
import weakref
from contextlib import AsyncExitStack, asynccontextmanager, closing
from types import SimpleNamespace

import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st
from yarl import URL

from terret.core import jsontext
from terret.core.lru import Lru
from terret.core.messages import Call, Draft
from terret.core.record import Episode
from terret.dialects.chat import CHAT
from terret.dialects.parsing import read
from terret.engine.commands import TurnConfig
from terret.engine.gate import Gate
from terret.engine.turn import Turn
from terret.policy.snapshot import Snapshot
from terret.server.errors import RefusedError
from terret.server.file_stamps import stamps_of
from terret.server.limits import DRAIN_SECONDS, Load
from terret.server.log_writer import LogWriter
from terret.server.pins import Pins
from terret.upstreams.upstream import environment_proxy
from tests.support.chat import completion, reply
from tests.support.project import ROOT
from tests.support.rig import running
from tests.support.shop import ASK, GOOD, guard, note
from tests.support.upstream import chunk, chunks, open_stream

BODY = json.dumps({"model": "m", **ASK}).encode()
HEAD = b"POST /v1/chat/completions HTTP/1.1\r\nhost: localhost\r\ncontent-length: %d\r\n"


@asynccontextmanager
async def connected(url):
    reader, writer = await asyncio.open_connection("127.0.0.1", URL(url).port)
    with closing(writer):
        yield reader, writer


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


def test_a_log_that_is_not_read_holds_nobody_up_and_loses_only_what_it_counts(monkeypatch):
    monkeypatch.setattr("terret.server.log_writer.MOST_WAITING", 100)
    source, sink = os.pipe()
    writer = LogWriter(sink)
    writer.thread.start()
    for number in range(2000):
        writer.write(f"{number:01000}")
    with open(source) as log:  # noqa: PTH123
        numbers = [int(log.readline()) for _ in range(2000 - writer.dropped)]
    writer.close()
    os.close(sink)
    assert writer.dropped
    assert numbers == sorted(set(numbers))


async def test_a_log_that_cannot_be_written_goes_on_when_it_can(tmp_path):
    file = tmp_path / "log"
    file.touch()
    with file.open("rb") as unwritable, file.open("ab") as writable:
        writer = LogWriter(unwritable.fileno())
        writer.write("kept")
        writer.thread.start()
        await asyncio.sleep(0.05)
        os.dup2(writable.fileno(), unwritable.fileno())
        writer.close(20)
    assert file.read_text() == "kept\n"


@pytest.mark.parametrize("probe", ["/healthz", "/readyz"])
async def test_a_dead_thread_fails_the_probes(rig, probe):
    rig.proxy.threads.append(thread := threading.Thread(name="watcher"))
    thread.start()
    thread.join()
    async with rig.http.get(rig.url + probe) as response:
        assert (response.status, await response.text()) == (503, "stopped: watcher\n")


def test_a_save_shows_behind_a_link_and_under_its_old_time(tmp_path):
    (folder := tmp_path / "policies/team").mkdir(parents=True)
    (target := tmp_path / "elsewhere").write_text("one")
    (folder / "linked.yaml").symlink_to(target)
    (folder / "loop").symlink_to(folder.parent)
    before, old = stamps_of([folder.parent]), target.stat()
    assert stamps_of([folder.parent]) == before
    while target.stat().st_ctime_ns == old.st_ctime_ns:
        target.write_text("two")
        os.utime(target, ns=(old.st_atime_ns, old.st_mtime_ns))
    assert stamps_of([folder.parent]) != before


async def test_a_reload_that_raises_shows_as_failing(rig, monkeypatch):
    monkeypatch.setattr("terret.server.reloading.load", lambda *_: 1 / 0)
    rig.proxy.loaded.reload_policies()
    assert await rig.metric("reload_failing") == 1


@pytest.mark.parametrize("stream", [False, True])
async def test_broken_framing_is_an_error_and_no_hang(rig, stream):
    async def dies(request):
        response = await open_stream(request)
        await response.write(chunk({"content": "Well"}))
        await asyncio.sleep(0.05)
        request.transport.write(b"not a chunk size\r\n")
        await asyncio.Event().wait()

    rig.upstream.script(handler=dies)
    assert "broke off" in (await rig.ask(ASK, stream)).error["message"]


@pytest.mark.parametrize(("idle", "drops", "status", "sent"), [(0, 1, 200, 2), (0, 2, 502, 2), (60, 1, 502, 1)])
async def test_only_a_request_that_met_an_idle_close_is_sent_again(rig, monkeypatch, idle, drops, status, sent):
    monkeypatch.setattr("terret.upstreams.connection_pool._IDLE_SECONDS", idle)
    monkeypatch.setattr("terret.upstreams.connection_pool._CROSSING_SECONDS", 60)
    rig.upstream.script(GOOD)
    await rig.ask(ASK)

    async def closes(request):
        if len(rig.upstream.requests) <= drops:
            request.transport.close()
        return web.json_response(completion(GOOD))

    rig.upstream.script(handler=closes)
    assert ((await rig.ask(ASK)).status, len(rig.upstream.requests)) == (status, sent)


async def stalls(request):
    await (await open_stream(request)).write(chunk({"content": "Let me see. "}))
    await asyncio.Event().wait()


async def test_a_stalled_model_ends_the_stream_at_the_clients_own_timeout(tmp_path):
    async with running(tmp_path, heartbeat_seconds=0.01) as rig:
        rig.upstream.script(handler=stalls)
        answer = await rig.ask(ASK, True, headers={"x-stainless-read-timeout": "0.1"})
    assert (answer.text, "said nothing" in answer.error["message"]) == ("Let me see. ", True)


async def test_heartbeats_stop_for_a_client_whose_timeout_is_not_known(tmp_path, monkeypatch):
    monkeypatch.setattr("terret.server.exchange._MOST_COVERED_SECONDS", 0.05)
    async with running(tmp_path, heartbeat_seconds=0.01) as rig:
        rig.upstream.script(handler=stalls)
        async with rig.post({**ASK, "stream": True}) as response:
            with pytest.raises(TimeoutError):
                for _ in range(100):
                    await asyncio.wait_for(response.content.readany(), 0.2)


@pytest.mark.parametrize(
    ("url", "exempt", "direct"),
    [
        ("http://gpu.example:8000", "gpu.example:8000", True),
        ("http://gpu.example", "other.example, GPU.example:80", True),
        ("http://gpu.example:8000", "*.example", True),
        ("http://gpu.example:8000", "http://gpu.example:8000/", True),
        ("http://192.0.2.7:8000", "192.0.2.0/24", True),
        ("http://[2001:db8::1]:8000", "[2001:db8::1]:8000", True),
        ("http://gpu.example:8000", "gpu.example:80", False),
        ("http://gpu.example:8000", "pu.example,,", False),
        ("http://192.0.2.7:8000", "198.51.100.0/24", False),
    ],
)
def test_no_proxy_is_read_as_other_clients_read_it(monkeypatch, url, exempt, direct):
    monkeypatch.setenv("http_proxy", "http://proxy.example:3128")
    monkeypatch.setenv("no_proxy", exempt)
    assert (environment_proxy(URL(url)) is None) == direct


@pytest.mark.parametrize("finishes", [True, False])
async def test_a_drain_waits_for_an_upload_but_only_so_long(tmp_path, monkeypatch, finishes):
    monkeypatch.setattr("terret.server.lifecycle.DRAIN_SECONDS", 20 if finishes else 0.05)
    stack = AsyncExitStack()
    rig = await stack.enter_async_context(running(tmp_path))
    rig.upstream.script(GOOD)
    async with connected(rig.url) as (reader, writer):
        writer.write(HEAD % len(BODY) + b"\r\n" + BODY[:9])
        await until(lambda: rig.proxy.load.requests)
        stopping = asyncio.create_task(stack.aclose())
        await until(lambda: rig.proxy.draining)
        await asyncio.sleep(0.02)
        writer.write(BODY[9:] if finishes else b"")
        answer = await asyncio.wait_for(reader.read(), 10)
        await stopping
    assert (b" 200 " in answer and b"connection: close" in answer.lower()) if finishes else not answer


@pytest.mark.parametrize("file", ["compose.yaml", "kubernetes/terret.yaml", "terret.service"])
def test_each_grace_period_outlasts_a_drain_and_the_closing_of_the_store(file):
    text = (ROOT / "deploy" / file).read_text()
    (seconds,) = re.findall(r"(?:stop_grace_period: |terminationGracePeriodSeconds: |TimeoutStopSec=)(\d+)", text)
    assert int(seconds) > DRAIN_SECONDS + 20


async def test_one_address_gets_only_so_many_connections(tmp_path, monkeypatch):
    monkeypatch.setattr("terret.server.lifecycle.SPARE_CONNECTIONS", 0)
    async with running(tmp_path, max_requests=1) as rig:
        async with connected(rig.url) as (first, writer), connected(rig.url) as (second, _):
            assert b" 503 " in await second.read()
            writer.write(b"GET /healthz HTTP/1.0\r\n\r\n")
            assert b" 200 " in await first.read()
        rig.upstream.script(GOOD)
        assert (await rig.ask(ASK)).status == 200


async def test_one_named_client_leaves_places_for_the_others():
    load = Load(10)
    async with AsyncExitStack() as stack:
        for _ in range(9):
            stack.enter_context(load.admitted("greedy"))
        with pytest.raises(RefusedError):
            stack.enter_context(load.admitted("greedy"))
        stack.enter_context(load.admitted("modest"))


async def test_the_rest_of_a_refused_body_is_not_unpacked(rig, monkeypatch):
    monkeypatch.setattr("terret.server.limits.MAX_BODY", 2**16)
    packed = gzip.compress(b" " * 2**23)
    async with rig.post(packed, headers={"content-encoding": "gzip"}) as response:
        assert (response.status, response.headers["connection"]) == (413, "close")


@pytest.mark.parametrize(
    "body",
    [{"messages": [{}] * 100_001}, {"messages": [{"role": "user", "content": [0] * 10**6}]}],
    ids=["entries", "values"],
)
async def test_a_request_of_too_many_pieces_is_refused(rig, body):
    assert ((await rig.ask(body)).status, rig.upstream.requests) == (413, [])


TEXTS = st.text('a,[]{}"\\', max_size=6)
VALUES = st.recursive(TEXTS | st.integers(0, 9), lambda one: st.lists(one) | st.dictionaries(TEXTS, one), max_leaves=9)


def count(value):
    inside = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return 1 + sum(map(count, inside))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(VALUES, st.integers(1, 9))
def test_values_are_counted_and_not_the_text_in_strings(value, piece):
    text = json.dumps(value).encode()
    empty = text.count(b"[]") + text.count(b"{}")  # one that a piece's end cuts counts twice
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jsontext, "_PIECE", piece)
        patch.setattr(jsontext, "MAX_VALUES", count(value) + empty)
        jsontext.check_size(text + b" " * 200)
        patch.setattr(jsontext, "MAX_VALUES", count(value) - 1)
        with pytest.raises(jsontext.TooLargeError):
            jsontext.check_size(text + b" " * 200)


@pytest.mark.parametrize(
    ("step", "said", "answer", "stream"),
    [
        ((Turn, "begin"), "word " * 9_000, "Yes.", False),
        ((Turn, "answered"), "Go.", " ".join(map(str, range(3_000))), False),
        ((Gate, "feed"), "Go.", " ".join(map(str, range(12_000))), True),
    ],
    ids=["history", "reply", "event"],
)
async def test_costly_work_leaves_the_event_loop(rig, monkeypatch, step, said, answer, stream):
    threads, work = set(), getattr(*step)
    monkeypatch.setattr(*step, lambda *given: threads.add(threading.current_thread()) or work(*given))

    async def at_once(request):
        body = b"".join(chunks(reply(answer), width=len(answer)))
        return web.Response(body=body, content_type="text/event-stream")

    rig.upstream.script(reply(answer), handler=at_once if stream else None)
    assert (await rig.ask({"messages": [{"role": "user", "content": said}]}, stream)).text == answer
    assert threads - {threading.current_thread()}


def test_old_policies_and_tool_lists_are_let_go(monkeypatch):
    monkeypatch.setattr("terret.dialects.tool_definitions._TOOLSETS", Lru(0))
    snapshot = Snapshot.of({"shop": note("In yen.") + guard().partition("\n")[2]})
    parsed = read(CHAT, BODY)
    turn = Turn(parsed, TurnConfig(Episode("one"), snapshot, snapshot))
    turn.judge(Draft(calls=(Call("1", "refund_order", "{}"),)))
    context = turn.layers.context
    held = [weakref.ref(each) for each in (snapshot, context.rules, context.tools, parsed.request.tools)]
    del snapshot, parsed, turn, context
    gc.collect()
    assert [each() for each in held] == [None] * 4


@pytest.mark.parametrize("answers_others", [True, False])
async def test_a_slow_read_of_a_pin_is_an_outage_only_if_no_other_is_answered(monkeypatch, answers_others):
    monkeypatch.setattr("terret.server.pins._READ_SECONDS", 0.2)
    done = threading.Event()

    def find_memos(keys):
        return {"slow": "found"} if "slow" in keys and done.wait(20) else {}

    pins = Pins(SimpleNamespace(readable=True, opened=True, find_memos=find_memos))
    slow = asyncio.create_task(pins.memos(["slow"]))
    for _ in range(30):
        await asyncio.gather(asyncio.sleep(0.01), pins.memos(["quick"] * answers_others))
    done.set()
    assert await slow == ({"slow": "found"} if answers_others else {})
