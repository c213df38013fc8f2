"""Server-sent events, read without losing their bytes."""

import re
from typing import Any

from msgspec import Struct

from terret.core.jsontext import JsonObject, dumps
from terret.dialects.untyped_json import string

BOM = b"\xef\xbb\xbf"
"""Some clients read past one at the start of an event, and others skip the line that it begins."""

_LINE_END = rb"(?:\r\n|\n|\r(?!\n))"
_EVENT_END = re.compile(_LINE_END * 2)
_LONE_EVENT = re.compile(rb"(?:event: [\w.]++\n)?data: ([^\r\n]*+)\n\n")
"""One whole event, as nearly every chunk is."""

_DATA = re.compile(rb"(?:^(?:\xef\xbb\xbf)?|[\r\n])data: ?([^\r\n]*)")


class SseEvent(Struct, frozen=True, gc=False):
    raw: bytes
    data: bytes
    """Empty for a comment. The event's name is left out, since every dialect repeats it in the data."""


class EventReader:
    def __init__(self) -> None:
        self.pending = bytearray()
        """The start of an event whose end has not come."""

    def feed(self, chunk: bytes) -> list[SseEvent]:
        pending = self.pending
        if not pending and (lone := _LONE_EVENT.fullmatch(chunk)):
            return [SseEvent(chunk, _as_clients_read(lone[1]))]
        searched = max(0, len(pending) - 3)
        pending += chunk
        events, start = [], 0
        for end in [found.end() for found in _EVENT_END.finditer(pending, searched)]:
            events.append(_event(bytes(pending[start:end])))
            start = end
        del pending[:start]
        return events

    def close(self) -> list[SseEvent]:
        """What followed the last blank line: some servers leave theirs off."""
        rest = bytes(self.pending)
        self.pending.clear()
        return [_event(rest)] if rest else []


def _event(raw: bytes) -> SseEvent:
    return SseEvent(raw, _as_clients_read(b"\n".join(_DATA.findall(raw))))


def _as_clients_read(data: bytes) -> bytes:
    """Clients read past a byte that is not UTF-8, so the guards must too."""
    return data if data.isascii() else data.decode(errors="replace").encode()


def name_of(event: SseEvent) -> str:
    """The last `event:` line counts."""
    for line in reversed(event.raw.removeprefix(BOM).splitlines()):
        if line[:6] in (b"event:", b"event"):
            return line[6:].removeprefix(b" ").decode(errors="replace")
    return ""


def write_event(data: Any, name: str = "") -> bytes:
    return (f"event: {name}\n".encode() if name else b"") + b"data: " + dumps(data) + b"\n\n"


def with_data(event: SseEvent, data: Any) -> SseEvent:
    """The event under the same name, with other data."""
    return SseEvent(write_event(data, name_of(event)), dumps(data))


def typed_event(data: JsonObject) -> bytes:
    """An event whose SSE name is its data's `type`."""
    return write_event(data, string(data.get("type")))
