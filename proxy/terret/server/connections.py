"""Clients' connections: a limit on those from one address, and when one is not to be used again."""

import asyncio
from collections import Counter
from typing import cast

from aiohttp import web

from terret.server.limits import IDLE_CONNECTION_SECONDS

_REFUSAL = b"HTTP/1.1 503 Too Many Connections\r\nRetry-After: 1\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"


class Connections:
    """The listener's protocol factory. Without a limit, one client's idle connections could use up every file."""

    def __init__(self, server: web.Server, most_for_address: int) -> None:
        self.server, self.most_for_address = server, most_for_address
        self.by_address: Counter[str] = Counter()

    def __call__(self) -> web.RequestHandler:
        return _Connection(self)


class _Connection(web.RequestHandler):
    def __init__(self, connections: Connections) -> None:
        super().__init__(
            connections.server,
            loop=asyncio.get_running_loop(),
            access_log=None,  # type: ignore[arg-type]
            keepalive_timeout=IDLE_CONNECTION_SECONDS,
            max_field_size=32_768,  # some identity providers' tokens are this long
        )
        self._all = connections
        self._address: str | None = None
        """None unless the connection was let in."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        address = (transport.get_extra_info("peername") or [""])[0]
        if self._all.by_address[address] >= self._all.most_for_address:
            cast(asyncio.Transport, transport).write(_REFUSAL)
            transport.close()
            return
        self._address = address
        self._all.by_address[address] += 1
        super().connection_made(transport)

    def connection_lost(self, exc: BaseException | None) -> None:
        if self._address is not None:
            self._all.by_address[self._address] -= 1
            if not self._all.by_address[self._address]:
                del self._all.by_address[self._address]
        super().connection_lost(exc)


def close_after(request: web.BaseRequest, response: web.StreamResponse) -> None:
    """Make this response, which is being prepared, the last on its connection."""
    response.force_close()
    response.headers["connection"] = "close"
    # aiohttp would go on unpacking a body that was refused, on the event loop. Now it discards the bytes as they are.
    request.protocol.close()
