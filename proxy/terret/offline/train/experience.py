"""The logged choices as a table, with a row for each decision that had two actions to pick from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from terret.control.controllers import RULES, Controller
from terret.control.learned import Condition, Departure, departure_open
from terret.core.decisions import ACTIONS, Decision
from terret.offline.train.conditions import Bools, Floats, Ints, conditions_of
from terret.offline.train.rollouts import Rollout


@dataclass(frozen=True)
class Experience:
    runs: Sequence[Rollout]
    task: Ints
    """For each run."""
    reward: Floats
    """For each run, moved and scaled to lie between 0 and 1."""
    unit: float
    """What 1 on that scale is in the user's rewards."""
    conditions: list[Condition]
    decisions: list[Decision]
    holds: Bools
    """Rows by conditions."""
    run: Ints
    segment: Ints
    usual: Ints
    """The rules' action, as an index into `ACTIONS`."""
    other: Ints
    departed: Bools
    chance: Floats
    """The propensity: the chance of a departure when the row was logged."""
    kinds: dict[Departure, Bools]
    """The rows at which each kind of departure was open."""
    tokens: Floats
    """The extra tokens that a departure is expected to cost."""

    @property
    def centred_departure(self) -> Floats:
        """Whether it departed, less the propensity. Its mean is 0 in every state, so nothing confounds it."""
        return self.departed - self.chance

    def departures_of(self, controller: Controller, rows: Bools | slice = slice(None)) -> Bools:
        decisions = (self.decisions[row] for row in np.arange(len(self.run))[rows])
        return np.asarray(
            self.usual[rows] != [ACTIONS.index(controller.choose(d.features, d.allowed)) for d in decisions]
        )

    def by_run(self, values: Floats) -> Floats:
        return np.bincount(self.run, values, len(self.runs)).astype(float)


def experience_of(runs: Sequence[Rollout]) -> Experience:
    rows = [
        (at, logged)
        for at, run in enumerate(runs)
        for turn in run.turns
        for logged in turn
        if len(logged.decision.allowed) > 1
    ]
    decisions = [logged.decision for _, logged in rows]
    usual = np.array([ACTIONS.index(RULES.choose(d.features, d.allowed)) for d in decisions], dtype=np.intp)
    other = np.array([sum(map(ACTIONS.index, d.allowed)) for d in decisions], dtype=np.intp) - usual
    departed = np.array([ACTIONS.index(d.action) for d in decisions]) != usual
    probability = np.array([d.probability for d in decisions])
    kinds = [departure_open(d.features, d.allowed) for d in decisions]
    rewards = np.array([run.reward for run in runs], dtype=float)
    unit = float(np.ptp(rewards)) or 1.0
    conditions, holds = conditions_of([d.features for d in decisions])
    return Experience(
        runs=runs,
        task=np.unique([run.task for run in runs], return_inverse=True)[1],
        reward=(rewards - rewards.min()) / unit,
        unit=unit,
        conditions=conditions,
        decisions=decisions,
        holds=holds,
        run=np.array([at for at, _ in rows], dtype=np.intp),
        segment=np.array([logged.segment for _, logged in rows], dtype=np.intp),
        usual=usual,
        other=other,
        departed=departed,
        chance=np.where(departed, probability, 1 - probability),
        kinds={kind: np.array(kinds) == kind for kind in dict.fromkeys(kinds)},
        tokens=np.array([logged.tokens for _, logged in rows])
        * _retry_cost_ratio(runs)
        * (usual == ACTIONS.index("call")),
    )


def _retry_cost_ratio(runs: Sequence[Rollout]) -> float:
    """The tokens of a second attempt, as a multiple of those of the first."""
    turns = [turn for run in runs for turn in run.turns if len(turn) > 1]
    first = sum(turn[0].tokens for turn in turns)
    return sum(turn[1].tokens for turn in turns) / first if first else 1.0
