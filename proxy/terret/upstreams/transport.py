"""A request on its way to a model server, and the kinds of response that come back."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Protocol
from urllib.parse import urlsplit

from msgspec import Struct
from multidict import CIMultiDict

from terret.core.jsontext import dumps
from terret.dialects.dialect import Dialect
from terret.dialects.healing import ReplyRewriter
from terret.dialects.sse import EventReader
from terret.upstreams.upstream import Destination, Upstream

MAX_REPLY = 128 * 2**20
"""For a reply that is kept in memory. A stream of 128,000 tokens, one to an event, is about 40 MB."""


class Outgoing(Struct, frozen=True):
    upstream: Upstream
    destination: Destination
    headers: CIMultiDict[str]
    """The client's, less those that were meant for Terret."""
    body: bytes
    model: str = ""
    method: str = "POST"
    owner: str = ""

    def __repr__(self) -> str:
        return "Outgoing(…)"  # its headers and query may hold a key


class UnreachableError(Exception):
    """No response came, or it broke off. The message is safe to show and to log."""

    def __init__(self, message: str, status: int = 502) -> None:
        super().__init__(message)
        self.status = status


def too_large() -> UnreachableError:
    return UnreachableError(f"The model server's reply is larger than {MAX_REPLY >> 20} MB.")


class UpstreamResponse(Protocol):
    @property
    def status(self) -> int: ...

    @property
    def headers(self) -> Mapping[str, str]: ...

    @property
    def content_type(self) -> str: ...

    async def read(self) -> bytes:
        """The whole body."""

    async def next_chunk(self) -> bytes:
        """What has come since the last call, or nothing at the end."""

    def close(self) -> None:
        """Release the connection. If the body was not read to its end, this stops the model."""


def refuse_redirect(response: UpstreamResponse) -> None:
    """A client that followed a redirect would talk to the model with no guard between them."""
    if 300 <= response.status < 400 and (location := response.headers.get("location")):
        raise UnreachableError(
            f"The model server redirects to {_shown(location)}, where a client would be out of Terret's sight. "
            "Give the new address in --upstream or --config."
        )


def _shown(location: str) -> str:
    """Without credentials or a query."""
    try:
        url = urlsplit(location)
    except ValueError:
        return "another address"
    return url._replace(netloc=url.netloc.rpartition("@")[2], query="", fragment="").geturl()[:200]


class BufferedResponse:
    content_type = "application/json"

    def __init__(self, status: int, body: bytes, headers: Mapping[str, str] | None = None) -> None:
        self.status, self._unread = status, body
        self.headers = CIMultiDict({**(headers or {}), "content-type": self.content_type})

    async def read(self) -> bytes:
        body, self._unread = self._unread, b""
        return body

    next_chunk = read

    def close(self) -> None:
        """It holds no connection."""


Sender = Callable[[Outgoing], Awaitable[UpstreamResponse]]


def error_response(
    dialect: Dialect, status: int, code: str, message: str, headers: Mapping[str, str]
) -> BufferedResponse:
    return BufferedResponse(status, dumps(dialect.error_body(status, code, message)), headers)


def rewritten(response: UpstreamResponse, rewriter: ReplyRewriter | None) -> UpstreamResponse:
    return _RewrittenResponse(response, rewriter) if rewriter and response.status == 200 else response


class _RewrittenResponse:
    def __init__(self, response: UpstreamResponse, rewriter: ReplyRewriter) -> None:
        self.status, self.headers, self.content_type = response.status, response.headers, response.content_type
        self._response, self._rewriter, self._events = response, rewriter, EventReader()
        self.close = response.close

    async def read(self) -> bytes:
        return self._rewriter.body(await self._response.read())

    async def next_chunk(self) -> bytes:
        while chunk := await self._response.next_chunk():
            if leaving := b"".join(map(self._rewriter.event, self._events.feed(chunk))):
                return leaving
        return b"".join(map(self._rewriter.event, self._events.close()))
