"""Keeping the number of a metric's series bounded, and starting those that are known at zero."""

from collections.abc import Iterable, Sequence
from typing import Generic, TypeVar

from prometheus_client import Counter, Histogram

_MOST_VALUES = 100
_MOST_STARTED = 5000

M = TypeVar("M", Counter, Histogram)


class Labelled(Generic[M]):
    """A metric whose labels keep at most 100 values each, `other` among them, since clients choose some."""

    def __init__(self, metric: M, labels: Sequence[str], clients: set[str]) -> None:
        """All metrics share their `clients`, so that a client has its own name in every one or in none."""
        self._metric: M = metric
        self._clients = clients
        self._values = [clients if label == "client" else set() for label in labels]
        self._series: dict[tuple[str, ...], M] = {}

    def __call__(self, *labels: str) -> M:
        if (series := self._series.get(labels)) is None:
            labels = tuple(map(_bounded, labels, self._values))
            series = self._series[labels] = self._metric.labels(*labels)
        return series

    def has(self, *labels: str) -> bool:
        return labels in self._series

    def start(self, known: Iterable[tuple[str, ...]]) -> None:
        """Export these series at zero: `increase()` cannot see a first hit that creates its series.

        The operator chose these names, so they leave the room for others as it is.
        """
        for labels in known:
            if len(self._series) >= _MOST_STARTED:
                return
            pairs = zip(labels, self._values, strict=True)
            names = tuple(_bounded(name, seen if seen is self._clients else set()) for name, seen in pairs)
            self._series[labels] = self._metric.labels(*names)


def _bounded(value: str, seen: set[str]) -> str:
    value = value[:100].encode(errors="replace").decode()
    if len(seen) < _MOST_VALUES - 1:
        seen.add(value)
    return value if value in seen else "other"
