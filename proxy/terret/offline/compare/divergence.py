"""The divergence between two models' samples at one request, less what sampling noise alone would give."""

from collections import Counter
from collections.abc import Sequence
from math import log
from random import Random
from statistics import fmean

from msgspec import Struct

from terret.offline.stats import kl_divergence

TAU = 0.1
_SMOOTHING = 0.5
_RARE = 8
"""Actions in fewer than one sample in this many share a category. Else each mistyped id would be one of its own."""
_SHUFFLES = 50


class Divergence(Struct, frozen=True):
    """Both terms have their noise taken off, so either may be a little below zero."""

    ceiling_loss: float = 0.0
    """τ KL(q‖p), for the teacher's distribution q and the target's p."""
    mismatch: float = 0.0
    """τ/4 ‖centred ln(p/q)‖²."""
    floor: float = 0.0
    """The mismatch between two halves of the same samples, dealt at random."""


def divergence(target: Sequence[str], teacher: Sequence[str]) -> Divergence:
    counts = Counter([*target, *teacher])
    least = max(2, counts.total() / _RARE)
    pooled = [action if counts[action] >= least else "" for action in (*target, *teacher)]
    if len(set(pooled)) == 1:
        return Divergence()
    loss, mismatch = _terms(pooled, len(target))
    random = Random(0)
    noise = [_terms(random.sample(pooled, len(pooled)), len(target)) for _ in range(_SHUFFLES)]
    lost, floor = (fmean(column) for column in zip(*noise, strict=True))
    return Divergence(loss - lost, mismatch - floor, floor)


def _terms(pooled: Sequence[str], split: int) -> tuple[float, float]:
    categories = sorted(set(pooled))
    p, q = _smoothed(pooled[:split], categories), _smoothed(pooled[split:], categories)
    ratios = [log(own / other) for own, other in zip(p, q, strict=True)]
    centre = fmean(ratios)
    return TAU * kl_divergence(q, p), TAU / 4 * sum((ratio - centre) ** 2 for ratio in ratios)


def _smoothed(actions: Sequence[str], categories: Sequence[str]) -> list[float]:
    total = len(actions) + _SMOOTHING * len(categories)
    return [(actions.count(category) + _SMOOTHING) / total for category in categories]
