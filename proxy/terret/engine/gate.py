"""The stream gate: prose passes as it comes, and calls wait.

Two rules hold here.
1. Frames leave in the order in which they came, so what is held is always the last frames read.
2. A frame leaves with the bytes that it came with, unless it is cut where prose ends and a likely call begins.

    OPEN ── text that may begin a call ──► WAITING ── it does not ──► OPEN
      └──── a call, the end or an error ──────┴─────► SHUT, until the turn is decided
"""

from collections import deque
from collections.abc import Callable

from terret.core.jsontext import loads_object
from terret.dialects.dialect import Frame, Kind, Numbering, Skimming, Stream
from terret.dialects.sse import EventReader, SseEvent
from terret.layers.interface import Clearance
from terret.layers.realization.runaway import CALL_LIMIT, Runaway, Wanted

_TEXT = Kind.TEXT  # reading a member of an enum is a function call
_SHUTTING = (Kind.CALL, Kind.END, Kind.ERROR)
_WRITTEN = {Kind.TEXT: 0, Kind.THOUGHT: 0, Kind.CALL: CALL_LIMIT}

# Doubt about a marker seldom lasts longer than this, and a frame that is cleared whole keeps its bytes.
_CUT_AFTER = 48


class Gate:
    def __init__(
        self, stream: Stream, clear: Clearance | None, *, shut: bool, shuts: bool, watches: Wanted | None
    ) -> None:
        """With no `clear`, all text may leave. Unless it `shuts`, the gate lets calls through too.

        It `watches` for repetition beyond what this says is wanted, or not at all.
        """
        self.stream = stream
        self.held: deque[Frame] = deque()
        self.error: Frame | None = None
        self.aborted = False
        """The model has fallen into repetition or is inventing a result, and should be stopped."""
        self.over = False
        """There is no use in reading on."""
        self.admitted = 0
        """How many events have been read, besides skimmed prose."""
        self._rewrite: Callable[[SseEvent], SseEvent] | None = None
        self.overran: Callable[[list[str], int], bool] | None = None
        """Takes the text so far and its length, and says whether the model has run on past its call."""
        self._prose: list[str] = []
        self.events = EventReader()
        self._skim = stream.skim if isinstance(stream, Skimming) else None
        self.renumbered: Callable[[bytes], bytes] = stream.renumbered if isinstance(stream, Numbering) else bytes
        self._clear = clear
        self._shut, self._shuts = shut, shuts
        self._runaways = {kind: Runaway(least, watches) for kind, least in _WRITTEN.items()} if watches else {}
        self._prose_runaway = self._runaways.get(_TEXT)
        self._written = self._cleared = 0
        self.sent = 0
        """How many characters of prose have left."""

    @property
    def prose(self) -> str:
        """As its deltas gave it."""
        return "".join(self._prose)

    def rewrite(self, rewrite: Callable[[SseEvent], SseEvent]) -> None:
        """Have every event rewritten before it is read."""
        self._rewrite, self._skim = rewrite, None

    def feed(self, chunk: bytes) -> bytes:
        """What may be sent, now that these bytes have come."""
        if self._skim and not (self._shut or self.events.pending) and (text := self._skim(chunk)):
            return self._admit_text(chunk, text)
        events = self.events.feed(chunk)
        return self.renumbered(self._admit(events[0]) if len(events) == 1 else b"".join(map(self._admit, events)))

    def close(self) -> None:
        """Take in a last event that lacks its blank line. A torn one is dropped, so that an error can follow."""
        self._shut = True
        for event in self.events.close():
            if loads_object(event.data) is not None:
                self._admit(SseEvent(event.raw.rstrip() + b"\n\n", event.data))
            elif event.data in (b"", b"[DONE]"):
                self._admit(event)

    def flush(self) -> bytes:
        return b"".join(frame.raw for frame in self.held)

    def _admit(self, event: SseEvent) -> bytes:
        if self.over:
            return b""
        if self._skim and not self._shut and (text := self._skim(event.raw)):  # a busy server sends several at once
            return self._admit_text(event.raw, text)
        self.admitted += 1
        frame = self.stream.read(self._rewrite(event) if self._rewrite else event)
        kind, text = frame.kind, frame.text
        if kind is _TEXT and not self._shut:
            return self._admit_text(frame.raw, text)
        if text and (runaway := self._runaways.get(kind)) and runaway.feed(text):
            self.over = self.aborted = self._shut = True
        if kind is _TEXT:
            self._prose.append(text)
            self._written += len(text)
            self._stop_overrun()
        if kind is Kind.ERROR:
            self.error, self.over, self._shut = frame, True, True
            return b""
        if kind is Kind.TORN:
            self.over = self._shut = self._shuts
            return b"" if self._shuts else frame.raw
        if self._shuts and kind in _SHUTTING:
            self._shut = True
        self.held.append(frame)
        return b"" if self._shut else self._drain()

    def _admit_text(self, raw: bytes, text: str) -> bytes:
        """This runs for nearly every chunk of every stream."""
        if self._prose_runaway and self._prose_runaway.feed(text):
            self.over = self.aborted = self._shut = True
        self._prose.append(text)
        self._written = written = self._written + len(text)
        self._cleared = self._clear(text) if self._clear else written
        if self._cleared >= written and not self.held and not self._shut:
            self.sent = written
            return raw
        self.held.append(Frame(_TEXT, raw, text))
        leaving = b"" if self._shut else self._drain()
        if self._written - self._cleared >= _CUT_AFTER:
            self._stop_overrun()
        return leaving

    def _stop_overrun(self) -> None:
        if self.overran and self.overran(self._prose, self._written):
            self.over = self.aborted = self._shut = True

    def _drain(self) -> bytes:
        held, leaving = self.held, []
        while held:
            lead = next((at for at, frame in enumerate(held) if frame.kind is not Kind.LEAD), len(held))
            if lead == len(held) or (held[lead].kind is Kind.TEXT and not self._clears(lead)):
                break
            leaving += [held.popleft().raw for _ in range(lead + 1)]
        return b"".join(leaving)

    def _clears(self, at: int) -> bool:
        frame, room = self.held[at], self._cleared - self.sent
        if len(frame.text) > room:
            if self._written - self._cleared < _CUT_AFTER or not frame.text[:room].strip():
                return False
            frame, self.held[at] = self.stream.cut(frame, room)
            self.held.insert(at, frame)
        self.sent += len(frame.text)
        return True
