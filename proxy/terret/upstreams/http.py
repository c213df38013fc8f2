"""Reaching a model server over HTTP."""

import asyncio
from collections.abc import Mapping
from functools import lru_cache

import aiohttp
from aiohttp.http_exceptions import HttpProcessingError
from yarl import URL

from terret.upstreams.connection_pool import ConnectionPool, closed_as_idle
from terret.upstreams.headers import with_keys
from terret.upstreams.transport import MAX_REPLY, Outgoing, UnreachableError, too_large
from terret.upstreams.upstream import Upstream

CONNECT_SECONDS = 10

_LONGEST_MODEL = 256
_FAILURES = (aiohttp.ClientError, HttpProcessingError, OSError)
_LARGE_CHUNK = 100_000


class HttpResponse:
    def __init__(self, response: aiohttp.ClientResponse, upstream: Upstream) -> None:
        self.status = response.status
        self.headers: Mapping[str, str] = response.headers
        self.content_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
        self._response, self._upstream = response, upstream
        self._closed: asyncio.Future[None] | None = None
        if not response.content.is_eof() and response.connection and response.connection.protocol is not None:
            self._closed = response.connection.protocol.closed
            if self._closed is None:
                self._on_closed()
            else:
                self._closed.add_done_callback(self._on_closed)

    def _on_closed(self, _: object = None) -> None:
        """If a body's framing breaks, aiohttp closes the connection and leaves its reader waiting for ever."""
        content = self._response.content
        if not (content.is_eof() or content.exception()):
            content.set_exception(aiohttp.ClientPayloadError())

    async def read(self) -> bytes:
        content, chunks, size = self._response.content, [], 0
        try:
            while not content.at_eof():
                chunks.append(await content.readany())
                if (size := size + len(chunks[-1])) > MAX_REPLY:
                    raise too_large()
                if len(chunks[-1]) > _LARGE_CHUNK:  # a compressed body unpacks as it is read, and never has to wait
                    await asyncio.sleep(0)
        except _FAILURES as error:
            raise _unreachable(self._upstream, error) from None
        return b"".join(chunks)

    async def next_chunk(self) -> bytes:
        try:
            return await self._response.content.readany()
        except _FAILURES as error:
            raise _unreachable(self._upstream, error) from None

    def close(self) -> None:
        if self._closed:
            self._closed.remove_done_callback(self._on_closed)
        self._response.release()


class Http:
    def __init__(self) -> None:
        # The server limits requests, so the pool need not. One client's cookies must never reach another's request.
        self._pooled, self._unpooled = (
            aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar(), max_field_size=65_536)
            for connector in (ConnectionPool(), aiohttp.TCPConnector(limit=0, force_close=True))
        )
        self._sockets = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            middlewares=[_refusing_redirects],
            timeout=_time_limit(None),
        )

    async def send(self, outgoing: Outgoing) -> HttpResponse:
        upstream = outgoing.upstream
        url = _url_for(upstream, outgoing.destination, outgoing.model[:_LONGEST_MODEL])
        return await self.fetch(upstream, outgoing.method, url, with_keys(outgoing), outgoing.body)

    async def fetch(
        self, upstream: Upstream, method: str, url: URL, headers: Mapping[str, str], body: bytes
    ) -> HttpResponse:
        """Send a request with the upstream's own proxy, certificates and time limit."""
        session = self._pooled
        while True:
            try:
                response = await session.request(
                    method,
                    url,
                    headers=headers,
                    data=body or None,
                    allow_redirects=False,
                    proxy=upstream.proxy,
                    ssl=upstream.tls or True,
                    timeout=_time_limit(upstream.timeout),
                )
            except _FAILURES as error:
                if session is self._unpooled or not closed_as_idle(error):
                    raise _unreachable(upstream, error) from None
                session = self._unpooled
            else:
                return HttpResponse(response, upstream)

    async def open_socket(self, outgoing: Outgoing, protocols: list[str], size: int) -> aiohttp.ClientWebSocketResponse:
        """`size` is that of the largest message."""
        upstream, headers = outgoing.upstream, with_keys(outgoing)
        try:
            return await self._sockets.ws_connect(
                upstream.url_for(outgoing.destination, ""),
                headers={
                    name: value for name, value in headers.items() if not name.lower().startswith("sec-websocket")
                },
                protocols=protocols,
                max_msg_size=size,
                proxy=upstream.proxy,
                ssl=upstream.tls or True,
            )
        except aiohttp.WSServerHandshakeError as error:
            status = error.status if error.status >= 400 else 502
            raise UnreachableError(f"The model server at {upstream.shown} refused the WebSocket.", status) from None
        except _FAILURES as error:
            raise _unreachable(upstream, error) from None

    async def close(self) -> None:
        for session in (self._pooled, self._unpooled, self._sockets):
            await session.close()


async def _refusing_redirects(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """`ws_connect` has no way to switch them off, and would take the key along."""
    response = await send(request)
    if 300 <= response.status < 400:
        response.close()
        raise aiohttp.WSServerHandshakeError(response.request_info, (), status=response.status)
    return response


_url_for = lru_cache(256)(Upstream.url_for)


@lru_cache(256)
def _time_limit(silence: float | None) -> aiohttp.ClientTimeout:
    """A model may think for as long as its client will wait."""
    return aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_SECONDS, sock_read=silence)


async def probe(upstream: Upstream) -> None:
    """Raise if nothing listens at its address. No request is sent, so nothing is spent."""
    if (url := upstream.proxy or upstream.url) is None:
        return
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            _, writer = await asyncio.open_connection(url.host, url.port)
    except OSError as error:
        raise _unreachable(upstream, error) from None
    writer.close()


def _unreachable(upstream: Upstream, error: Exception) -> UnreachableError:
    """In our own words, since aiohttp's messages may hold the whole URL."""
    server = f"The model server at {upstream.shown}"
    if upstream.proxy and isinstance(error, aiohttp.ClientProxyConnectionError | aiohttp.ClientHttpProxyError):
        return UnreachableError(f"The proxy at {upstream.proxy.origin()} gives no way to {upstream.shown}.")
    if isinstance(error, aiohttp.SocketTimeoutError):
        return UnreachableError(f"{server} said nothing for {upstream.timeout:g} s. Raise its `timeout`.", 504)
    if isinstance(error, aiohttp.ClientSSLError):
        return UnreachableError(f"{server} failed the TLS handshake. Check http:// against https://, or set `ca_file`.")
    connected = not isinstance(error, aiohttp.ClientConnectorError | TimeoutError)
    if connected and isinstance(error, aiohttp.ClientError | HttpProcessingError):
        return UnreachableError(f"{server} broke off its answer.")
    return UnreachableError(f"{server} does not answer. Start it, or correct the URL in --upstream or --config.")
