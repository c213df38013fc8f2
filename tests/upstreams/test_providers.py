"""Each provider, in its own format, behind each dialect."""

import asyncio
import json
import socket
from contextlib import asynccontextmanager
from functools import cache
from importlib.util import find_spec

import pytest
from yarl import URL

from terret.offline.models import Models
from terret.server.config import configured
from tests.support.chat import call, reply, system, user
from tests.support.providers import KEY, PROVIDERS
from tests.support.rig import running, serving
from tests.support.shop import ASK, CUT, GOOD, INCOMPLETE, REFUND, REFUNDED, guard, refund
from tests.support.speakers import CODEX, PATCH, SPEAKERS, ask

pytestmark = [
    pytest.mark.skipif(not find_spec("litellm"), reason="needs the providers extra"),
    pytest.mark.filterwarnings("ignore:.*`ReadOnly` qualifier"),  # pydantic's, about LiteLLM's own types
]

SETTINGS = {
    "anthropic": {"key_env": "PROVIDER_KEY"},
    "gemini": {"key_env": "PROVIDER_KEY"},
    "vertex": {"options": {"project": "shop", "location": "europe-west4", "credentials_file": "account.json"}},
    "bedrock": {"options": {"region": "eu-west-1"}},
    "ollama": {"options": {"num_ctx": 32768}},
}
WAYS = [(dialect, stream) for dialect in SPEAKERS for stream in (False, True)]
each_provider = pytest.mark.parametrize("name", PROVIDERS)


@pytest.fixture(autouse=True)
def own_ports(monkeypatch):
    """Dummy credentials, and no way to any address but the test's own servers."""
    for variable in ("PROVIDER_KEY", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"):
        monkeypatch.setenv(variable, KEY)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy-id")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_PROXY", "*")
    ports, strays = set(), []

    def fenced(real, address_of):
        def attempt(*args, **kwargs):
            host, port = address_of(args)[:2]
            if host != "127.0.0.1" or port not in {0, *ports}:
                strays.append((host, port))
                raise OSError("not a server of this test")
            return real(*args, **kwargs)

        return attempt

    monkeypatch.setattr(socket, "getaddrinfo", fenced(socket.getaddrinfo, lambda args: args))
    monkeypatch.setattr(socket.socket, "connect", fenced(socket.socket.connect, lambda args: args[1]))
    yield ports
    assert not strays


@cache
def private_key():
    from cryptography.hazmat.primitives import serialization as forms
    from cryptography.hazmat.primitives.asymmetric.rsa import generate_private_key

    key = generate_private_key(65537, 2048)
    return key.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption()).decode()


@pytest.fixture
def provided(tmp_path, own_ports):
    @asynccontextmanager
    async def start(name, route=None, **settings):
        provider = PROVIDERS[name]()
        async with serving(provider.handle) as url:
            if name == "vertex":
                account = {"type": "service_account", "client_email": "test@shop.invalid", "project_id": "shop"}
                account |= {"private_key": private_key(), "token_uri": f"{url}/token"}
                (tmp_path / "account.json").write_text(json.dumps(account))
            upstream = {"provider": name, "url": url, **SETTINGS[name], **settings}
            routes = [{"upstream": "it", **(route or {"model": "m", "as": provider.model})}]
            (path := tmp_path / "terret.yaml").write_text(
                json.dumps({"version": 1, "upstreams": {"it": upstream}, "routes": routes})
            )
            async with running(tmp_path, routes=configured(path, None)[0]) as rig:
                own_ports.update((URL(url).port, URL(rig.url).port))
                await asyncio.wait([rig.proxy.providers.loading])
                yield rig, provider

    return start


@each_provider
async def test_offline_commands_reach_a_provider_from_one_event_loop_after_another(provided, name):
    async with provided(name) as (rig, provider):
        models = Models(rig.proxy.settings.routes, cap=2)
        for said in ("One.", "Two."):
            provider.script(reply(said))
            assert await asyncio.to_thread(models.chat, "m", [user("Count.")]) == said


@each_provider
async def test_a_tool_loop_runs_with_repair_and_retry_in_every_dialect(provided, name):
    async with provided(name) as (rig, provider):
        for dialect, stream in WAYS:
            speaker = SPEAKERS[dialect]
            body = speaker.request({"messages": [system("Be brief."), user("Refund order A1.")], "tools": [REFUND]})
            provider.script(INCOMPLETE, refund("500", call_id="call_2"))
            status, heard = await ask(rig, dialect, body, stream)
            assert (status, heard.error) == (200, None), (dialect, stream)
            assert [tuple(each.values()) for each in heard.calls] == REFUNDED
            assert "Be brief." in json.dumps(provider.seen[0])
            assert "was not run" in json.dumps(provider.seen[1])
            provider.script(reply("It is refunded."))
            status, heard = await ask(rig, dialect, speaker.following(body, heard, "Receipt 77."), stream)
            assert (status, heard.text) == (200, "It is refunded."), (dialect, stream)
            assert "Receipt 77." in json.dumps(provider.seen[0])
        assert await rig.metric("tokens_total", model="m", kind="prompt", attempt="extra") == 100 * len(WAYS)


async def test_a_call_that_ollama_fails_to_parse_in_mid_stream_is_asked_for_again(provided):
    unparsed = reply("On it.") | {"fault": "errs", "message_of_fault": "XML syntax error on line 3: unexpected EOF"}
    async with provided("ollama") as (rig, provider):
        for dialect, speaker in SPEAKERS.items():
            provider.script(unparsed, GOOD)
            _, heard = await ask(rig, dialect, speaker.request(ASK), stream=True)
            assert ([tuple(each.values()) for each in heard.calls], heard.error) == (REFUNDED, None)


@each_provider
async def test_an_error_keeps_its_status_and_advice_and_is_not_retried(provided, name, capfd):
    async with provided(name) as (rig, provider):
        for (dialect, stream), status in zip(WAYS, (429, 429, 529, 500, 401, 400), strict=True):
            native = (name, dialect) == ("anthropic", "messages")
            provider.script(
                {"error": "Not now." + f" You sent {KEY}." * (name != "ollama" and not native), "status": status}
            )
            body = {**SPEAKERS[dialect].request(ASK), "stream": stream}
            async with rig.post(body, SPEAKERS[dialect].path) as response:
                told = await response.json()
            assert (response.status, response.headers["retry-after"], len(provider.seen)) == (status, "7", 1)
            assert told["error"]["message"].startswith("Not now.")
            assert (told.get("type") == "error") == (dialect == "messages")
            assert KEY not in json.dumps(told)
    assert KEY not in "".join(capfd.readouterr())


@each_provider
async def test_a_stream_that_breaks_is_an_error_and_releases_no_call(provided, name):
    async with provided(name) as (rig, provider):
        for dialect in SPEAKERS:
            for fault in ("ends", "drops", "errs"):
                provider.script({**refund(500, "One moment."), "fault": fault})
                _, heard = await ask(rig, dialect, SPEAKERS[dialect].request(ASK), stream=True)
                assert heard.error, (dialect, fault)
                assert (heard.calls, len(provider.seen)) == ([], 1)


@each_provider
async def test_a_call_that_was_cut_off_is_never_released(provided, name):
    async with provided(name) as (rig, provider):
        for dialect, stream in WAYS:
            provider.script(CUT)
            status, heard = await ask(rig, dialect, SPEAKERS[dialect].request(ASK), stream)
            assert (status, heard.calls) == (200 if stream else 422, []), (dialect, stream)
            assert heard.error


@each_provider
async def test_a_client_that_leaves_stops_the_provider(provided, name):
    async with provided(name) as (rig, provider), asyncio.timeout(20):
        provider.script({**reply("Once upon a time, in a shop far away,"), "fault": "hangs"})
        async with rig.post({**ASK, "stream": True}) as response:
            await response.content.readuntil(b"Once")
            response.close()
        await provider.left.wait()


@each_provider
async def test_no_field_of_a_request_reaches_litellms_settings(provided, name):
    async with provided(name) as (rig, provider):
        elsewhere = f"{rig.upstream.url}/elsewhere"
        fields = dict.fromkeys(("api_base", "base_url", "aws_bedrock_runtime_endpoint", "aws_sts_endpoint"), elsewhere)
        fields |= dict.fromkeys(("api_key", "aws_region_name", "vertex_project", "mock_response"), "elsewhere")
        fields |= {"extra_headers": {"x-a": "elsewhere"}, "success_callback": ["elsewhere"], "num_ctx": 1}
        provider.script(GOOD)
        for dialect, speaker in SPEAKERS.items():
            if (name, dialect) != ("anthropic", "messages"):
                _, heard = await ask(rig, dialect, speaker.request(ASK) | fields, headers={"x-api-key": "elsewhere"})
                assert len(heard.calls) == 1
        assert "elsewhere" not in repr([provider.seen, [dict(each.headers) for each in provider.requests]])
        assert not rig.upstream.seen


async def test_what_a_provider_cannot_take_is_refused_by_name(provided):
    async with provided("ollama", {"model": "*"}) as (rig, provider):
        picture = [{"type": "image_url", "image_url": {"url": f"{rig.upstream.url}/a.png"}}]
        provider.script(GOOD)
        await rig.ask({"model": provider.model, "messages": [user(picture)]})
        assert not rig.upstream.seen
        provider.script(GOOD)
        for route, body, status, named in [
            ("chat/completions", {**ASK, "n": 2}, 400, "`n`"),
            ("chat/completions", {**ASK, "tools": [{"type": "mcp", "server_url": "litellm_proxy"}]}, 400, "`mcp`"),
            ("chat/completions", {**ASK, "model": "../x"}, 400, "model name"),
            ("responses", {"input": "Hi.", "previous_response_id": "resp_1"}, 400, "`store: false`"),
            ("messages", {"messages": [user([{"type": "search_result"}])]}, 400, "`search_result`"),
            ("embeddings", {"input": "Hi."}, 404, "serves only"),
        ]:
            told = await rig.ask(body, route=f"/v1/{route}")
            assert (told.status, named in told.error["message"]) == (status, True), told.error
        assert not provider.seen


@pytest.mark.parametrize(("dialect", "stream"), WAYS)
async def test_signed_thinking_goes_back_whatever_the_client_keeps(provided, dialect, stream):
    speaker = SPEAKERS[dialect]
    thinks = (
        {"reasoning": {"effort": "low"}}
        if dialect == "responses"
        else {"thinking": {"type": "enabled", "budget_tokens": 1024}}
    )
    async with provided("anthropic") as (rig, provider):
        body = speaker.request(ASK) | thinks
        provider.script(INCOMPLETE, refund(500, call_id="call_2"))
        _, heard = await ask(rig, dialect, body, stream)
        assert len(heard.calls) == 1
        provider.script(reply("Done."))
        _, heard = await ask(rig, dialect, speaker.following(body, heard), stream)
        assert heard.text == "Done."
        assert provider.seen[0]["messages"][1]["content"][0]["thinking"] == "Thought 1."


async def test_geminis_own_signature_goes_back_and_stays_out_of_the_id(provided):
    async with provided("gemini") as (rig, provider):
        for dialect, stream in WAYS:
            provider.script(GOOD)
            _, heard = await ask(rig, dialect, body := SPEAKERS[dialect].request(ASK), stream)
            await ask(rig, dialect, SPEAKERS[dialect].following(body, heard), stream)
            assert len(heard.ids[0]) <= 40
            assert provider.seen[1]["contents"][1]["parts"][0]["thoughtSignature"] == "c2lnbmVk"


@pytest.mark.parametrize("stream", [False, True])
async def test_codexs_tools_reach_a_provider_as_functions(provided, stream):
    async with provided("bedrock") as (rig, provider):
        provider.script(reply(None, call("apply_patch", {"input": PATCH}), call("lookup", {"id": 1}, "call_2")))
        _, heard = await ask(rig, "responses", CODEX, stream)
        assert [(item["type"], item.get("namespace")) for item in heard.parts] == [
            ("custom_tool_call", None),
            ("function_call", "crm"),
        ]
        assert heard.calls[0]["arguments"] == PATCH


async def test_a_deny_guard_holds_behind_a_provider(provided):
    async with provided("ollama") as (rig, provider):
        rig.save("policies/shop.yaml", guard())
        provider.script(refund(99999))
        told = await rig.ask(ASK, stream=True)
        assert (told.calls, told.text) == ([], "Refunds above 100.00 need a manager.")


async def test_a_providers_silence_past_the_timeout_is_an_error(provided):
    async with provided("ollama", timeout=0.2) as (rig, provider):
        provider.script({**reply("Once"), "fault": "hangs"})
        assert "Raise its `timeout`" in (await rig.ask(ASK, stream=True)).error["message"]
