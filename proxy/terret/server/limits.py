"""Limits on a request's size and speed, and on the number and size of all open requests."""

import asyncio
import socket
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError

from terret.core.record import DEFAULT_OWNER
from terret.server.errors import RefusedError

MAX_BODY = 64 * 2**20
MAX_OPEN_BODIES = 512 * 2**20
"""An open request takes a little over four times its body in memory. deploy/kubernetes allows for that."""
SILENT_CLIENT_SECONDS = 30.0
"""How long a client may pause in a request's body."""
SLOWEST_BODY = 5_000
"""In bytes a second. Otherwise a trickle would keep its place among the open requests for ever."""
IDLE_CONNECTION_SECONDS = 75.0
"""How long a connection may go without a request's headers. It is above the minute that load balancers use."""
STALLED_READER_SECONDS = 300.0
DRAIN_SECONDS = 120.0
"""Closing the store and the rest may take 20 s more. The grace periods in deploy/ allow for both."""
SPARE_CONNECTIONS = 1024
"""How many connections one address may have beyond `--max-requests`. All clients may be behind one balancer."""

_LARGE_CHUNK = 100_000
_ENCODINGS = ("identity", "gzip", "deflate", "zstd", "br")
"""Those that aiohttp undoes. It refuses `br` itself, unless Brotli is installed."""


class Load:
    """The requests under way. Past either limit, a new one is refused at once rather than queued."""

    def __init__(self, max_requests: int) -> None:
        self.requests = 0
        self._max_requests = max_requests
        self._most_for_client = max_requests - max_requests // 10
        self._by_client: Counter[str] = Counter()
        self._bytes = 0

    @contextmanager
    def admitted(self, client: str = DEFAULT_OWNER) -> Iterator["RequestSlot"]:
        """A client that has a name cannot take the last tenth of the places from the others."""
        greedy = client != DEFAULT_OWNER and self._by_client[client] >= self._most_for_client
        if greedy or self.requests >= self._max_requests:
            raise _overloaded()
        slot = RequestSlot(self)
        self.requests += 1
        self._by_client[client] += 1
        try:
            yield slot
        finally:
            self.requests -= 1
            self._by_client[client] -= 1
            self._bytes -= slot.size

    def take(self, size: int) -> None:
        self._bytes += size
        if self._bytes > MAX_OPEN_BODIES:
            raise _overloaded()


class RequestSlot:
    """One open request, whose body counts against the limit on all of them."""

    def __init__(self, load: Load) -> None:
        self.size = 0
        self._load = load

    async def read(self, request: web.Request) -> bytes:
        """The body, decompressed. The limit holds for what it grows to."""
        if (request.content_length or 0) > MAX_BODY:
            raise _too_large()
        if request.headers.get("content-encoding", "").lower() not in ("", *_ENCODINGS):
            raise RefusedError(415, "unknown_encoding", "A request's Content-Encoding may be gzip, deflate or zstd.")
        chunks, due = [], time.monotonic() + SILENT_CLIENT_SECONDS
        while not request.content.at_eof():
            chunks.append(chunk := await _next_chunk(request, due))
            due = min(due + len(chunk) / SLOWEST_BODY, time.monotonic() + SILENT_CLIENT_SECONDS)
            self.size += len(chunk)
            self._load.take(len(chunk))
            if self.size > MAX_BODY:
                raise _too_large()
            if len(chunk) > _LARGE_CHUNK:  # a compressed body unpacks as it is read, and never has to wait
                await asyncio.sleep(0)
        return await asyncio.to_thread(b"".join, chunks) if self.size > MAX_BODY // 8 else b"".join(chunks)


async def _next_chunk(request: web.Request, due: float) -> bytes:
    try:
        if request.content.is_eof():
            return await request.content.readany()
        async with asyncio.timeout(due - time.monotonic()):
            return await request.content.readany()
    except TimeoutError:
        raise RefusedError(408, "request_timeout", "The request's body stopped coming, or came too slowly.") from None
    except (web.RequestPayloadError, HttpProcessingError):
        raise RefusedError(400, "invalid_body", "The request's body does not match its Content-Encoding.") from None


def drop_stalled_readers(listener: socket.socket) -> None:
    """A plain reply is written after its handler has ended, so only the kernel sees that nobody takes it."""
    if sys.platform == "linux":
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, int(STALLED_READER_SECONDS * 1000))


def _too_large() -> RefusedError:
    return RefusedError(413, "request_too_large", f"The request is larger than {MAX_BODY >> 20} MB.")


def _overloaded() -> RefusedError:
    return RefusedError(503, "overloaded", "This proxy has too many open requests. Try again.", retry_after="1")
