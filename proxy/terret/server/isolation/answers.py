"""An answer whose ids are granted before the client sees them."""

from collections.abc import Awaitable, Callable

from terret.dialects.sse import EventReader
from terret.upstreams.answer import Answer


class GrantingAnswer:
    def __init__(self, answer: Answer, grant: Callable[[bytes], Awaitable[None]], *, streamed: bool) -> None:
        """`grant` is given the JSON of the whole reply, or that of each event."""
        self.status, self.headers, self.content_type = answer.status, answer.headers, answer.content_type
        self._answer, self._grant = answer, grant
        self._events = EventReader() if streamed else None
        self._was_read = False

    async def read(self) -> bytes:
        if self._was_read:
            return b""
        body, self._was_read = await self._answer.read(), True
        await self._grant(body)
        return body

    async def next_chunk(self) -> bytes:
        if self._events is None:
            return await self.read()
        chunk = await self._answer.next_chunk()
        for event in self._events.feed(chunk) if chunk else self._events.close():
            if event.data:
                await self._grant(event.data)
        return chunk

    def close(self) -> None:
        self._answer.close()
