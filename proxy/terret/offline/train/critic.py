"""The critic: what a departure from the rules gains, state by state.

The gain is modelled as a sum of a few effects. An effect has one size wherever up to two conditions hold, or a size
for each tool wherever up to one holds. Which effects there are is unknown, so each is a posterior over all the
candidates (the "sum of single effects" of Wang, Sarkar, Carbonetto and Stephens, 2020). An effect with strong evidence
keeps its size, and one with little shrinks towards zero.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from terret.control.learned import Condition
from terret.offline.train.conditions import Bools, Floats, distinct, names_draft, prior_weight

_EFFECTS = 6
_SWEEPS = 12
_SIZE = 0.3
"""The size that an effect is expected to have, in standard deviations of the noise."""
_SHARES = (0.07, 0.42, 0.21)
"""The prior's shares for an effect of one size that applies everywhere, under one condition, and under two."""
_SHARES_BY_TOOL = (0.15, 0.15)
"""And for one with a size for each tool that applies everywhere, and under one condition."""


def fit_gains(
    conditions: Sequence[Condition], holds: Bools, centred_departure: Floats, outcome: Floats, least_bayes_factor: float
) -> Floats:
    """Each row's posterior mean gain, where `outcome` is `centred_departure` times the gain, plus unit noise.

    Every gain is 0 unless the data are `least_bayes_factor` times likelier with an effect than with none.
    """
    states, state = distinct(holds)
    weight, score = (
        np.bincount(state, each).astype(float) for each in (centred_departure**2, centred_departure * outcome)
    )
    candidates = _EffectCandidates(conditions, states, weight)
    if candidates.effect(score)[1] < np.log(least_bayes_factor):
        return np.zeros(len(state))
    effects = np.zeros((_EFFECTS, len(states)))
    for _ in range(_SWEEPS):
        before = effects.sum(axis=0)
        for effect in effects:
            effect[:] = candidates.effect(score - weight * (effects.sum(axis=0) - effect))[0]
        if np.abs(effects.sum(axis=0) - before).max() < 0.01:
            break
    return np.asarray(effects.sum(axis=0)[state])


class _EffectCandidates:
    """Every form that one effect may take. A *test* is a condition or its opposite, and the first always holds."""

    def __init__(self, conditions: Sequence[Condition], states: Bools, weight: Floats) -> None:
        self._tests = np.hstack([np.ones((len(states), 1)), states, ~states]).astype(np.float32)
        is_tool = np.array([names_draft(condition) for condition in conditions], dtype=bool)
        # The tools of parallel calls share their state, or its evidence would count once for each.
        tools = states[:, is_tool]
        self._tools = (tools / np.maximum(tools.sum(axis=1, keepdims=True), 1)).astype(np.float32)

        prior = _prior(conditions, self._sums(self._tests, weight > 0))
        self._pairs = np.nonzero(prior)
        self._variance, occam = _posterior(self._sums(self._tests, weight)[self._pairs])
        self._log_prior = np.log(prior[self._pairs]) + occam

        under = prior[0] * np.concatenate([[False], ~is_tool, ~is_tool])
        under *= _SHARES_BY_TOOL[1] / (under.sum() or 1)
        under[0] = _SHARES_BY_TOOL[0]
        self._tool_variance, occam = _posterior(self._sums(self._tools, weight))
        self._tool_log_prior = np.log(np.maximum(under, 1e-300)) + occam.sum(axis=0)

    def effect(self, unexplained: Floats) -> tuple[Floats, float]:
        """Its posterior mean in each state, and the log of its Bayes factor against no effect."""
        evidence = self._sums(self._tests, unexplained)[self._pairs]
        tool_evidence = self._sums(self._tools, unexplained)
        sizes, tool_sizes = evidence * self._variance, tool_evidence * self._tool_variance
        log_odds = self._log_prior + evidence * sizes / 2
        tool_log_odds = self._tool_log_prior + (tool_evidence * tool_sizes).sum(axis=0) / 2
        log_factor = float(np.logaddexp.reduce(np.concatenate([log_odds, tool_log_odds])))

        by_pair = np.zeros((self._tests.shape[1],) * 2, dtype=np.float32)
        by_pair[self._pairs] = sizes * _chances(log_odds - log_factor)
        by_tool = (tool_sizes * _chances(tool_log_odds - log_factor)).astype(np.float32)
        return ((self._tests @ by_pair + self._tools @ by_tool) * self._tests).sum(axis=1), log_factor

    def _sums(self, columns: NDArray[np.float32], values: Floats | Bools) -> Floats:
        """For each column and each test, the sum of the values of the states where both hold."""
        return np.asarray((columns.T * values.astype(np.float32)) @ self._tests, dtype=float)


def _posterior(weight: Floats) -> tuple[Floats, Floats]:
    """An effect's posterior variance given this much data, and its log Bayes factor if its estimate is zero."""
    variance = 1 / (weight + _SIZE**-2)
    return variance, np.log(variance / _SIZE**2) / 2


def _chances(logs: Floats) -> Floats:
    # Subnormal floats would slow the products that follow.
    return np.exp(np.maximum(logs, -40))


def _prior(conditions: Sequence[Condition], support: Floats) -> Floats:
    """Over pairs of tests. The first test always holds, so its row has the effects with one condition or none."""
    plain = [prior_weight(condition) for condition in conditions]
    negated = [p * (0.1 if ":" in c.feature else 0.5) for c, p in zip(conditions, plain, strict=True)]
    alone = np.diag(support)
    weights = np.array([0, *plain, *negated]) * (alone > 0) * (alone < alone[0])
    pairs = np.triu(np.outer(weights, weights), 1) * (support > 0) * (support < np.minimum.outer(alone, alone))
    prior = _SHARES[2] * pairs / (pairs.sum() or 1)
    prior[0] = _SHARES[1] * weights / (weights.sum() or 1)
    prior[0, 0] = _SHARES[0]
    return np.asarray(prior)
