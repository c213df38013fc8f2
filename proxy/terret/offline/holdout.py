"""What a holdout trial says: the difference in mean reward, with an interval."""

from collections.abc import Sequence
from math import sqrt
from statistics import NormalDist, fmean, pvariance

from msgspec import Struct

from terret.store.store import Score

FEWEST = 5
"""Rewarded episodes on each side, below which no interval is given."""

_Z = NormalDist().inv_cdf(0.975)


class Arm(Struct, frozen=True):
    episodes: int
    rewarded: int
    mean_reward: float | None


class Trial(Struct, frozen=True):
    harnessed: Arm
    held_out: Arm
    lift: float | None = None
    interval: tuple[float, float] | None = None
    """At 95%."""
    uneven: bool = False
    """One side reports its rewards more often than the other, which can bias the lift."""


def trial_of(scores: Sequence[Score]) -> Trial | None:
    """Only episodes that chance put on one side or the other take part."""
    sides = [[score.reward for score in scores if score.held_out is held_out] for held_out in (False, True)]
    if not any(sides):
        return None
    rewards = [[reward for reward in side if reward is not None] for side in sides]
    on, off = (Arm(len(s), len(r), fmean(r) if r else None) for s, r in zip(sides, rewards, strict=True))
    if min(map(len, rewards)) < FEWEST:
        return Trial(on, off)
    low, high = difference(*([float(reward is not None) for reward in side] for side in sides))
    return Trial(on, off, fmean(rewards[0]) - fmean(rewards[1]), difference(*rewards), not low <= 0 <= high)


def difference(first: Sequence[float], second: Sequence[float]) -> tuple[float, float]:
    """Agresti and Caffo's interval: each side gains one worst and one best reward, so that few runs claim little."""
    both = [*first, *second]
    ends = (0.0, 1.0) if all(0 <= reward <= 1 for reward in both) else (min(both), max(both))
    first, second = [*first, *ends], [*second, *ends]
    centre = fmean(first) - fmean(second)
    margin = _Z * sqrt(pvariance(first) / len(first) + pvariance(second) / len(second))
    return centre - margin, centre + margin
