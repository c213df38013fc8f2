"""Servers on loopback that last as long as a `with` block. The benchmarks use them too."""

import asyncio
import os
import secrets
import socket
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import aiohttp
from aiohttp import web

from terret.core.errors import UserError

LOOPBACK = "127.0.0.1"
START_SECONDS = 60


@dataclass(frozen=True, slots=True)
class RunningProxy:
    url: str
    token: str


@asynccontextmanager
async def listening(app: web.Application, port: int = 0) -> AsyncIterator[str]:
    """Serve the app, and give its URL."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, LOOPBACK, port).start()
        yield f"http://{LOOPBACK}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


@asynccontextmanager
async def serving(upstream: str, *flags: str) -> AsyncIterator[RunningProxy]:
    """Run `terret serve` in an empty folder, so that only the flags configure it. Paths in them must be absolute."""
    port = _free_port()
    proxy = RunningProxy(
        f"http://{LOOPBACK}:{port}", os.environ.get("TERRET_ADMIN_TOKEN", "").strip() or secrets.token_urlsafe(16)
    )
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("TERRET_")}
    with tempfile.TemporaryDirectory(prefix="terret-") as home, tempfile.TemporaryFile() as log:
        # The upstream goes by variable, since a URL may hold a password and command lines are public.
        own = {"TERRET_UPSTREAM": upstream, "TERRET_ADMIN_TOKEN": proxy.token, "XDG_DATA_HOME": home}
        command = [sys.executable, "-m", "terret", "serve", "--port", str(port), *flags]
        process = await asyncio.create_subprocess_exec(*command, cwd=home, env=inherited | own, stdout=log, stderr=log)
        try:
            if not await _comes_up(proxy.url, process):
                log.seek(0)
                raise UserError(f"`terret serve` did not start:\n{log.read().decode(errors='replace').strip()}")
            yield proxy
        finally:
            with suppress(ProcessLookupError):
                process.terminate()
            await process.wait()


def _free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        return int(probe.getsockname()[1])


async def _comes_up(url: str, process: asyncio.subprocess.Process) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(START_SECONDS), aiohttp.ClientSession() as http:
            while process.returncode is None:
                with suppress(aiohttp.ClientConnectionError):
                    async with http.get(f"{url}/healthz"):
                        return True
                await asyncio.sleep(0.05)
    return False
