"""Routes, held keys and client keys."""

import json
import os
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

import pytest
from aiohttp import FormData, web

from terret.core.errors import UserError
from terret.server.config import client_names, configured
from terret.upstreams.upstream import Destination, plain_upstream
from tests.support.rig import running, serving
from tests.support.shop import ASK, GOOD
from tests.support.upstream import Upstream

CONFIG = """\
version: 1
upstreams:
  paid: {{url: "{url}/paid/v1", key_env: PAID_KEY}}
  local: {{url: "{url}/local"}}
  own: {{url: "{url}/own/v1", client_keys: true}}
  azure: {{url: "{url}", key_env: PAID_KEY, api_version: 2024-10-21}}
routes:
  - {{model: fast, upstream: local, as: "qwen3:8b"}}
  - {{model: "gpt-*", upstream: paid}}
  - {{model: mine, upstream: own}}
  - {{model: cloud, upstream: azure, as: my-deployment}}
"""
CLIENTS = "clients:\n  ana: {{key_env: ANA_KEY}}\n  bo: {{key_env: BO_KEY}}\n"


@pytest.fixture(autouse=True)
def keys_in_environment(monkeypatch):
    for name in ("PAID", "ANA", "BO"):
        monkeypatch.setenv(f"{name}_KEY", f"{name.lower()}-secret")


def read(tmp_path, text, url="http://127.0.0.1:1"):
    (path := tmp_path / "terret.yaml").write_text(text.format(url=url))
    return configured(path, None)


@asynccontextmanager
async def routed(tmp_path, text):
    upstream = Upstream([GOOD])
    async with serving(upstream.handle) as url:
        routes, access = read(tmp_path, text, url)
        async with running(tmp_path, routes=routes, access=access) as rig:
            yield replace(rig, upstream=upstream)


@pytest.mark.parametrize(
    ("model", "path", "known_as", "keys"),
    [
        ("fast", "/local/v1/chat/completions", "qwen3:8b", {}),
        ("gpt-5", "/paid/v1/chat/completions", "gpt-5", {"authorization": "Bearer paid-secret"}),
        ("mine", "/own/v1/chat/completions", "mine", {"authorization": "Bearer users-key"}),
        (
            "cloud",
            "/openai/deployments/my-deployment/chat/completions?api-version=2024-10-21",
            "my-deployment",
            {"api-key": "paid-secret"},
        ),
    ],
)
async def test_each_model_goes_to_its_upstream_with_the_key_meant_for_it(tmp_path, model, path, known_as, keys):
    async with routed(tmp_path, CONFIG) as rig:
        await rig.ask({**ASK, "model": model}, headers={"authorization": "Bearer users-key"})
        (heard,) = rig.upstream.requests
        assert (heard.path_qs, rig.upstream.seen[0]["model"]) == (path, known_as)
        assert {name: heard.headers[name] for name in ("authorization", "api-key") if name in heard.headers} == keys


async def test_a_model_with_no_route_is_told_what_is_routed(tmp_path):
    async with routed(tmp_path, CONFIG) as rig:
        answer = await rig.ask({**ASK, "model": "other"})
    assert answer.status == 404
    assert "fast, gpt-*" in answer.error["message"]


async def test_the_model_list_is_what_is_routed(tmp_path):
    async def listing(request):
        return web.json_response({"data": [{"id": "gpt-5"}, {"id": "dall-e"}]})

    async with routed(tmp_path, CONFIG) as rig:
        rig.upstream.script(handler=listing)
        async with rig.http.get(f"{rig.url}/v1/models") as response:
            assert [model["id"] for model in (await response.json())["data"]] == ["fast", "mine", "cloud", "gpt-5"]


async def test_a_client_key_opens_the_proxy_and_goes_no_further(tmp_path):
    async with routed(tmp_path, CONFIG + CLIENTS) as rig:
        mine = {**ASK, "model": "mine"}
        for headers in ({}, {"authorization": "Bearer wrong"}, {"authorization": "Bearer "}):
            assert (await rig.ask(mine, headers=headers)).status == 401
        await rig.ask(mine, headers={"x-api-key": "ana-secret"})
        await rig.ask(mine, headers={"x-terret-key": "bo-secret", "authorization": "Bearer users-key"})
        first, second = (json.dumps(dict(request.headers)) for request in rig.upstream.requests)
    assert "secret" not in first + second
    assert "users-key" in second


@pytest.mark.parametrize("headers", [{"origin": "https://example.com"}, {"origin": "null"}, {"host": "example.com"}])
async def test_a_web_page_cannot_spend_a_held_key(tmp_path, headers):
    async with routed(tmp_path, CONFIG) as rig:
        assert (await rig.ask({**ASK, "model": "gpt-5"}, headers=headers)).status == 403
        assert not rig.upstream.requests


async def test_a_listed_origin_and_host_pass(tmp_path):
    async with routed(tmp_path, CONFIG + "origins: https://example.com\nhosts: [terret.example]\n") as rig:
        headers = {"origin": "https://example.com", "host": "terret.example:80"}
        assert (await rig.ask({**ASK, "model": "gpt-5"}, headers=headers)).status == 200


async def test_a_listed_origin_gets_what_a_browser_asks_for(tmp_path):
    listed = "origins: ['https://App.example:443/']\nhosts: ['Terret.example:8484']\n"
    page = {"origin": "https://app.example", "host": "terret.example:8484"}
    asking = {"access-control-request-method": "POST", "access-control-request-headers": "authorization"}
    async with routed(tmp_path, CONFIG + CLIENTS + listed) as rig:
        async with rig.http.options(f"{rig.url}/v1/messages", headers=page | asking) as allowed:
            assert (allowed.status, allowed.headers["access-control-allow-headers"]) == (204, "authorization")
        async with rig.http.options(
            f"{rig.url}/v1/messages", headers={"origin": "https://b.example"} | asking
        ) as other:
            assert (other.status, other.headers.get("access-control-allow-origin")) == (403, None)
        for key, status in (("ana-secret", 200), ("wrong", 401)):
            told = await rig.ask({**ASK, "model": "fast"}, stream=True, headers=page | {"x-api-key": key})
            assert (told.status, told.headers["access-control-allow-origin"]) == (status, page["origin"])


async def test_hosts_and_origins_hold_with_no_held_key(tmp_path):
    async with routed(tmp_path, "version: 1\nupstreams:\n  a: {{url: '{url}'}}\nhosts: [terret.example]\n") as rig:
        for headers, status in (({}, 200), ({"host": "b.example"}, 403), ({"origin": "https://b.example"}, 403)):
            assert (await rig.ask(ASK, headers=headers)).status == status


async def test_a_key_under_any_name_stays_away_from_other_upstreams(tmp_path):
    names = ("x-goog-api-key", "X-LiteLLM-API-Key", "Helicone-Auth", "cf-aig-authorization", "x-auth-token", "cookie")
    headers = dict.fromkeys(names, "users-key") | {"idempotency-key": "once"}
    async with routed(tmp_path, CONFIG) as rig:
        for model in ("fast", "mine"):
            await rig.ask({**ASK, "model": model}, route="/v1/chat/completions?key=users-key&a=1", headers=headers)
        other, own = (f"{request.path_qs} {dict(request.headers)}" for request in rig.upstream.requests)
    assert ("users-key" in other, "?a=1" in other, "once" in other) == (False, True, True)
    assert own.count("users-key") == len(names) + 1


def form(model):
    fields = FormData({"model": model})
    fields.add_field("file", b"RIFF", filename="a.wav")
    return fields


@pytest.mark.parametrize(
    ("path", "body", "heard_at", "heard"),
    [
        ("models/fast", None, "/local/v1/models/qwen3:8b", b""),
        ("models/gpt-4%2Fx", None, "/paid/v1/models/gpt-4/x", b""),
        ("audio/transcriptions", lambda: form("fast"), "/local/v1/audio/transcriptions", b"\r\nqwen3:8b\r\n"),
        ("embeddings", lambda: b'{"model": "cloud"}', "/openai/deployments/my-deployment/embeddings", b"my-deployment"),
        ("embeddings?model=fast", lambda: b"{broken", "/local/v1/embeddings", b"model=qwen3:8b {broken"),
    ],
)
async def test_a_relayed_request_is_routed_wherever_it_names_its_model(tmp_path, path, body, heard_at, heard):
    async def echo(request):
        return web.Response(body=request.query_string.encode() + b" " + await request.read())

    async with routed(tmp_path, CONFIG) as rig:
        rig.upstream.script(handler=echo)
        async with rig.http.request(
            "POST" if body else "GET", f"{rig.url}/v1/{path}", data=body and body()
        ) as response:
            assert heard in await response.read()
        assert rig.upstream.requests[0].path == heard_at


@pytest.mark.parametrize(
    ("more", "path", "body", "heard_at"),
    [
        ("}}\nroutes: [{{model: '*', upstream: a, as: b}}]", "conversations", {}, "/v1/conversations"),
        (", api_version: v}}", "embeddings", {"model": "small"}, "/openai/deployments/small/embeddings"),
    ],
)
async def test_the_only_upstream_takes_what_is_relayed(tmp_path, more, path, body, heard_at):
    async with routed(tmp_path, "version: 1\nupstreams:\n  a: {{url: '{url}'" + more) as rig:
        await rig.http.post(f"{rig.url}/v1/{path}", json=body)
        assert (rig.upstream.requests[0].path, rig.upstream.seen) == (heard_at, [body])


def test_a_held_key_needs_client_keys_beyond_loopback(tmp_path):
    for access in (read(tmp_path, CONFIG)[1], configured(None, plain_upstream("http://kim:pw@127.0.0.1:1"))[1]):
        access.check_bind("localhost")
        with pytest.raises(UserError, match="clients"):
            access.check_bind("0.0.0.0")
    read(tmp_path, CONFIG + CLIENTS)[1].check_bind("0.0.0.0")


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("upstream: paid", "upstream: payd", r"terret.yaml:9: .*`paid`"),
        ("key_env: PAID_KEY}}", "key_env: UNSET_KEY}}", r"terret.yaml:3: .*UNSET_KEY is not set"),
        ("key_env: PAID_KEY}}", "key_env: sk-pasted}}", r"terret.yaml:3: That variable is not set"),
        ('"{url}/local"', "localhost:80", r"terret.yaml:4: .*http://"),
        ("routes:", "route:", r"terret.yaml:7: .*`routes`"),
        ("client_keys: true", "ca_file: none.pem", r"terret.yaml:5: .*none.pem"),
        ("client_keys: true", 'headers: {{"a b": c}}', r"terret.yaml:5: .*header's name"),
        ("client_keys: true", 'headers: {{a: "b\\nc"}}', r"terret.yaml:5: .*one line"),
        ("routes:", "origins: ['*']\nroutes:", r"terret.yaml:7: .*one origin"),
        ("routes:", "hosts: ['*.example']\nroutes:", r"terret.yaml:7: .*one host"),
    ],
)
def test_a_fault_in_the_file_is_given_with_its_line(tmp_path, old, new, said):
    with pytest.raises(UserError, match=said):
        read(tmp_path, CONFIG.replace(old, new))


@pytest.mark.parametrize(
    ("base", "full"),
    [
        ("http://localhost:11434", "http://localhost:11434/v1/messages"),
        ("http://localhost:11434/v1/", "http://localhost:11434/v1/messages"),
        ("https://example.com/anthropic", "https://example.com/anthropic/v1/messages"),
        ("https://example.com/v1beta/openai/?key=k", "https://example.com/v1beta/openai/messages?key=k"),
    ],
)
def test_a_base_url_works_with_or_without_v1(base, full):
    assert str(plain_upstream(base).url_for(Destination("messages"), "m")) == full


def test_a_config_file_may_be_a_pipe():
    reading, writing = os.pipe()
    with os.fdopen(reading), os.fdopen(writing, "w") as pipe:
        pipe.write((CONFIG + CLIENTS).format(url="http://127.0.0.1:1"))
        pipe.close()
        assert [client_names(Path(f"/dev/fd/{reading}")) for _ in range(2)] == [["ana", "bo"]] * 2
