"""Which episodes failed, where rewards have more grades than pass and fail."""

from collections.abc import Sequence

from terret.offline.trajectories import Case
from terret.store.episodes import SUCCESS

_CLEAR, _ENOUGH = 0.1, 0.1
"""A gap between rewards as a share of the scale, and the share of the episodes that must be above it."""


def least_success(cases: Sequence[Case]) -> float | None:
    """The lowest reward of the best clear group, if that parts the episodes otherwise than the usual bar does.

    Partial credit for a broken rule would else count as a false alarm of the guard that catches it.
    """
    rewards = sorted((case.reward for case in cases if case.reward is not None), reverse=True)
    if not rewards:
        return None
    scale = max(1, rewards[0] - rewards[-1])
    for above in range(max(1, round(_ENOUGH * len(rewards))), len(rewards)):
        lowest, next_lower = rewards[above - 1], rewards[above]
        if round((lowest - next_lower) / scale, 9) >= _CLEAR:
            return None if next_lower < SUCCESS <= lowest else lowest
    middle = rewards[len(rewards) // 2]
    return middle if rewards[0] > 2 and middle > rewards[-1] else None
