"""Two tests that may be run again after every episode."""

import numpy as np

from terret.offline.train.conditions import Bools, Floats, Ints

_STAKES = np.array([0.05, 0.1, 0.2, 0.4, 0.7])
_LEAST_EACH_SIDE = 50
_FALL_Z = 4.5


def e_value(scores: Floats, treated: Bools) -> float:
    """The evidence that treated episodes score more. Scores lie from 0 to 1, and a fair coin chose the treatment.

    It is the wealth of a gambler who bets on the treated side in each episode, averaged over a few stakes. If that side
    is no better the game is at best fair, so by Ville's inequality the wealth ever reaches x with a chance of at most
    1 / x, however often it is looked at. Taking away the mean of the earlier scores only removes noise.
    """
    expected = (0.5 + np.cumsum(scores) - scores) / np.arange(1, len(scores) + 1)
    returns = np.where(treated, 1, -1) * (scores - expected)
    return float(np.exp(np.minimum(np.log1p(np.outer(_STAKES, returns)).sum(axis=1), 700)).mean())


def fall_in(rewards: Floats, task: Ints) -> int | None:
    """Where rewards, in order of time, fell by more than chance explains at any split. None if they did not.

    It goes by ranks, so that one extreme reward is no fall.
    """
    count = len(rewards)
    if count < 2 * _LEAST_EACH_SIDE or not np.ptp(rewards):
        return None
    _, level, ties = np.unique(rewards, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(ties) - ties / 2)[level] - count / 2
    # Runs of one task that follow each other rise and fall together.
    streaks = np.cumsum(np.diff(task, prepend=task[0]) != 0)
    design_effect = max(1.0, float((np.bincount(streaks, ranks) ** 2).sum() / (ranks @ ranks)))
    splits = np.arange(_LEAST_EACH_SIDE, count - _LEAST_EACH_SIDE + 1)
    later = count - splits
    sums, squares = (np.cumsum(each[::-1])[later - 1] for each in (ranks, ranks**2))
    # Where failures are rare, a few of them vary more than the whole series suggests.
    variance = design_effect * np.maximum(ranks.var(), squares / later - (sums / later) ** 2)
    z = -sums / np.sqrt(variance * splits * later / count)
    return int(splits[z.argmax()]) if z.max() > _FALL_Z else None
