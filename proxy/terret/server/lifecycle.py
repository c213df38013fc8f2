"""The process: listening, and draining on a signal."""

import asyncio
import gc
import os
import signal
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress

from aiohttp import web

from terret.core.errors import UserError
from terret.layers.realization.scanner import compile_patterns
from terret.server.app import application
from terret.server.connections import Connections
from terret.server.limits import DRAIN_SECONDS, SPARE_CONNECTIONS, drop_stalled_readers
from terret.server.logs import log
from terret.server.proxy import Proxy
from terret.server.reloading import Watcher
from terret.upstreams.http import probe
from terret.upstreams.transport import UnreachableError
from terret.upstreams.upstream import Upstream


@asynccontextmanager
async def listening(proxy: Proxy) -> AsyncIterator[int]:
    """Serve, and give the port. On leaving, open requests are finished first."""
    settings = proxy.settings
    runner = web.AppRunner(application(proxy), handler_cancellation=True, shutdown_timeout=2 * DRAIN_SECONDS)
    await runner.setup()
    assert runner.server
    connections = Connections(runner.server, settings.max_requests + SPARE_CONNECTIONS)
    try:
        try:
            server = await asyncio.get_running_loop().create_server(
                connections, settings.host, settings.port, backlog=4096
            )
        except OSError as error:
            reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
            place = f"{settings.host}:{settings.port}"
            raise UserError(f"Cannot listen on {place} ({reason}). Choose another --port or --host.") from None
        with closing(server):
            for listener in server.sockets:
                drop_stalled_readers(listener)
            yield server.sockets[0].getsockname()[1]
    finally:
        await _drain(proxy, runner)
        await proxy.close()


async def _drain(proxy: Proxy, runner: web.AppRunner) -> None:
    """Finish the open requests, and break off whatever is left when the time is up."""
    proxy.draining, server = True, runner.server
    assert server

    def break_off() -> None:
        for connection in server.connections:
            if connection.transport:
                connection.transport.abort()

    deadline = asyncio.get_running_loop().call_later(DRAIN_SECONDS, break_off)
    # aiohttp's own drain reads no more from any client, so it must not begin while a body is on its way.
    while proxy.load.requests:  # noqa: ASYNC110
        await asyncio.sleep(0.02)
    await runner.cleanup()
    deadline.cancel()


async def serve(proxy: Proxy, announce: Callable[[int], None]) -> None:
    stop = asyncio.Event()

    def on_signal() -> None:
        if stop.is_set():
            os._exit(1)
        stop.set()

    for number in (signal.SIGTERM, signal.SIGINT):
        with suppress(NotImplementedError):  # on Windows, Ctrl-C cancels this task instead
            asyncio.get_running_loop().add_signal_handler(number, on_signal)
    async with listening(proxy) as port:
        announce(port)
        gc.freeze()  # what start-up made lives for ever, so collections need not walk it
        sys.setswitchinterval(0.001)  # the longest that a thread at work on a large request keeps the loop waiting
        watcher = Watcher(proxy.loaded, proxy.settings.policies, proxy.settings.skills)
        watcher.start()
        if proxy.auto:
            proxy.auto.start()
            proxy.threads.append(proxy.auto.thread)
        proxy.threads.append(watcher.thread)
        preparing = asyncio.gather(asyncio.to_thread(compile_patterns), *map(_probe, proxy.settings.routes.upstreams))
        await stop.wait()
        preparing.cancel()
        log.info("draining", open_requests=proxy.load.requests, hint="a second signal stops at once")
    watcher.stop()


async def _probe(upstream: Upstream) -> None:
    try:
        await probe(upstream)
    except UnreachableError as error:
        log.warning(str(error))
