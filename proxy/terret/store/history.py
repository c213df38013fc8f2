"""A turn's history, in memory that it shares with the turns before it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, TypeVar, overload

T = TypeVar("T")

_BLOCK = 64


class SharedHistory(Sequence[T]):
    """An immutable sequence, kept as full blocks and a short tail. A slice of it is a tuple.

    Each turn has the whole conversation so far. As tuples, an episode's histories would take memory by the square of
    its length. One that is made from another shares its blocks, even if the client rewrote the last few entries.
    """

    __slots__ = ("_blocks", "_tail")

    def __init__(self, blocks: tuple[tuple[T, ...], ...] = (), tail: tuple[T, ...] = ()) -> None:
        self._blocks, self._tail = blocks, tail

    def continued(self, kept: int, added: Iterable[T]) -> "SharedHistory[T]":
        """Its first `kept` entries, and then these."""
        if not 0 <= kept <= len(self):
            raise IndexError("the history is shorter than the part to keep")
        whole = kept // _BLOCK
        rest = (*self[whole * _BLOCK : kept], *added)
        full = len(rest) - len(rest) % _BLOCK
        new = tuple(rest[at : at + _BLOCK] for at in range(0, full, _BLOCK))
        return SharedHistory(self._blocks[:whole] + new, rest[full:])

    def __len__(self) -> int:
        return len(self._blocks) * _BLOCK + len(self._tail)

    def __iter__(self) -> Iterator[T]:
        return chain(*self._blocks, self._tail)

    @overload
    def __getitem__(self, at: int) -> T: ...
    @overload
    def __getitem__(self, at: slice) -> tuple[T, ...]: ...
    def __getitem__(self, at: int | slice) -> T | tuple[T, ...]:
        places = range(len(self))[at]
        if isinstance(places, int):
            block, place = divmod(places, _BLOCK)
            return (self._blocks[block] if block < len(self._blocks) else self._tail)[place]
        if places.step != 1:
            return tuple(self)[at]
        first, last = places.start // _BLOCK, places.stop // _BLOCK
        spanned = tuple(chain(*self._blocks[first : last + 1], self._tail if last >= len(self._blocks) else ()))
        return spanned[places.start - first * _BLOCK : places.stop - first * _BLOCK] if places else ()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and len(self) == len(other) == shared_length(self, other)

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __repr__(self) -> str:
        return f"SharedHistory{tuple(self)!r}"


def shared_length(earlier: Sequence[Any], later: Sequence[Any]) -> int:
    """How many entries two histories have in common at their start."""
    if isinstance(earlier, SharedHistory) and isinstance(later, SharedHistory):
        start = shared_length(earlier._blocks, later._blocks) * _BLOCK
        return start + shared_length(earlier[start : start + _BLOCK], later[start : start + _BLOCK])
    if type(earlier) is not type(later):
        earlier, later = tuple(earlier), tuple(later)
    low, high = 0, min(len(earlier), len(later))
    if earlier[:high] == later[:high]:
        return high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if earlier[low:middle] == later[low:middle] else (low, middle)
    return low


def prefixes(entries: Sequence[T], lengths: Iterable[int]) -> Iterator[SharedHistory[T]]:
    """The start of `entries` at each of these rising lengths."""
    history: SharedHistory[T] = SharedHistory()
    for length in lengths:
        yield (history := history.continued(len(history), entries[len(history) : length]))
