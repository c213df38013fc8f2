"""The critic: what a departure from the rules gains, state by state.

The gain is modelled as a sum of a few effects. An effect has one size wherever up to two conditions hold, or a size
for each tool wherever up to one holds. Which effects there are is unknown, so each is a posterior over all the
candidates (the "sum of single effects" of Wang, Sarkar, Carbonetto and Stephens, 2020). An effect with strong evidence
keeps its size, and one with little shrinks towards zero.

On a long task that evidence is thin, so the critic goes from coarse to fine. It first asks whether departing
everywhere pays. If so, that is where it starts from, and it takes evidence to make an exception.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from terret.control.learned import Condition
from terret.offline.train.conditions import Bools, Floats, Ints, distinct, names_draft, prior_weight

_EFFECTS = 6
_SWEEPS = 12
_SIZE = 0.3
"""The size that an effect is expected to have, in standard deviations of the noise."""
_SIZE_IN_ALL = 0.8
"""And the most that it is expected to add up to over an episode."""
_LONG = 6
"""The decisions that make an episode long."""
_COARSE_Z_IF_LONG, _COARSE_Z = 1.5, 3.0
"""The first is low, since a long task seldom gives more, and departing in error mostly costs calls and not reward."""
_SHARES = (0.07, 0.42, 0.21)
"""The prior's shares for an effect of one size that applies everywhere, under one condition, and under two."""
_SHARES_BY_TOOL = (0.15, 0.15)
"""And for one with a size for each tool that applies everywhere, and under one condition."""


@dataclass(frozen=True)
class Evidence:
    """A Gaussian likelihood for the gains. Single decisions bear on their own state, and whole policies on many."""

    weight: Floats
    score: Floats
    design: Floats
    """Contrasts by states."""
    outcome: Floats
    visits: Floats
    """How often an episode is in each state."""

    def by_state(self, state: Ints) -> "Evidence":
        """From one entry for each row."""
        weight, score, visits, *design = (
            np.bincount(state, each).astype(float) for each in (self.weight, self.score, self.visits, *self.design)
        )
        return Evidence(weight, score, np.reshape(design, (len(design), len(weight))), self.outcome, visits)

    def between_tools(self) -> "Evidence":
        """Without what whole policies say of the sum of all gains, which no one effect could be asked to explain."""
        level = self.design.sum(axis=1)
        apart = np.eye(len(level)) - np.outer(level, level) / (level @ level or 1)
        return replace(self, design=apart @ self.design, outcome=apart @ self.outcome)

    def unexplained(self, gains: Floats) -> Floats:
        """The gradient of the log likelihood at these gains."""
        return np.asarray(self.score - self.weight * gains + (self.outcome - self.design @ gains) @ self.design)


def fit_gains(conditions: Sequence[Condition], holds: Bools, rows: Evidence, least_bayes_factor: float) -> Floats:
    """Each row's posterior mean gain, in standard deviations of the noise.

    The coarse gain stands unless the data are `least_bayes_factor` times likelier with a further effect than with none.
    """
    states, state = distinct(holds)
    overall, is_long = rows.by_state(state), rows.visits.sum() >= _LONG
    everywhere, evidence = _coarse_gain(overall, _COARSE_Z_IF_LONG if is_long else _COARSE_Z), overall.between_tools()
    coarse, candidates = np.full(len(states), everywhere * is_long), _EffectCandidates(conditions, states, evidence)
    if candidates.effect(evidence.unexplained(coarse))[1] < np.log(least_bayes_factor):
        return np.full(len(state), everywhere)
    effects = np.zeros((_EFFECTS, len(states)))
    for _ in range(_SWEEPS):
        before = effects.sum(axis=0)
        for effect in effects:
            effect[:] = candidates.effect(evidence.unexplained(coarse + effects.sum(axis=0) - effect))[0]
        if np.abs(effects.sum(axis=0) - before).max() < _size(evidence.visits.sum()) / 30:
            break
    return np.asarray((coarse + effects.sum(axis=0))[state])


def _coarse_gain(evidence: Evidence, least_z: float) -> float:
    """One gain for every state, if it is so many standard errors above zero. Otherwise 0."""
    precision = evidence.weight.sum() + (evidence.design.sum(axis=1) ** 2).sum()
    score = evidence.unexplained(np.zeros(len(evidence.weight))).sum()
    return float(score / precision) if score > least_z * precision**0.5 else 0.0


class _EffectCandidates:
    """Every form that one effect may take. A *test* is a condition or its opposite, and the first always holds."""

    def __init__(self, conditions: Sequence[Condition], states: Bools, evidence: Evidence) -> None:
        self._tests = tests = np.hstack([np.ones((len(states), 1)), states, ~states]).astype(np.float32)
        is_tool = np.array([names_draft(condition) for condition in conditions], dtype=bool)
        # The tools of parallel calls share their state, or its evidence would count once for each.
        named = states[:, is_tool]
        self._tools = tools = (named / np.maximum(named.sum(axis=1, keepdims=True), 1)).astype(np.float32)

        prior = _prior(conditions, self._sums(tests, evidence.weight > 0))
        self._pairs = np.nonzero(prior)
        weight = self._sums(tests, evidence.weight) + sum(self._sums(tests, each) ** 2 for each in evidence.design)
        size = _size(self._sums(tests, evidence.visits)[self._pairs])
        self._variance = 1 / (weight[self._pairs] + size**-2)
        self._log_prior = np.log(prior[self._pairs]) + np.log(self._variance / size**2) / 2

        under = prior[0] * np.concatenate([[False], ~is_tool, ~is_tool])
        under *= _SHARES_BY_TOOL[1] / (under.sum() or 1)
        under[0] = _SHARES_BY_TOOL[0]
        # A whole policy acts on several tools at once, so under each test their sizes have a joint posterior.
        sizes = _size(self._sums(tools, evidence.visits)).T
        precision = (self._sums(tools, evidence.weight).T + sizes**-2)[:, :, None] * np.eye(tools.shape[1])
        for each in evidence.design:
            slopes = self._sums(tools, each).T
            precision += slopes[:, :, None] * slopes[:, None, :]
        self._tool_covariance = np.linalg.inv(precision)
        occam = -np.linalg.slogdet(precision)[1] / 2 - np.log(sizes).sum(axis=1)
        self._tool_log_prior = np.log(np.maximum(under, 1e-300)) + occam

    def effect(self, unexplained: Floats) -> tuple[Floats, float]:
        """Its posterior mean in each state, and the log of its Bayes factor against no effect."""
        evidence = self._sums(self._tests, unexplained)[self._pairs]
        tool_evidence = self._sums(self._tools, unexplained)
        sizes, tool_sizes = evidence * self._variance, np.einsum("tij,jt->it", self._tool_covariance, tool_evidence)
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


def _size(visits: Floats) -> Floats:
    """The prior's standard deviation for an effect that applies so many times in an episode."""
    return _SIZE_IN_ALL / np.maximum(visits, _SIZE_IN_ALL / _SIZE)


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
