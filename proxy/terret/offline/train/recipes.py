"""Ways to turn experience into a controller. They share the network, and differ in how they weigh actions."""

import numpy as np

from terret.control.learned import ControllerFile, Departure
from terret.core.decisions import ACTIONS
from terret.offline.train.awr import Schedule, TrainingSet, fit, weights_of
from terret.offline.train.conditions import Floats, distinct
from terret.offline.train.credit import targets
from terret.offline.train.critic import fit_gains
from terret.offline.train.experience import Experience

# Both in standard deviations of the reward.
_LEAST_GAIN = 0.02
_TEMPERATURE = 0.05

# The Bayes factors that it takes to depart at all. A second CHECK, or one second look for the other, seldom matters.
_BAYES_FACTOR_FOR_CHECK = 5.0
_BAYES_FACTOR_FOR_OTHERS = 20.0

_PUBLISHED_TEMPERATURE = 0.2
_PUBLISHED_SCHEDULE = Schedule(rate=1e-3, seeds=1)
_SCHEDULE = Schedule(rate=5e-3, seeds=3)


def learned(experience: Experience, *, price: float = 0, seed: int = 0, credit_segments: bool = True) -> ControllerFile:
    """Terret's recipe. `price` is the reward that one extra token costs.

    The critic gives an advantage to both actions of a row, so each is weighed once, however rarely it was logged.
    On average that equals inverse propensity weighting, without the noise of which action was drawn.
    """
    advantages = _advantages(experience, targets(experience, credit_segments=credit_segments), price)
    departures = [kind for kind, rows in experience.kinds.items() if (advantages[rows] > 0).any()]
    weights = np.column_stack([np.ones(len(advantages)), weights_of(advantages, _TEMPERATURE)])
    return _regress(experience, weights / weights.mean(axis=1, keepdims=True), departures, _SCHEDULE, seed)


def published(experience: Experience, *, seed: int = 0, corrected: bool = False) -> ControllerFile:
    """The paper's recipe: weights by the advantage within the task and, if `corrected`, by inverse propensity."""
    task, reward = experience.task, experience.reward
    advantages = reward - (np.bincount(task, reward) / np.bincount(task))[task]
    weights = weights_of(advantages, _PUBLISHED_TEMPERATURE)[experience.run]
    if corrected:
        weights /= np.maximum([decision.probability for decision in experience.decisions], 0.05)
    return _imitate(experience, weights, seed)


def cloned(experience: Experience, *, seed: int = 0) -> ControllerFile:
    return _imitate(experience, np.ones(len(experience.run)), seed)


def _advantages(experience: Experience, target: Floats, price: float) -> Floats:
    """The advantage of departing, less its price and a small margin, so that a tie goes to the rules."""
    spread, advantages = float(target.std()) or 1.0, np.zeros(len(target))
    for kind, rows in experience.kinds.items():
        holds, least_bayes_factor = (
            experience.holds[rows],
            _BAYES_FACTOR_FOR_CHECK if kind == "check" else _BAYES_FACTOR_FOR_OTHERS,
        )
        gains = fit_gains(
            experience.conditions, holds, experience.centred_departure[rows], target[rows] / spread, least_bayes_factor
        )
        state = distinct(holds)[1]
        tokens = (np.bincount(state, experience.tokens[rows]) / np.bincount(state))[state]
        advantages[rows] = gains - price * tokens / experience.unit / spread - _LEAST_GAIN
    return advantages


def _imitate(experience: Experience, weights: Floats, seed: int) -> ControllerFile:
    logged = np.column_stack([~experience.departed, experience.departed])
    return _regress(experience, logged * weights[:, None], list(experience.kinds), _PUBLISHED_SCHEDULE, seed)


def _regress(
    experience: Experience, weights: Floats, departures: list[Departure], schedule: Schedule, seed: int
) -> ControllerFile:
    """`weights` has a column for the rules' action and one for the other."""
    rows = np.zeros(len(weights), dtype=bool)
    for kind in departures:
        rows |= experience.kinds[kind]
    usual, other = (np.eye(len(ACTIONS))[actions[rows]] for actions in (experience.usual, experience.other))
    holds = experience.holds[rows]
    varies = np.flatnonzero(holds.any(axis=0) & ~holds.all(axis=0))
    data = TrainingSet(holds[:, varies], usual + other > 0, usual * weights[rows, :1] + other * weights[rows, 1:])
    hidden_weights, hidden_bias, output_weights, output_bias = (
        parameter.astype(float).round(5).tolist() for parameter in fit(data, schedule, seed)
    )
    return ControllerFile(
        departures=departures,
        inputs=[experience.conditions[at] for at in varies],
        hidden_weights=hidden_weights,
        hidden_bias=hidden_bias,
        output_weights=output_weights,
        output_bias=output_bias,
    )
