"""The events of a stream, kept so that both the whole reply and the part that was sent can be put together."""

from collections.abc import Callable, Iterator, Sequence
from typing import Generic, TypeVar

from terret.core.jsontext import JsonObject, dumps, loads_object
from terret.dialects.dialect import Frame, Kind
from terret.dialects.sse import SseEvent, typed_event
from terret.dialects.untyped_json import mapping

T = TypeVar("T")


class EventLog(Generic[T]):
    """One event for each frame, kept as bytes: parsed events would take several times the memory."""

    def __init__(self, assemble: Callable[[Iterator[JsonObject]], T]) -> None:
        self._assemble = assemble
        self._whole: T | None = None
        self._events: list[SseEvent] = []
        self._leading = False

    def record(self, event: SseEvent, kind: Kind | None, text: str = "") -> Frame:
        """`kind` is None for an empty event. After a LEAD that is a LEAD too, since the part still has no text."""
        if kind is Kind.ERROR or kind is Kind.TORN:  # the gate does not hold these
            return Frame(kind, event.raw, text)
        self._events.append(event)
        self._whole = None
        kind = kind or (Kind.LEAD if self._leading else Kind.OTHER)
        self._leading = kind is Kind.LEAD
        return Frame(kind, event.raw, text)

    def whole(self) -> T:
        """All the events, put together."""
        if self._whole is None:
            self._whole = self._assemble(self.sent())
        return self._whole

    def sent(self, held: Sequence[Frame] = ()) -> Iterator[JsonObject]:
        """The events before the held ones."""
        return _parsed(self._events[: len(self._events) - len(held)])

    def sent_reversed(self, held: Sequence[Frame]) -> Iterator[JsonObject]:
        """The events before the held ones, latest first."""
        return _parsed(self._events[: len(self._events) - len(held)][::-1])

    def data(self, frame: Frame) -> JsonObject:
        return mapping(loads_object(self._events[self._place(frame)].data, exact=True))

    def cut(self, frame: Frame, at: int, head: JsonObject, rest: JsonObject) -> tuple[Frame, Frame]:
        """Replace a frame's event with `head` and `rest`, which split its text at an offset."""
        place = self._place(frame)
        first, second = SseEvent(typed_event(head), dumps(head)), SseEvent(typed_event(rest), dumps(rest))
        self._events[place : place + 1] = first, second
        return Frame(Kind.TEXT, first.raw, frame.text[:at]), Frame(Kind.TEXT, second.raw, frame.text[at:])

    def _place(self, frame: Frame) -> int:
        return next(at for at in reversed(range(len(self._events))) if self._events[at].raw is frame.raw)


def _parsed(events: Sequence[SseEvent]) -> Iterator[JsonObject]:
    return (data for event in events if event.data and (data := loads_object(event.data, exact=True)))
