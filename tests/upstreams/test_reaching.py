"""An upstream's proxy, certificates and time limit, and what is said when its config is wrong."""

import asyncio
import json
import ssl
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from aiohttp import web
from structlog.testing import capture_logs

from terret.core.errors import UserError
from terret.server.config import configured
from terret.upstreams.healing.profiles import NOTHING, PROFILES
from terret.upstreams.providers import registry
from tests.support.chat import completion, reply, user
from tests.support.rig import running, serving
from tests.support.shop import ASK, GOOD, REFUNDED
from tests.support.upstream import Upstream, chunk, open_stream


def routes_to(tmp_path, **upstream):
    (path := tmp_path / "terret.yaml").write_text(json.dumps({"version": 1, "upstreams": {"it": upstream}}, indent=1))
    return configured(path, None)[0]


async def test_requests_go_by_way_of_the_proxy(tmp_path):
    middle, server = Upstream([GOOD]), Upstream([GOOD])
    async with serving(middle.handle) as proxy, serving(server.handle) as url:
        routes = routes_to(tmp_path, url=url, proxy=proxy.replace("//", "//ana:secret@"))
        async with running(tmp_path, routes=routes) as rig:
            assert (await rig.ask(ASK)).calls == REFUNDED
    assert (str(middle.requests[0].url), server.seen) == (f"{url}/v1/chat/completions", [])
    assert middle.requests[0].headers["proxy-authorization"] == "Basic YW5hOnNlY3JldA=="


async def test_a_proxy_that_is_down_is_named_without_its_password(tmp_path):
    async with serving(Upstream().handle) as url:
        async with serving(Upstream().handle) as proxy:
            routes = routes_to(tmp_path, url=url, proxy=proxy.replace("//", "//ana:secret@"))
        async with running(tmp_path, routes=routes) as rig:
            told = await rig.ask(ASK)
    assert (told.status, told.error["message"]) == (502, f"The proxy at {proxy} gives no way to {url}.")


def write_certificate(folder):
    x509 = pytest.importorskip("cryptography.x509")
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives import serialization as forms
    from cryptography.hazmat.primitives.asymmetric import ec

    key, name, now = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string("CN=test"),
        datetime.now(UTC),
    )
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False)
    (folder / "ca.pem").write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(forms.Encoding.PEM))
    private = key.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption())
    (folder / "key.pem").write_bytes(private)


@asynccontextmanager
async def serving_tls(handler, folder):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(folder / "ca.pem", folder / "key.pem")
    runner = web.ServerRunner(web.Server(handler, access_log=None), shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=context).start()
    try:
        yield f"https://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


async def test_a_private_certificate_is_trusted_only_with_its_ca_file(tmp_path):
    write_certificate(tmp_path)
    async with serving_tls(Upstream([GOOD]).handle, tmp_path) as url:
        async with running(tmp_path, routes=routes_to(tmp_path, url=url)) as rig:
            assert "`ca_file`" in (await rig.ask(ASK)).error["message"]
        async with running(tmp_path, routes=routes_to(tmp_path, url=url, ca_file="ca.pem")) as rig:
            assert (await rig.ask(ASK)).calls == REFUNDED


@pytest.mark.parametrize("stream", [False, True])
async def test_silence_past_the_timeout_is_an_error(tmp_path, stream):
    async def stall(request):
        if stream:
            await (await open_stream(request)).write(chunk({"content": "Well,"}))
        await asyncio.Event().wait()

    async with serving(stall) as url, running(tmp_path, routes=routes_to(tmp_path, url=url, timeout=0.2)) as rig:
        told = await rig.ask(ASK, stream)
    assert told.status == 504 or stream
    assert "said nothing for 0.2 s" in told.error["message"]


@pytest.mark.parametrize(
    ("upstream", "said"),
    [
        (
            {"url": "http://a", "profile": "llama.cpp"},
            "terret.yaml:6: No profile is named `llama.cpp`. Did you mean `llamacpp`?",
        ),
        ({"provider": "vertex_ai"}, "Did you mean `vertex`?"),
        ({"provider": "bedrock", "options": {"regoin": "x"}}, "Did you mean `region`?"),
        ({"provider": "ollama", "client_keys": True}, "do not go with a `provider`"),
        ({"url": "http://a", "options": {"num_ctx": 1}}, "`options` are for a `provider`"),
        ({"provider": "ollama"}, 'pip install ".[providers]"'),
    ],
)
def test_a_wrong_upstream_is_refused_at_start_with_the_fix(tmp_path, monkeypatch, upstream, said):
    monkeypatch.setattr(registry, "find_spec", lambda name: None)
    with pytest.raises(UserError) as raised:
        routes_to(tmp_path, **upstream)
    assert said in str(raised.value)


def test_profiles_add_up_and_replace_the_hosts_own(tmp_path):
    def demands(**profile):
        return routes_to(tmp_path, url="https://api.mistral.ai", **profile).default.demands

    assert (demands(), demands(profile="none")) == (PROFILES["mistral"], NOTHING)
    assert demands(profile=["vllm", "qwen"]) == PROFILES["vllm"] | PROFILES["qwen"]


@pytest.mark.parametrize(("counted", "warnings"), [(4096, 1), (9000, 0)])
async def test_a_server_that_cuts_the_prompt_short_is_pointed_out_once(rig, counted, warnings):
    async def answer(request):
        return web.json_response(completion(reply("Yes.")) | {"usage": {"prompt_tokens": counted}})

    rig.upstream.script(handler=answer)
    with capture_logs() as logged:
        for _ in range(2):
            await rig.ask({"messages": [user("considerable documentation " * 4000)]})
    assert sum("OLLAMA_CONTEXT_LENGTH" in entry["event"] for entry in logged) == warnings
