"""Exploring whole policies, an episode at a time.

One check among dozens of calls moves an episode's reward too little to see. So some episodes take a second look at
every draft, and some at every draft of a random half of the tools. The rest explore single decisions, in `decide`.
"""

from collections.abc import Callable
from typing import NamedTuple

from terret.control.controllers import RULES, Controller
from terret.control.features import Features
from terret.core.decisions import Action

Draws = Callable[[str], float]
"""An episode's random number from 0 to 1 for each label. It must be the same on every turn and every replica."""


class Plan(NamedTuple):
    look: Action
    rate: float
    """The chance that each tool's drafts get it."""


PLANS = {
    "explore-check-all": Plan("check", 1.0),
    "explore-check-some": Plan("check", 0.5),
    "explore-escalate-all": Plan("escalate", 1.0),
    "explore-escalate-some": Plan("escalate", 0.5),
}
"""By the name under which their decisions are stored."""


class WholePolicy:
    def __init__(self, name: str, draws: Draws) -> None:
        self.name, self._plan, self._draws = name, PLANS[name], draws

    def choose(self, features: Features, allowed: tuple[Action, ...]) -> Action:
        look, rate = self._plan
        if (
            "call" in allowed
            and look in allowed
            and "checks" not in features
            and self._draws(subject_of(features)) < rate
        ):
            return look
        return RULES.choose(features, allowed)


def subject_of(features: Features) -> str:
    """The feature that says what a draft is: its first tool, or a final answer."""
    return next((name for name in features if name.startswith("tool:")), "final")


def explorer(controller: Controller, explore: float, draws: Draws, *, expert: bool) -> tuple[Controller, float]:
    """Who decides in this episode, and the chance of a random action at each decision.

    A share `explore` of episodes follow a whole policy. Past a half that share falls again, so that single decisions
    are always explored.
    """
    if not explore or draws("whole policy") >= min(explore, 1 - explore):
        return controller, explore
    names = list(PLANS)[: 4 if expert else 2]
    return WholePolicy(names[int(draws("which policy") * len(names))], draws), 0.0
