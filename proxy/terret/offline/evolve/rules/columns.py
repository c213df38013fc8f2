"""One tool's sites as a table: a column for each term, and conditions that are true, false or unknown in each row."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from terret.offline.evolve.rules.terms import Term, is_number, terms_at
from terret.offline.trajectories import Site

Mask = NDArray[np.bool_]

FEWEST_ROWS = 3
_MOST_COLUMNS = 250


def mask(truths: Iterable[object]) -> Mask:
    return np.fromiter(map(bool, truths), dtype=np.bool_)


@dataclass(frozen=True, eq=False)
class Column:
    term: Term
    kind: type
    """float, str, bool or list."""
    values: Sequence[Any]
    """None where the term has no value, or one of another kind."""
    lacking: Mask
    """Where its result has been seen, and this field is null or not there."""

    @cached_property
    def known(self) -> Mask:
        return mask(value is not None for value in self.values)

    @cached_property
    def numbers(self) -> NDArray[np.float64]:
        return np.array(self.values, dtype=np.float64)

    @cached_property
    def counts(self) -> Counter[Any]:
        """Of its values or, for lists, their entries."""
        present = [value for value in self.values if value is not None]
        return Counter(entry for value in present for entry in value) if self.kind is list else Counter(present)

    @cached_property
    def is_prose(self) -> bool:
        if self.kind is not str:
            return False
        return sum(count for text, count in self.counts.items() if text.count(" ") >= 3) > self.counts.total() / 2

    def at(self, rows: Mask) -> list[Any]:
        return list(compress(self.values, rows))

    def where(self, test: Callable[[Any], object]) -> Mask:
        return mask(value is not None and test(value) for value in self.values)


@dataclass(frozen=True, eq=False)
class Condition:
    family: str
    """Each family gets an equal share of the chance of a false find, so a small one needs less evidence."""
    cel: str
    holds: Mask
    known: Mask
    demand: str = ""
    """What to do so that it holds. Empty if it cannot be required."""
    says: str = ""
    """That it holds, as a clause. Empty if it cannot be the occasion of another."""
    columns: tuple[Column, ...] = ()
    tools: tuple[str, ...] = ()
    """Other tools that it speaks of."""
    hint: str = ""
    """A template that works out the right value."""
    options: tuple[str, ...] = ()
    """All the values that the tool takes, by its own word."""
    witness: Mask | None = None
    """Where it is truly met, if it also holds where it does not apply."""
    choices: float = 1
    """How many others it stands for, if outcomes had a part in making it."""

    @cached_property
    def fails(self) -> Mask:
        return self.known & ~self.holds


def columns_of(sites: Sequence[Site]) -> list[Column]:
    rows = [terms_at(site) for site in sites]
    common = Counter(term for row in rows for term, value in row.items() if value is not None)
    wanted = {term for term, count in common.most_common(_MOST_COLUMNS) if count >= FEWEST_ROWS}
    records, columns = [{term.record for term in row} for row in rows], []
    for term in sorted(
        filter(wanted.__contains__, common), key=lambda term: "[args" not in term.cel and term.origin == "fact"
    ):
        values = [row.get(term) for row in rows]
        kind = Counter(_kind(value) for value in values if value is not None).most_common(1)[0][0]
        if kind in (float, str, bool, list):
            is_field = term.fact and re.fullmatch(r"(\.\w+)+", term.cel.removeprefix(term.record))
            lacking = mask(
                is_field and v is None and term.record in seen for v, seen in zip(values, records, strict=True)
            )
            columns.append(Column(term, kind, [value if _kind(value) is kind else None for value in values], lacking))
    return columns


def _kind(value: Any) -> type:
    return float if is_number(value) else object if isinstance(value, float) else type(value)
