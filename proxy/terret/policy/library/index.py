"""BM25 over the skills' names and descriptions. Only a library that has skills imports this, and with it numpy."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import chain, count
from math import log

import numpy as np
from numpy.typing import NDArray

from terret.policy.library.profile import Profile

K1, B = 1.5, 0.75
BACKGROUND = 50
"""Unrelated skills that the statistics pretend to have seen, so that a library of one or two scores like any other."""
TYPICAL_LENGTH = 20

Mask = NDArray[np.bool_]


class Index:
    """A term's weight is its BM25 score over the highest IDF, so a word that one skill alone has is worth about 1."""

    def __init__(self, profiles: Sequence[Profile]) -> None:
        self._size = size = len(profiles)
        numbering: dict[str, int] = defaultdict(count().__next__)
        terms = np.fromiter(map(numbering.__getitem__, chain.from_iterable(p.counts for p in profiles)), np.intp)
        counts = np.fromiter(chain.from_iterable(p.counts.values() for p in profiles), np.float64)
        skills = np.repeat(np.arange(size), [len(p.counts) for p in profiles])

        lengths = np.bincount(skills, counts, size)
        average = (lengths.sum() + BACKGROUND * TYPICAL_LENGTH) / (size + BACKGROUND)
        spread = np.bincount(terms)
        idf = np.log((size + BACKGROUND + 1) / (spread + 0.5)) / log((size + BACKGROUND + 1) / 1.5)
        weights = idf[terms] * counts * (K1 + 1) / (counts + K1 * (1 - B + B * lengths[skills] / average))

        order = np.argsort(terms, kind="stable")
        ends = [0, *np.cumsum(spread).tolist()]
        self._skills, self._weights = skills[order], weights[order]
        self._postings = {term: slice(ends[number], ends[number + 1]) for term, number in numbering.items()}

    def without(self, excluded: Sequence[int]) -> Mask:
        mask = np.ones(self._size, np.bool_)
        mask[list(excluded)] = False
        return mask

    def best(self, terms: Collection[str], among: Mask, most: int) -> list[tuple[int, float]]:
        """The skills that score highest, with their scores. Of two that tie, the earlier comes first."""
        spans = [self._postings[term] for term in sorted(terms) if term in self._postings]
        if not spans:
            return []
        skills = np.concatenate([self._skills[span] for span in spans])
        scores = np.bincount(skills, np.concatenate([self._weights[span] for span in spans]), self._size) * among
        found = np.flatnonzero(scores)
        if len(found) > most:
            found = found[scores[found] >= np.partition(scores[found], -most)[-most]]
        found = found[np.argsort(-scores[found], kind="stable")[:most]]
        return list(zip(found.tolist(), scores[found].tolist(), strict=True))
