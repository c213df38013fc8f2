"""The real proxy in this process, before a scripted server, on loopback."""

import asyncio
import json
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import aiohttp
from aiohttp import web

from terret.server.lifecycle import listening
from terret.server.proxy import Proxy
from terret.server.settings import Settings
from terret.upstreams.routes import Routes
from terret.upstreams.upstream import plain_upstream
from tests.support.upstream import Upstream, told

ADMIN_TOKEN = "test-admin-token"


@asynccontextmanager
async def serving(handler):
    """Serve every route with one handler, and give the URL."""
    app = web.Application(client_max_size=2**27)
    app.router.add_route("*", "/{path:.*}", handler)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


@dataclass
class Rig:
    upstream: Upstream
    proxy: Proxy
    url: str
    http: aiohttp.ClientSession
    folder: Path

    def post(self, body, route="/v1/chat/completions", headers=None):
        data = body if isinstance(body, bytes) else json.dumps({"model": "m", **body}).encode()
        return self.http.post(
            self.url + route, data=data, headers={"content-type": "application/json", **(headers or {})}
        )

    async def ask(self, body, stream=False, **options):
        async with self.post({**body, "stream": True} if stream else body, **options) as response:
            return told(response.status, await response.read(), response.headers)

    def save(self, name, text):
        """Write a file such as `policies/shop.yaml`, and put it in force without waiting for the watcher."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        self.proxy.loaded.reload_policies()
        assert not self.proxy.loaded.problems

    async def metric(self, name, **labels):
        """The sum of the series that have these labels."""
        await asyncio.sleep(0)
        self.proxy.telemetry.flush()
        samples = (sample for family in self.proxy.metrics.registry.collect() for sample in family.samples)
        return sum(s.value for s in samples if s.name == f"terret_{name}" and labels.items() <= s.labels.items())


@asynccontextmanager
async def running(folder, *, recorder=None, upstream_url=None, **settings):
    """Keywords are the server's `Settings`. `routes` may be a function of the scripted server's URL."""
    upstream = Upstream()
    async with AsyncExitStack() as stack:
        upstream.url = await stack.enter_async_context(serving(upstream.handle))
        routes = settings.pop("routes", Routes(default=plain_upstream(upstream_url or upstream.url)))
        routes = routes(upstream.url) if callable(routes) else routes
        base = Settings(routes, folder / "policies", folder / "skills", port=0, admin_token=ADMIN_TOKEN)
        proxy = Proxy(replace(base, **settings), recorder)
        port = await stack.enter_async_context(listening(proxy))
        http = await stack.enter_async_context(aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=30)))
        yield Rig(upstream, proxy, f"http://127.0.0.1:{port}", http, folder)
