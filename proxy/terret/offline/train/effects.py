"""The critic: what a departure from the rules gains, state by state.

The gain is modelled as a sum of a few effects, each of which applies where one or two conditions hold. Which ones is
unknown, so each effect is a posterior over all the candidates (the "sum of single effects" of Wang, Sarkar,
Carbonetto and Stephens, 2020). Strong evidence comes through whole, and thin evidence shrinks to nothing.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from terret.control.learned import Condition
from terret.offline.train.conditions import Bools, Floats, distinct, plausibility

_EFFECTS = 10
_SWEEPS = 12
_SIZE = 0.3
"""The size that an effect is expected to have, in standard deviations of the noise."""
_SHARES = (0.1, 0.6, 0.3)
"""The prior's shares for an effect that applies everywhere, under one condition, and under two."""


def fit_gains(conditions: Sequence[Condition], holds: Bools, surprise: Floats, outcome: Floats, doubt: float) -> Floats:
    """The posterior mean gain for each row, where `outcome` is `surprise` times the gain, plus noise of variance 1.

    `doubt` is the prior odds that a departure matters nowhere. Unless the data bring them down to 2, every gain is 0.
    """
    states, state = distinct(holds)
    tests = np.hstack([np.ones((len(states), 1)), states, ~states]).astype(np.float32)
    weight, score = np.bincount(state, surprise**2), np.bincount(state, surprise * outcome)
    prior = _prior(conditions, _pair_sums(tests, np.bincount(state, surprise != 0)))
    candidates = np.nonzero(prior)
    variance = 1 / (_pair_sums(tests, weight)[candidates] + _SIZE**-2)
    log_prior = np.log(prior[candidates]) + np.log(variance / _SIZE**2) / 2

    def single_effect(unexplained: NDArray[np.number]) -> tuple[Floats, float]:
        """Its posterior mean in each state, and the log of its Bayes factor against no effect."""
        evidence = _pair_sums(tests, unexplained)[candidates]
        log_odds = log_prior + evidence**2 * variance / 2
        log_factor = float(np.logaddexp.reduce(log_odds))
        sizes = np.zeros(prior.shape, dtype=np.float32)
        sizes[candidates] = np.exp(np.maximum(log_odds - log_factor, -40)) * evidence * variance
        return ((tests @ sizes) * tests).sum(axis=1), log_factor

    doubt *= np.exp(-single_effect(score)[1])
    if doubt > 2:
        return np.zeros(len(state))
    effects = np.zeros((_EFFECTS, len(states)))
    for _ in range(_SWEEPS):
        before = effects.sum(axis=0)
        for effect in effects:
            effect[:] = single_effect(score - weight * (effects.sum(axis=0) - effect))[0]
        if np.abs(effects.sum(axis=0) - before).max() < 0.01:
            break
    return np.asarray(effects.sum(axis=0)[state] / (1 + doubt))


def _pair_sums(tests: NDArray[np.float32], values: NDArray[np.number]) -> Floats:
    """For each pair of tests, the sum of the values of the states where both hold."""
    return np.asarray((tests.T * values.astype(np.float32)) @ tests, dtype=float)


def _prior(conditions: Sequence[Condition], support: Floats) -> Floats:
    """Over pairs of tests. The first test always holds, so its row has the effects with one condition or none."""
    plain = [plausibility(condition) for condition in conditions]
    negated = [p * (0.1 if ":" in c.feature else 0.5) for c, p in zip(conditions, plain, strict=True)]
    alone = np.diag(support)
    weights = np.array([0, *plain, *negated]) * (alone > 0) * (alone < alone[0])
    pairs = np.triu(np.outer(weights, weights), 1) * (support > 0) * (support < np.minimum.outer(alone, alone))
    prior = _SHARES[2] * pairs / (pairs.sum() or 1)
    prior[0] = _SHARES[1] * weights / (weights.sum() or 1)
    prior[0, 0] = _SHARES[0]
    return np.asarray(prior)
