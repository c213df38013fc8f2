"""A streamed response to a client, with heartbeats while it is quiet."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from aiohttp import web

from terret.server.limits import STALLED_READER_SECONDS


class ClientStream:
    """A write waits for a slow client, and so holds back that client's upstream alone."""

    def __init__(self, request: web.Request, status: int, headers: Mapping[str, str]) -> None:
        self.response = web.StreamResponse(status=status, headers=headers)
        self.response.headers["x-accel-buffering"] = "no"  # nginx would gather the events
        self._request = request
        self._written_at = time.monotonic()
        self._writing = False
        self._keeper: asyncio.Task[None] | None = None

    async def open(self, heartbeat: Callable[[], bytes], seconds: float) -> None:
        await self.response.prepare(self._request)
        self._keeper = asyncio.create_task(self._keep_alive(heartbeat, seconds))

    async def write(self, data: bytes) -> None:
        self._written_at, self._writing = time.monotonic(), True
        await self.response.write(data)
        self._writing = False

    async def end(self, data: bytes = b"") -> None:
        self._written_at, self._writing = time.monotonic(), True
        await self.response.write_eof(data)

    def break_off(self) -> None:
        if transport := self._request.transport:
            transport.abort()

    def close(self) -> None:
        if self._keeper:
            self._keeper.cancel()

    async def _keep_alive(self, heartbeat: Callable[[], bytes], seconds: float) -> None:
        with suppress(ConnectionError):
            while True:
                quiet = time.monotonic() - self._written_at
                if self._writing and quiet > STALLED_READER_SECONDS:
                    self.break_off()
                elif not self._writing and quiet >= seconds and (beat := heartbeat()):
                    await self.response.write(beat)
                await asyncio.sleep(seconds - quiet if quiet < seconds else seconds)
