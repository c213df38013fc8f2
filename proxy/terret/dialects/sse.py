"""Server-sent events, read without losing their bytes."""

import re
from typing import Any, NamedTuple

from terret.core.jsontext import dumps

_LINE_END = rb"(?:\r\n|\n|\r(?!\n))"
_EVENT_END = re.compile(_LINE_END * 2)
_DATA = re.compile(rb"(?:^(?:\xef\xbb\xbf)?|[\r\n])data: ?([^\r\n]*)")


class Event(NamedTuple):
    raw: bytes
    data: bytes
    """Empty for a comment. The event's name is left out, since every dialect repeats it in the data."""


class EventReader:
    def __init__(self) -> None:
        self._pending = bytearray()

    def feed(self, chunk: bytes) -> list[Event]:
        pending = self._pending
        if not pending and chunk.startswith(b"data: ") and chunk.find(b"\n") == len(chunk) - 2 and chunk[-1] == 10:
            return [Event(chunk, chunk[6:-2])]  # one whole event, as nearly every chunk is
        searched = max(0, len(pending) - 3)
        pending += chunk
        events, start = [], 0
        for end in [found.end() for found in _EVENT_END.finditer(pending, searched)]:
            events.append(_event(bytes(pending[start:end])))
            start = end
        del pending[:start]
        return events

    def close(self) -> list[Event]:
        """What followed the last blank line: some servers leave theirs off."""
        rest = bytes(self._pending)
        self._pending.clear()
        return [_event(rest)] if rest else []


def _event(raw: bytes) -> Event:
    return Event(raw, b"\n".join(_DATA.findall(raw)))


def write_event(data: Any, name: str = "") -> bytes:
    return (f"event: {name}\n".encode() if name else b"") + b"data: " + dumps(data) + b"\n\n"
