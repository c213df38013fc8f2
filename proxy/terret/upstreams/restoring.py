"""A Responses answer in which calls of plain functions are again calls of the client's own tools."""

from collections.abc import Iterator

from terret.core.jsontext import JsonObject, dumps, loads_object
from terret.dialects.responses.events import item_events
from terret.dialects.responses.plain_tools import PlainTools
from terret.dialects.sse import EventReader, SseEvent, write_event
from terret.dialects.untyped_json import count, mapping, mappings, string
from terret.upstreams.transport import UpstreamResponse


def restoring(answer: UpstreamResponse, tools: PlainTools) -> UpstreamResponse:
    return _Restoring(answer, tools) if tools.originals and answer.status == 200 else answer


class _Restoring:
    """Such a call's events are held back, and told afresh once it is whole."""

    def __init__(self, answer: UpstreamResponse, tools: PlainTools) -> None:
        self.status, self.headers, self.content_type = answer.status, answer.headers, answer.content_type
        self._answer, self._tools = answer, tools
        self._events = EventReader()
        self._held: set[str | int] = set()
        """The ids and indexes of the calls that are held back."""
        self._shift = 0
        """How far the sequence numbers have moved from the server's."""

    async def read(self) -> bytes:
        body = await self._answer.read()
        response = loads_object(body.decode(errors="replace"), exact=True) or {}
        restored = self._response(response)
        return body if restored is response else dumps(restored)

    async def next_chunk(self) -> bytes:
        while chunk := await self._answer.next_chunk():
            if leaving := b"".join(map(self._retold, self._events.feed(chunk))):
                return leaving
        return b"".join(map(self._retold, self._events.close()))

    def close(self) -> None:
        self._answer.close()

    def _response(self, response: JsonObject) -> JsonObject:
        output = mappings(response.get("output"))
        restored = list(map(self._tools.restore, output))
        return response if restored == output else {**response, "output": restored}

    def _retold(self, event: SseEvent) -> bytes:
        data = loads_object(event.data.decode(errors="replace"), exact=True)
        if data is None:
            return event.raw
        told = list(self._in_place_of(data))
        if told == [data] and not self._shift:
            return event.raw
        if isinstance(number := data.get("sequence_number"), int):
            told = [{**each, "sequence_number": at} for at, each in enumerate(told, number + self._shift)]
            self._shift += len(told) - 1
        return b"".join(write_event(each, string(each.get("type"))) for each in told)

    def _in_place_of(self, data: JsonObject) -> Iterator[JsonObject]:
        kind, item = string(data.get("type")), mapping(data.get("item"))
        if (restored := self._tools.restore(item)) is not item:
            name = string(item.get("id")) or count(data.get("output_index"))
            if kind.endswith(".done"):
                self._held.discard(name)
                yield from item_events(count(data.get("output_index")), restored)
            else:
                self._held.add(name)
        elif response := mapping(data.get("response")):
            yield {**data, "response": self._response(response)}
        elif not (kind.startswith("response.function_call_arguments") and self._holds(data)):
            yield data

    def _holds(self, data: JsonObject) -> bool:
        return (string(data.get("item_id")) or count(data.get("output_index"))) in self._held
