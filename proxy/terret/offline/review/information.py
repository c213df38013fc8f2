"""Mutual information between actions and outcomes, and how much of it chance would give."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import permutations
from math import log2
from random import Random

from msgspec import Struct

SHUFFLES = 999
_MOST_ENUMERATED = 6
_ROUNDING = 1e-9


class Information(Struct, frozen=True):
    bits: float = 0.0
    chance: float = 0.0
    """The mean of `bits` when the outcomes are shuffled. Rich outcomes make it large."""
    p_value: float = 1.0


def information(actions: Sequence[Hashable], outcomes: Sequence[Hashable]) -> Information:
    pairs = sorted(zip(_numbered(actions), _numbered(outcomes), strict=True))
    if len(set(actions)) < 2 or len(set(outcomes)) < 2:
        return Information()
    return _tested(*zip(*pairs, strict=True))


@lru_cache(maxsize=4096)  # few runs make few different tables
def _tested(actions: tuple[int, ...], outcomes: tuple[int, ...]) -> Information:
    apart = _entropy(actions) + _entropy(outcomes)
    bits = max(0.0, apart - _entropy(zip(actions, outcomes, strict=True)))
    shuffled = [apart - _entropy(zip(actions, order, strict=True)) for order in _orders(outcomes)]
    as_high = sum(other >= bits - _ROUNDING for other in shuffled)
    return Information(round(bits, 9), round(sum(shuffled) / len(shuffled), 9), as_high / len(shuffled))


def _orders(outcomes: tuple[int, ...]) -> Iterator[Sequence[int]]:
    """Every order, or the real one and a sample of the rest."""
    if len(outcomes) <= _MOST_ENUMERATED:
        yield from set(permutations(outcomes))
        return
    random = Random(0)
    yield outcomes
    yield from (random.sample(outcomes, len(outcomes)) for _ in range(SHUFFLES))


def _entropy(values: Iterable[Hashable]) -> float:
    counts = Counter(values).values()
    total = sum(counts)
    return log2(total) - sum(count * log2(count) for count in counts) / total


def _numbered(values: Sequence[Hashable]) -> list[int]:
    numbers = {value: number for number, (value, _) in enumerate(Counter(values).most_common())}
    return [numbers[value] for value in values]
