"""Terret's own copy of histories that model servers keep, so that layers see the whole of a conversation.

It is in memory, by owner, and bounded. What is not in it is unknown, and `Request.remote_history` then says so.
"""

from msgspec import Raw, Struct, field
from msgspec.structs import replace

from terret.core.jsontext import dumps, loads
from terret.core.lru import Lru
from terret.core.transcript import Transcript
from terret.dialects.parsing import Histories, ParsedRequest, weight_of
from terret.dialects.server_history import Link, Mismatch, ServerHistory
from terret.dialects.untyped_json import string
from terret.engine.reconcile import Outcome, mismatch_of
from terret.engine.references import References
from terret.engine.sending import Sending

_BYTES_PER_POINT = 600


class _Line(Struct):
    """One conversation, up to and including its latest reply."""

    parts: list[Raw]
    carried: dict[str, Raw]
    size: int
    whole: bool
    """Terret saw it from its start."""
    transcript: Transcript | None = None
    """Of its first parts. The turn that goes on from its end takes it."""


class _Point(Struct, frozen=True):
    """A reply that can be continued. It outlasts its line, since a mismatch is small and a 400 follows without it."""

    line: object
    length: int
    mismatch: Mismatch | None


class Recalled(Struct, frozen=True):
    reading: ParsedRequest
    """For the engine: the whole history, with a dialect that writes only what the server lacks."""
    link: Link = field(default_factory=Link)
    point: _Point | None = None
    line: _Line | None = None


class Recall:
    def __init__(self, histories: Histories, capacity: int = 32_000_000) -> None:
        self._histories, self._references = histories, References(capacity // 2)
        self._points: Lru[tuple[str, str], _Point] = Lru(capacity // 2)
        self._lines: Lru[object, _Line] = Lru(capacity)
        # Responses are stored unless a client says otherwise, and most are never continued. These push out no others.
        self._openings: Lru[object, _Line] = Lru(capacity // 2)

    def extend(self, reading: ParsedRequest, owner: str) -> Recalled:
        dialect, own = reading.dialect, reading.document
        if (server_history := dialect.server_history) is None:
            return Recalled(reading)
        link = server_history.link(own)
        if reading.request.remote_history and (bodies := self._references.resolve(reading, server_history, owner)):
            self._histories.keep(reading, owner)
            own = bodies.sent
            reading = self._reread(reading, bodies.seen, owner)
        elif not link.follows:
            return Recalled(reading, link)
        point = self._points.get((owner, link.follows))
        line = self._line(point)
        whole = _joined(reading, server_history, line, point.length) if point and line else reading
        earlier = len(whole.document.parts) - len(reading.document.parts)
        prompted = earlier > 0 and whole.request.transcript.entries[0].message.role == "system"
        prompted = prompted and not reading.request.system
        sending = Sending(
            dialect, server_history, own, earlier, point.mismatch if point else None, link.linear, prompted
        )
        document = replace(whole.document, body=sending.write(own, ()))
        return Recalled(
            ParsedRequest(replace(dialect, write_request=sending.write), document, whole.request), link, point, line
        )

    def keep(self, recalled: Recalled, outcome: Outcome, owner: str) -> list[str]:
        """Remember a turn. Gives the ids by which a later request may go on from it."""
        reading, link = recalled.reading, recalled.link
        if not link.follows:
            self._histories.keep(reading, owner)
        if not link.kept or (server_history := reading.dialect.server_history) is None:
            return []
        mismatch, name = (
            mismatch_of(outcome, server_history, linear=link.linear),
            string((outcome.given or {}).get("id")),
        )
        if not name and not (link.shared and mismatch):
            return []
        if mismatch and not mismatch.changes_entries and (link.shared or mismatch.reply == name):
            mismatch = None
        entries = server_history.entries(outcome.given) if outcome.given else ()
        added = [Raw(dumps(entry)) for entry in entries]
        if server_history.referent:
            self._references.keep(entries, added, owner, changed=outcome.release.ending != "untouched")
        point = _Point(self._grow(recalled, server_history, added), len(reading.document.parts) + len(added), mismatch)
        names = [each for each in (name, link.follows if link.shared else "") if each]
        for each in names:
            self._points.put((owner, each), point, _BYTES_PER_POINT + (len(dumps(mismatch)) if mismatch else 0))
        return names

    def _line(self, point: _Point | None) -> _Line | None:
        return (self._lines.get(point.line) or self._openings.get(point.line)) if point else None

    def _grow(self, recalled: Recalled, server_history: ServerHistory, added: list[Raw]) -> object:
        """A turn that goes on from a line's end takes the line's place. One that forks starts another."""
        document, link, point, before = recalled.reading.document, recalled.link, recalled.point, recalled.line
        carried = {name: document.fields[name].copy() for name in server_history.carried if name in document.fields}
        earlier, size = (point.length, before.size) if point and before else (0, 0)
        size += sum(map(len, [*document.parts[earlier:], *added]))
        whole = not link.shared and (before.whole if before else not link.follows)
        line = _Line([*document.parts, *added], carried, size, whole)
        weight = weight_of(size + sum(map(len, carried.values())), len(line.parts))
        if not link.follows:
            self._openings.put(key := object(), line, weight)
            return key
        tip = self._line(point)
        key = point.line if point and tip and len(tip.parts) == point.length else object()
        line.transcript = recalled.reading.request.transcript
        self._openings.pop(key)
        self._lines.put(key, line, weight)
        return key

    def _reread(self, reading: ParsedRequest, body: bytes, owner: str) -> ParsedRequest:
        again = self._histories.read(reading.dialect, body, owner)
        return replace(again, request=replace(again.request, model=reading.request.model))


def _joined(reading: ParsedRequest, server_history: ServerHistory, line: _Line, length: int) -> ParsedRequest:
    """The request as a client that keeps its own history would have sent it."""
    dialect, own, transcript = reading.dialect, reading.document, Transcript()
    if line.transcript and length == len(line.parts):
        transcript, line.transcript = line.transcript, None
    unread = line.parts[len(transcript.entries) : length]
    transcript.extend(dialect.read_message(loads(part)) for part in unread)
    transcript.extend(entry.message for entry in reading.request.transcript.entries)
    fields = {name: raw for name, raw in own.fields.items() if not (line.whole and name in server_history.link_keys)}
    document = replace(own, fields=line.carried | fields, parts=[*line.parts[:length], *own.parts])
    return ParsedRequest(
        dialect, document, replace(dialect.read_request(document, transcript), model=reading.request.model)
    )
