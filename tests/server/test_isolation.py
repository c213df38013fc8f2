"""Clients behind one held key cannot list, read or continue what another has stored."""

import json
from contextlib import asynccontextmanager
from dataclasses import replace
from itertools import count

import openai
import pytest
from aiohttp import FormData, WSServerHandshakeError, web

from terret.server.access import Access
from terret.store.address import address_of
from terret.store.options import StorageOptions
from terret.store.recorder import Recorder
from terret.upstreams.routes import Routes
from terret.upstreams.upstream import plain_upstream
from tests.support.chat import tool, user
from tests.support.rig import running, serving
from tests.support.upstream import event, open_stream

CLIENTS = Access({"ana": "ana-key", "bo": "bo-key"}, holds_key=True, resources={"bo": ("vs_handbook",)})
HI = {"model": "m", "input": "Hi."}


class Account:
    """Makes a thing for each POST to a collection, and lists them two to a page."""

    def __init__(self):
        self.things, self.asked, self.numbers = {}, [], count()

    async def handle(self, request):
        route, raw = request.path.removeprefix("/v1/"), await request.read()
        self.asked.append(route)
        if route.endswith("/content"):
            return web.json_response({"id": "files-0", "file_id": "files-0"})
        if request.method == "GET" and route in self.things:
            ids = self.things[route]
            rest = ids[ids.index(request.query["after"]) + 1 :] if "after" in request.query else ids
            page = [{"id": name} for name in rest[:2]]
            return web.json_response({"object": "list", "data": page, "has_more": len(rest) > 2, "last_id": ids[-1]})
        if request.method != "POST":
            return web.json_response({"output_file_id": "files-out"} if route.startswith("batches/") else {})
        name = f"{route.replace('/', '-')}-{next(self.numbers)}"
        self.things.setdefault(route, []).append(name)
        text = {"type": "output_text", "text": "Hello."}
        item = {"type": "message", "id": f"item-of-{name}", "role": "assistant", "content": [text]}
        thing = {"id": name, "status": "completed", "output": [item], "content": []}
        if route == "messages":
            echo = {"type": "tool_use", "id": "t", "name": "open", "input": {"file_id": "files-0"}}
            thing |= {"container": {"id": "box"}, "content": [echo], "stop_reason": "tool_use"}
        if b'"stream": true' not in raw:
            return web.json_response(thing)
        response = await open_stream(request)
        for byte in event({"type": "response.completed", "response": thing}):
            await response.write(bytes([byte]))
        return response


@asynccontextmanager
async def sharing(folder, account, access=CLIENTS, **settings):
    async with serving(account.handle) as url, proxied(folder, url, access, **settings) as rig:
        yield rig


def proxied(folder, url, access=CLIENTS, **settings):
    upstream = replace(plain_upstream(url), key="held", takes_client_keys=False)
    return running(folder, routes=Routes(default=upstream), access=access, **settings)


async def send(rig, who, route, body=None, method=None, **headers):
    options = {"json": body} if isinstance(body, dict) else {"data": body}
    method = method or ("GET" if body is None else "POST")
    async with rig.http.request(
        method, f"{rig.url}/v1/{route}", headers={"x-api-key": f"{who}-key", **headers}, **options
    ) as response:
        return response.status, await response.text()


async def made(rig, who, collection, body=HI):
    return json.loads((await send(rig, who, collection, body))[1])["id"]


@pytest.mark.parametrize(
    "collection", ["files", "responses", "conversations", "vector_stores", "messages/batches", "not_yet_invented"]
)
async def test_only_its_maker_reaches_a_stored_thing(tmp_path, collection):
    async with sharing(tmp_path, account := Account()) as rig:
        name = await made(rig, "ana", collection)
        for method, route in (("GET", f"/{name}"), ("DELETE", f"/{name}"), ("POST", f"%2F{name}%2Fcancel")):
            account.asked.clear()
            status, text = await send(rig, "bo", collection + route, method=method)
            assert (status, "`resources`" in text, account.asked) == (404, True, [])
            assert (await send(rig, "ana", collection + route, method=method))[0] == 200


def batch_file(name):
    form, line = FormData({"purpose": "batch"}), {"url": "/v1/responses", "body": {"previous_response_id": name}}
    form.add_field("file", f"{json.dumps(line)}\n".encode(), filename="batch.jsonl")
    return form


def said(part):
    return {"model": "m", "messages": [user([part])]}


@pytest.mark.parametrize("mode", ["on", "off"])
@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("responses", lambda name: HI | {"previous_response_id": name}),
        ("responses", lambda name: HI | {"conversation": {"id": name}}),
        ("responses", lambda name: HI | {"tools": [{"type": "file_search", "vector_store_ids": [name]}]}),
        ("responses", lambda name: HI | {"input": [{"id": f"item-of-{name}"}]}),
        ("responses", lambda name: HI | {"input": [{"type": "reasoning", "id": f"item-of-{name}", "summary": []}]}),
        ("responses/input_tokens", lambda name: HI | {"previous_response_id": name}),
        ("chat/completions", lambda name: said({"type": "file", "file": {"file_id": name}})),
        ("messages", lambda name: said({"type": "document", "source": {"type": "file", "file_id": name}})),
        ("messages", lambda name: b'{"model": "m", "messages": [], "c\\u006fntainer": "%b"}' % name.encode()),
        ("messages", lambda name: {"messages": [], "thread": {"type": "continue", "previous_message_id": name}}),
        ("batches", lambda name: {"input_file_id": name}),
        ("files", batch_file),
        ("videos/edits", lambda name: FormData({"video[id]": name}, default_to_multipart=True)),
    ],
)
async def test_a_body_may_name_only_its_clients_ids(tmp_path, route, body, mode):
    async with sharing(tmp_path, account := Account(), mode=mode) as rig:
        name = await made(rig, "ana", "responses")
        assert ((await send(rig, "bo", route, body(name)))[0], len(account.asked)) == (404, 1)
        assert (await send(rig, "ana", route, body(name)))[0] == 200


async def test_an_applications_own_ids_and_listed_resources_pass(tmp_path):
    opening = {"type": "tool_use", "id": "t", "name": "open", "input": {"file_id": "on-drive"}}
    thinking = {"type": "reasoning", "id": "rs_elsewhere", "encrypted_content": "abc"}
    search = HI | {"tools": [{"type": "file_search", "vector_store_ids": ["vs_handbook"]}]}
    async with sharing(tmp_path, Account()) as rig:
        for route, body in (
            ("messages", {"model": "m", "messages": [{"role": "assistant", "content": [opening]}]}),
            ("chat/completions", {"messages": [], "tools": [tool("open", {"file_id": {"default": {"file_id": "a"}}})]}),
            ("responses", HI | {"input": [thinking], "metadata": {"conversation": "mine"}}),
            ("responses", search),
        ):
            assert (await send(rig, "bo", route, body))[0] == 200
        assert (await send(rig, "ana", "responses", search))[0] == 404


async def test_ids_are_granted_from_streams_and_from_what_the_server_adds(tmp_path):
    async with sharing(tmp_path, Account()) as rig:
        await send(rig, "ana", "responses", HI | {"stream": True})
        await send(rig, "ana", "messages", said({"type": "text", "text": "Run it."}))
        await send(rig, "ana", f"batches/{await made(rig, 'ana', 'batches')}")
        for route in ("responses/responses-0", "containers/box", "files/files-out"):
            assert [(await send(rig, who, route))[0] for who in ("ana", "bo")] == [200, 404]


async def test_an_id_that_a_model_or_a_file_repeats_is_not_granted(tmp_path):
    async with sharing(tmp_path, Account()) as rig:
        assert await made(rig, "ana", "files") == "files-0"
        assert "files-0" in (await send(rig, "bo", f"files/{await made(rig, 'bo', 'files')}/content"))[1]
        assert "files-0" in (await send(rig, "bo", "messages", said({"type": "text", "text": "Open it."})))[1]
        assert (await send(rig, "bo", "files/files-0"))[0] == 404


async def test_an_sdk_pages_through_its_own_things_alone(tmp_path):
    async with sharing(tmp_path, Account()) as rig:
        names = [await made(rig, who, "files") for who in ("ana", "ana", "bo", "ana", "ana", "ana", "bo", "ana")]
        async with openai.AsyncOpenAI(base_url=f"{rig.url}/v1", api_key="bo-key") as client:
            assert [file.id async for file in client.files.list()] == [names[2], names[6]]
        assert names[-1] not in (await send(rig, "bo", "files"))[1]


async def test_what_cannot_be_kept_apart_is_refused(tmp_path):
    async with sharing(tmp_path, Account(), mode="off") as rig:
        for method, route in (("GET", "organization/users"), ("GET", "usage"), ("DELETE", "files")):
            assert (await send(rig, "bo", route, method=method))[0] in (403, 404)
        with pytest.raises(WSServerHandshakeError, match="403"):
            await rig.http.ws_connect(f"{rig.url}/v1/responses", headers={"x-api-key": "bo-key"})
        assert (await send(rig, "bo", "models"))[0] == 200


async def test_grants_outlast_the_process_and_date_from_when_a_client_was_alone(tmp_path):
    address, alone = address_of(f"sqlite:///{tmp_path}/terret.db"), replace(CLIENTS, clients={"ana": "ana-key"})
    recorders = [Recorder(address, StorageOptions(), lambda _: None) for _ in range(2)]
    async with serving(Account().handle) as url:
        async with proxied(tmp_path, url, alone, recorder=recorders[0]) as rig:
            name = await made(rig, "ana", "files")
            assert (await send(rig, "ana", "files/made-elsewhere"))[0] == 200
        async with proxied(tmp_path, url, recorder=recorders[1]) as rig:
            assert [(await send(rig, who, f"files/{name}"))[0] for who in ("ana", "bo")] == [200, 404]
    for recorder in recorders:
        recorder.close()
