"""What waits to be written. The server adds to it without ever waiting, and the writer's thread takes from it."""

from collections import deque
from collections.abc import Callable
from itertools import islice
from threading import Lock
from typing import Generic, NamedTuple, TypeVar

from terret.core.record import Episode, Pin

T = TypeVar("T")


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
        """How many have left it."""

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
