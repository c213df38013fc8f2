"""A provider's reply as an `Answer`."""

from collections.abc import AsyncIterator, Callable, Mapping

from multidict import CIMultiDict

from terret.core.jsontext import dumps
from terret.dialects.dialect import Dialect
from terret.upstreams.providers.failures import ProviderError
from terret.upstreams.providers.telling import End, Piece, Telling


class Whole:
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


def refused(dialect: Dialect, error: ProviderError) -> Whole:
    return Whole(error.status, dumps(dialect.error_body(error.status, "provider_error", str(error))), error.headers)


class Streamed:
    status = 200
    content_type = "text/event-stream"

    def __init__(
        self, dialect: Dialect, telling: Telling, pieces: AsyncIterator[Piece | End], close: Callable[[], None]
    ) -> None:
        self.headers = CIMultiDict({"content-type": self.content_type, "cache-control": "no-cache"})
        self.close = close
        self._chunks = _told(dialect, telling, pieces)

    async def read(self) -> bytes:
        return b"".join([chunk async for chunk in self._chunks])

    async def next_chunk(self) -> bytes:
        return await anext(self._chunks, b"")


def tell(telling: Telling, piece: Piece | End) -> bytes:
    return telling.add(piece) if isinstance(piece, Piece) else telling.end(piece)


async def _told(dialect: Dialect, telling: Telling, pieces: AsyncIterator[Piece | End]) -> AsyncIterator[bytes]:
    yield telling.open()
    try:
        async for piece in pieces:
            if events := tell(telling, piece):
                yield events
    except ProviderError as error:
        yield telling.fail(dialect.error_body(error.status, "provider_error", str(error)))
