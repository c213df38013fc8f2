"""The turns and pins that wait to be written. The server adds without ever waiting, and the writer's thread takes.

A request repeats its whole conversation, screenshots and all. While the queue is short it simply holds requests. Once
it is half full, it holds each large message once, and a turn counts against the main limit only for what is new in it.
"""

from collections import deque
from collections.abc import Callable
from itertools import islice
from threading import Lock
from typing import Generic, NamedTuple, TypeVar

from msgspec import Raw, Struct
from msgspec.structs import replace

from terret.core.messages import Message
from terret.core.record import Episode, Pin, TurnRecord
from terret.store.episodes import StoredTurn
from terret.store.turn_conversion import stored

T = TypeVar("T")
_BYTES_PER_TURN, _LARGE_MESSAGE, _SAMPLES = 2_000, 8_000, 256


class NewPin(NamedTuple):
    key: str
    episode: Episode
    pin: Pin
    snapshot: Callable[[], bytes]


class FoundPin(NamedTuple):
    key: str
    episode: Episode
    pin: Pin


class Backlog(Generic[T]):
    """A queue bounded by count and by bytes. An item keeps its room until it has been written."""

    def __init__(self, most: int, most_bytes: int) -> None:
        self._most, self._most_bytes = most, most_bytes
        self._items: deque[tuple[T, int]] = deque()
        self._lock = Lock()
        self.size = 0
        self.taken = 0
        """How many items have been removed so far."""

    def __len__(self) -> int:
        return len(self._items)

    def offer(self, item: T, size: int) -> bool:
        with self._lock:
            if self._items and (len(self._items) >= self._most or self.size + size > self._most_bytes):
                return False
            self._items.append((item, size))
            self.size += size
            return True

    def first(self, count: int) -> list[T]:
        with self._lock:
            return [item for item, _ in islice(self._items, count)]

    def remove(self, count: int) -> list[T]:
        with self._lock:
            removed = [self._items.popleft() for _ in range(min(count, len(self._items)))]
            self.size -= sum(size for _, size in removed)
            self.taken += len(removed)
            return [item for item, _ in removed]


class _Held(Struct):
    """A large message, which any number of waiting turns may have."""

    key: tuple[int, bytes, str]
    part: Raw
    message: Message
    users: int = 0


class _Waiting(NamedTuple):
    turn: TurnRecord | tuple[Episode, StoredTurn]
    length: int
    """The size of the whole request."""
    held: list[_Held]


class TurnQueue:
    def __init__(self, most: int, most_bytes: int, most_held_bytes: int) -> None:
        self.backlog: Backlog[_Waiting] = Backlog(most, most_bytes)
        self._roomy, self._most_held = most_bytes // 2, most_held_bytes
        self._held: dict[tuple[int, bytes, str], _Held] = {}
        self._held_bytes = 0
        self._lock = Lock()

    def offer(self, record: TurnRecord) -> bool:
        length = len(record.document.body) + _BYTES_PER_TURN
        if length < _LARGE_MESSAGE or self.backlog.size + length <= self._roomy:
            return self.backlog.offer(_Waiting(record, length, []), length)
        with self._lock:
            waiting, size = self._shared(record, length)
            fits = self._held_bytes <= self._most_held or not self.backlog
            if not (taken := fits and self.backlog.offer(waiting, size)):
                self._release(waiting)
            return taken

    def first(self, count: int, most_bytes: float) -> list[tuple[Episode, StoredTurn]]:
        """The oldest turns within these limits: at least one, unless the queue is empty."""
        batch: list[tuple[Episode, StoredTurn]] = []
        for turn, length, _ in self.backlog.first(count):
            if (most_bytes := most_bytes - length) < 0 and batch:
                break
            batch.append((turn.episode, stored(turn)) if isinstance(turn, TurnRecord) else turn)
        return batch

    def remove(self, count: int) -> None:
        with self._lock:
            for waiting in self.backlog.remove(count):
                self._release(waiting)

    def _shared(self, record: TurnRecord, length: int) -> tuple[_Waiting, int]:
        """The turn with its large messages shared, and the size that it counts for in the queue."""
        turn = stored(record)
        fields = {name: raw.copy() for name, raw in turn.fields.items()}
        parts, history, held = list(turn.parts), list(turn.history), []
        seen = next((at for at in reversed(range(len(history))) if history[at].role == "assistant"), 0)
        size = _BYTES_PER_TURN + sum(map(len, fields.values())) + sum(map(len, parts))
        for at, part in enumerate(parts[: len(history)]):
            if len(part) >= _LARGE_MESSAGE and (one := self._hold(part, history[at], turn.dialect)):
                parts[at], history[at] = one.part, one.message
                held.append(one)
                size -= len(part) if at < seen else 0
        turn = replace(turn, fields=fields, parts=parts, history=history)
        return _Waiting((record.episode, turn), length, held), size

    def _hold(self, part: Raw, message: Message, dialect: str) -> _Held | None:
        key = len(part), bytes(memoryview(part)[:: len(part) // _SAMPLES]), dialect  # far quicker than a hash
        if (held := self._held.get(key)) is None:
            held = self._held[key] = _Held(key, part, message)
            self._held_bytes += len(part)
        elif held.part is not part and held.part != part:
            return None
        held.users += 1
        return held

    def _release(self, waiting: _Waiting) -> None:
        for held in waiting.held:
            held.users -= 1
            if not held.users:
                self._held_bytes -= len(self._held.pop(held.key).part)
