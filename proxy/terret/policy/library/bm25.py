"""BM25 over the skills' names and descriptions. Only a library that has skills imports this, and with it numpy.

A library's plain BM25 needs a corpus. Here two skills must score like thousands, so that one threshold serves both,
and the work of a query must be bounded.
"""

from bisect import bisect
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import accumulate, chain, count
from math import log

import numpy as np
from numpy.typing import NDArray

from terret.policy.library.profile import Profile

K1, B = 1.5, 0.75
BACKGROUND = 50
"""Unrelated skills that the statistics pretend to have seen, so that a library of one or two scores like any other."""
TYPICAL_LENGTH = 24
COMMON_SHARE = 0.4
MOST_POSTINGS = 20_000
_FEW_POSTINGS = 200
"""Up to this many are added up sooner without numpy, whose every call has a fixed cost."""
FAINT = 0.25
"""A skill that scores under this share of the best is no candidate."""

Mask = NDArray[np.bool_]


class Index:
    """A term's weight is its BM25 score over the highest IDF, so a word that one skill alone has is worth about 1."""

    def __init__(self, profiles: Sequence[Profile], common: Collection[str]) -> None:
        self._size = size = len(profiles)
        numbering: dict[str, int] = defaultdict(count().__next__)
        terms = np.fromiter(map(numbering.__getitem__, chain.from_iterable(p.counts for p in profiles)), np.intp)
        counts = np.fromiter(chain.from_iterable(p.counts.values() for p in profiles), np.float64)
        skills = np.repeat(np.arange(size), [len(p.counts) for p in profiles])

        lengths = np.bincount(skills, counts, size)
        average = max(float(lengths.mean()), TYPICAL_LENGTH)
        spread = np.bincount(terms)
        idf = np.log((size + BACKGROUND + 1) / (spread + 0.5)) / log((size + BACKGROUND + 1) / 1.5)
        idf[[numbering[term] for term in common if term in numbering]] *= COMMON_SHARE
        weights = idf[terms] * counts * (K1 + 1) / (counts + K1 * (1 - B + B * lengths[skills] / average))

        order = np.argsort(terms, kind="stable")
        ends = [0, *np.cumsum(spread).tolist()]
        self._skills, self._weights = skills[order], weights[order]
        self._postings = {term: (ends[number + 1] - ends[number], ends[number]) for term, number in numbering.items()}

    def mask(self, groups: Iterable[Sequence[int]]) -> Mask:
        """True for the skills in any of the groups."""
        mask = np.zeros(self._size, np.bool_)
        for group in groups:
            mask[group] = True
        return mask

    def best(self, terms: Collection[str], among: Mask, most: int) -> list[tuple[int, float]]:
        """The skills that score highest, with their scores. Of two that tie, the earlier comes first."""
        spans = sorted(filter(None, map(self._postings.get, terms)))
        if not spans:
            return []
        # In a large library the commonest words of a long message would take most of the time, and decide nothing.
        totals = list(accumulate(length for length, _ in spans))
        kept = [slice(start, start + length) for length, start in spans[: max(1, bisect(totals, MOST_POSTINGS))]]
        return (self._best_of_few if totals[-1] <= _FEW_POSTINGS else self._best_of_many)(kept, among, most)

    def _best_of_few(self, kept: list[slice], among: Mask, most: int) -> list[tuple[int, float]]:
        skills, weights, possible = self._skills.data, self._weights.data, among.data
        scores: dict[int, float] = {}
        for span in kept:
            for skill, weight in zip(skills[span], weights[span], strict=True):
                if possible[skill]:
                    scores[skill] = scores.get(skill, 0.0) + weight
        ranked = sorted(scores.items(), key=lambda scored: (-scored[1], scored[0]))
        return [scored for scored in ranked[:most] if scored[1] > FAINT * ranked[0][1]]

    def _best_of_many(self, kept: list[slice], among: Mask, most: int) -> list[tuple[int, float]]:
        skills = np.concatenate([self._skills[span] for span in kept])
        scores = np.bincount(skills, np.concatenate([self._weights[span] for span in kept]), self._size) * among
        found = np.flatnonzero(scores > FAINT * scores.max())
        if len(found) > most:
            found = found[scores[found] >= np.partition(scores[found], -most)[-most]]
        found = found[np.argsort(-scores[found], kind="stable")[:most]]
        return list(zip(found.tolist(), scores[found].tolist(), strict=True))
