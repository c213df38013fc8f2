"""The result of `serve --holdout`: the difference in mean reward with and without Terret, with an interval."""

from collections.abc import Sequence
from statistics import fmean

from msgspec import Struct

from terret.offline.stats import agresti_caffo_interval
from terret.store.store import Score

FEWEST = 5
"""Rewarded episodes on each side, below which no interval is given."""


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
    """Only episodes that were randomly assigned take part."""
    sides = [[score.reward for score in scores if score.held_out is held_out] for held_out in (False, True)]
    if not any(sides):
        return None
    rewards = [[reward for reward in side if reward is not None] for side in sides]
    on, off = (Arm(len(s), len(r), fmean(r) if r else None) for s, r in zip(sides, rewards, strict=True))
    if min(map(len, rewards)) < FEWEST:
        return Trial(on, off)
    lift = agresti_caffo_interval(*rewards)
    reporting = agresti_caffo_interval(*([float(reward is not None) for reward in side] for side in sides))
    return Trial(on, off, lift.value, (lift.low, lift.high), bool(reporting.sign))
