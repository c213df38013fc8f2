"""The logged choices as a table, with a row for each decision that had several actions to pick from."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from terret.control.controllers import RULES, Controller
from terret.control.exploration import PLANS
from terret.control.learned import Condition, Departure, departures_open
from terret.core.decisions import ACTIONS, Decision
from terret.offline.train.conditions import Bools, Floats, Ints, conditions_of
from terret.offline.train.rollouts import Rollout

CALL, ESCALATE = ACTIONS.index("call"), ACTIONS.index("escalate")


@dataclass(frozen=True)
class Experience:
    """An action is held as its index in `ACTIONS`."""

    runs: Sequence[Rollout]
    task: Ints
    """For each run."""
    reward: Floats
    """For each run, moved and scaled to lie between 0 and 1."""
    whole: Bools
    """For each run, whether it explored a whole policy, so that no single decision of it was random."""
    unit: float
    """What 1 on the scale of `reward` is in the user's rewards."""
    conditions: list[Condition]
    decisions: list[Decision]
    holds: Bools
    """Rows by conditions."""
    run: Ints
    segment: Ints
    usual: Ints
    """The rules' action."""
    taken: Ints
    chances: Floats
    """Rows by actions: the propensities when the row was logged."""
    kinds: dict[Departure, Bools]
    """The rows at which each kind of departure was open."""
    action_of: dict[Departure, int]
    spend: Floats
    """Rows by actions: what the attempt that each brings is expected to cost."""

    def centred(self, ours: Ints | int, theirs: Ints) -> Floats:
        """Whether `ours` was taken, less its propensity given that one of the two was. Elsewhere it is 0.

        Its mean is 0 in every state, so nothing confounds it.
        """
        rows = np.arange(len(self.run))
        own, other = self.chances[rows, ours], self.chances[rows, theirs]
        compared = (ours != theirs) & ((self.taken == ours) | (self.taken == theirs))
        return np.where(compared, (self.taken == ours) - own / np.maximum(own + other, 1e-30), 0)

    def extra_spend(self, ours: Ints | int, theirs: Ints) -> Floats:
        rows = np.arange(len(self.run))
        return np.asarray(self.spend[rows, ours] - self.spend[rows, theirs])

    def actions_of(self, controller: Controller, rows: Bools | slice = slice(None)) -> Ints:
        decisions = (self.decisions[row] for row in np.arange(len(self.run))[rows])
        return np.array([ACTIONS.index(controller.choose(d.features, d.allowed)) for d in decisions], dtype=np.intp)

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
    kinds: dict[Departure, Bools] = {}
    action_of: dict[Departure, int] = {}
    for row, decision in enumerate(decisions):
        for action, kind in departures_open(decision.features, decision.allowed).items():
            if kind not in kinds:
                kinds[kind], action_of[kind] = np.zeros(len(rows), dtype=bool), ACTIONS.index(action)
            kinds[kind][row] = True
    rewards = np.array([run.reward for run in runs], dtype=float)
    unit = float(np.ptp(rewards)) or 1.0
    conditions, holds = conditions_of([d.features for d in decisions])
    own, expert = _cost_ratio(runs, escalated=False), _cost_ratio(runs, escalated=True)
    return Experience(
        runs=runs,
        task=np.unique([run.task for run in runs], return_inverse=True)[1],
        reward=(rewards - rewards.min()) / unit,
        whole=np.array([run.controller in PLANS for run in runs]),
        unit=unit,
        conditions=conditions,
        decisions=decisions,
        holds=holds,
        run=np.array([at for at, _ in rows], dtype=np.intp),
        segment=np.array([logged.segment for _, logged in rows], dtype=np.intp),
        usual=np.array([ACTIONS.index(RULES.choose(d.features, d.allowed)) for d in decisions], dtype=np.intp),
        taken=np.array([ACTIONS.index(d.action) for d in decisions], dtype=np.intp),
        chances=np.array([_chances(d) for d in decisions]).reshape(len(rows), len(ACTIONS)),
        kinds=kinds,
        action_of=action_of,
        spend=np.outer([logged.spent for _, logged in rows], [0, own, own, expert]),
    )


def _chances(decision: Decision) -> list[float]:
    rest = (1 - decision.probability) / (len(decision.allowed) - 1)
    listed = dict(zip(decision.allowed, decision.chances or [rest] * len(decision.allowed), strict=True))
    listed[decision.action] = decision.probability
    return [listed.get(action, 0.0) for action in ACTIONS]


def _cost_ratio(runs: Sequence[Rollout], *, escalated: bool) -> float:
    """What an attempt costs, as a multiple of the one before it."""
    pairs = [
        (before.spent, after.spent)
        for run in runs
        for turn in run.turns
        for before, after in pairwise(turn)
        if (before.decision.action == "escalate") == escalated
    ]
    return sum(after for _, after in pairs) / total if (total := sum(before for before, _ in pairs)) else 1.0
