"""A cache bounded by the weight of what it holds."""

from collections import OrderedDict
from collections.abc import Hashable
from threading import Lock
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Lru(Generic[K, V]):
    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._weight = 0
        self._items: OrderedDict[K, tuple[V, int]] = OrderedDict()
        self._lock = Lock()  # large requests are read in threads

    def __len__(self) -> int:
        return len(self._items)

    def get(self, key: K) -> V | None:
        with self._lock:
            if (found := self._items.get(key)) is None:
                return None
            self._items.move_to_end(key)
            return found[0]

    def newest_first(self) -> list[tuple[K, V]]:
        with self._lock:
            return [(key, value) for key, (value, _) in reversed(self._items.items())]

    def pop(self, key: K) -> V | None:
        with self._lock:
            value, weight = self._items.pop(key, (None, 0))
            self._weight -= weight
            return value

    def put(self, key: K, value: V, weight: int = 1) -> None:
        with self._lock:
            self._weight -= self._items.pop(key, (None, 0))[1]
            if weight > self._capacity:
                return
            self._items[key] = value, weight
            self._weight += weight
            while self._weight > self._capacity:
                self._weight -= self._items.popitem(last=False)[1][1]
