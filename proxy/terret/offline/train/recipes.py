"""Ways to turn experience into a controller. They share the network, and differ in how they weigh actions."""

import numpy as np

from terret.control.learned import ControllerFile, Departure
from terret.core.decisions import ACTIONS
from terret.offline.train.awr import Schedule, TrainingSet, fit, weights_of
from terret.offline.train.conditions import Floats, distinct
from terret.offline.train.credit import targets
from terret.offline.train.critic import Evidence, fit_gains
from terret.offline.train.experience import ESCALATE, Experience
from terret.offline.train.whole_policies import contrasts_of

# Both in standard deviations of the reward, for an episode of a few decisions.
_FEW_DECISIONS = 5
_LEAST_GAIN = 0.02
_TEMPERATURE = 0.05

# The Bayes factors that it takes to depart at all. A second CHECK, or one second look for the other, seldom matters.
_BAYES_FACTOR_FOR_FIRST_LOOK = 5.0
_BAYES_FACTOR_FOR_OTHERS = 20.0

_PUBLISHED_TEMPERATURE = 0.2
_PUBLISHED_SCHEDULE = Schedule(rate=1e-3, seeds=1)
_SCHEDULE = Schedule(rate=5e-3, seeds=3)


def learned(experience: Experience, *, price: float = 0, seed: int = 0, credit_segments: bool = True) -> ControllerFile:
    """Terret's recipe. `price` is the reward that it costs to spend one token, or one unit of money.

    The critic gives an advantage to all actions of a row, so each is weighed once, however rarely it was logged.
    On average that equals inverse propensity weighting, without the noise of which action was drawn.
    """
    advantages = _advantages(experience, targets(experience, credit_segments=credit_segments), price)
    best = advantages.argmax(axis=1)
    departures = [kind for kind, rows in experience.kinds.items() if (best[rows] == experience.action_of[kind]).any()]
    regrets = advantages - advantages.max(axis=1, keepdims=True)
    weights = weights_of(regrets, _TEMPERATURE * _dilution(experience)) * np.isfinite(regrets)
    return _regress(experience, 2 * weights / weights.sum(axis=1, keepdims=True), departures, _SCHEDULE, seed)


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
    """Rows by actions, in standard deviations: each one's gain over the rules, less its price and a small margin.

    The margin gives a tie to the rules, and then to the request's own model. An action that is not allowed has -inf.
    """
    spread = float(target.std()) or 1.0
    advantages = np.where(np.eye(len(ACTIONS), dtype=bool)[experience.usual], 0, -np.inf)
    for kind, rows in experience.kinds.items():
        action, holds = experience.action_of[kind], experience.holds[rows]
        centred, contrasts = experience.centred(action, experience.usual)[rows], contrasts_of(experience, kind)
        visits = np.full(len(holds), 1 / len(experience.runs))
        evidence = Evidence(
            centred**2, centred * target[rows] / spread, contrasts.design[:, rows] * spread, contrasts.outcome, visits
        )
        least_bayes_factor = _BAYES_FACTOR_FOR_FIRST_LOOK if kind in ("check", "escalate") else _BAYES_FACTOR_FOR_OTHERS
        gains, state = fit_gains(experience.conditions, holds, evidence, least_bayes_factor), distinct(holds)[1]
        spend = (np.bincount(state, experience.extra_spend(action, experience.usual)[rows]) / np.bincount(state))[state]
        margin = _LEAST_GAIN * _dilution(experience) * (2 if action == ESCALATE else 1)
        advantages[rows, action] = gains - price * spend / experience.unit / spread - margin
    return advantages


def _dilution(experience: Experience) -> float:
    """The more decisions share an episode's reward, the less there is for each to gain."""
    return min(1.0, _FEW_DECISIONS * len(experience.runs) / max(len(experience.run), 1))


def _imitate(experience: Experience, weights: Floats, seed: int) -> ControllerFile:
    logged = np.eye(len(ACTIONS))[experience.taken] * (weights * ~experience.whole[experience.run])[:, None]
    return _regress(experience, logged, list(experience.kinds), _PUBLISHED_SCHEDULE, seed)


def _regress(
    experience: Experience, weights: Floats, departures: list[Departure], schedule: Schedule, seed: int
) -> ControllerFile:
    """`weights` is rows by actions."""
    allowed = np.eye(len(ACTIONS), dtype=bool)[experience.usual]
    for kind in departures:
        allowed[experience.kinds[kind], experience.action_of[kind]] = True
    rows = allowed.sum(axis=1) > 1
    holds = experience.holds[rows]
    varies = np.flatnonzero(holds.any(axis=0) & ~holds.all(axis=0))
    data = TrainingSet(holds[:, varies], allowed[rows], (weights * allowed)[rows])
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
