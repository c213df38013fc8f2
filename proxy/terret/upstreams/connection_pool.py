"""Connections to model servers that are used again, and the race with a server that closes one as idle."""

import asyncio
import time
from contextvars import ContextVar
from typing import Any
from weakref import WeakKeyDictionary

import aiohttp
from aiohttp.connector import Connection

_KEPT_SECONDS = 4.0
"""Servers on uvicorn or Node close an idle connection after 5 s."""
_IDLE_SECONDS = 0.5
"""No server closes a connection as idle sooner."""
_CROSSING_SECONDS = 2.0
"""A close that crossed the request is seen within a round trip. After a later one, the model may have been at work."""

_idle_taken_at: ContextVar[float | None] = ContextVar("idle_taken_at", default=None)
"""When this task took its latest connection, if that had been idle."""


class ConnectionPool(aiohttp.TCPConnector):
    def __init__(self) -> None:
        super().__init__(limit=0, keepalive_timeout=_KEPT_SECONDS)
        self._taken_at: WeakKeyDictionary[object, float] = WeakKeyDictionary()

    async def connect(self, *given: Any, **named: Any) -> Connection:
        _idle_taken_at.set(None)
        connection, now = await super().connect(*given, **named), time.monotonic()
        protocol = connection.protocol
        if (before := self._taken_at.get(protocol)) is None:
            if protocol is not None and (closed := protocol.closed):
                closed.add_done_callback(_noticed)
        elif now - before >= _IDLE_SECONDS:
            _idle_taken_at.set(now)
        self._taken_at[protocol] = now
        return connection


def closed_as_idle(error: Exception) -> bool:
    """Whether this task's request failed only because the server had given its connection up. It can be sent again."""
    unanswered = isinstance(error, aiohttp.ServerDisconnectedError) and isinstance(error.message, str)
    reset = isinstance(error, aiohttp.ClientOSError | aiohttp.ClientConnectionResetError)
    taken_at = _idle_taken_at.get()
    return (unanswered or reset) and taken_at is not None and time.monotonic() - taken_at < _CROSSING_SECONDS


def _noticed(closed: asyncio.Future[None]) -> None:
    """Responses watch this future. asyncio would log its error if that came while none does."""
    if not closed.cancelled():
        closed.exception()
