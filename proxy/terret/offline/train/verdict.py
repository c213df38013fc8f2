"""Whether the learned controller beats the rules, by cross-validation over tasks."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import sqrt

import numpy as np

from terret.control.controllers import ALWAYS_CHECK, FIXED, RULES
from terret.control.exploration import PLANS
from terret.control.learned import ControllerFile, Departure, Learned
from terret.core.errors import UserError
from terret.offline.stats import Z95, Estimate
from terret.offline.train.baseline import expected_reward
from terret.offline.train.conditions import Bools, Ints
from terret.offline.train.experience import Experience, experience_of
from terret.offline.train.off_policy import estimate_extra_calls, estimate_gain, estimate_reward
from terret.offline.train.rollouts import Rollout
from terret.offline.train.whole_policies import whole_gain

FOLDS = 5
LEARNED = "learned"
Recipe = Callable[[Experience], ControllerFile]

_LEAST_DEPARTURES = 20
_LEAST_UNUSUAL = 10
# Each fold's episodes also train the other folds' controllers, which can double the variance of their sum.
_CROSS_FITTED_Z = Z95 * sqrt(2)


class TooLittleDataError(UserError):
    def __init__(self, said: str) -> None:
        """`said` is what is lacking, and then a sentence on what to collect."""
        super().__init__(f"These episodes cannot support a better controller: {said}. No file was written.")
        self.lack = said.partition(". ")[0]


@dataclass(frozen=True)
class ControllerScore:
    name: str
    reward: Estimate | None
    effective: float
    extra_calls: float
    escalations: float
    differences: float
    """The decisions in an episode at which the learned controller does otherwise."""
    learned_gain: Estimate | None
    """What the learned controller gains at one of those, net of its price."""


@dataclass(frozen=True)
class Verdict:
    scores: Mapping[str, ControllerScore]
    by_task: bool
    """False if there were too few tasks to hold out, so that episodes were."""
    everywhere: Mapping[Departure, Estimate]
    """What an episode gains by a second look at every draft, for those that the learned controller mostly takes."""

    @property
    def claims_gain(self) -> bool:
        return self.gains_by_decision or self.gains_by_episode is not None

    @property
    def gains_by_episode(self) -> Departure | None:
        """A whole policy that beat the rules, unless the learned controller's exceptions to it are shown to lose."""
        exceptions = self.scores[ALWAYS_CHECK.name].learned_gain
        if exceptions and exceptions.high < 0:
            return None
        return next((kind for kind, gain in self.everywhere.items() if gain.low > 0), None)

    @property
    def gains_by_decision(self) -> bool:
        rules, own = self.scores[RULES.name], self.scores[LEARNED].reward
        contradicted = own is not None and rules.reward is not None and own.high < rules.reward.low
        return rules.learned_gain is not None and rules.learned_gain.low > 0 and not contradicted


def explored_runs(rewarded: Sequence[Rollout]) -> list[Rollout]:
    """Those that were served with exploration. Raises, saying what to collect, if they cannot teach a controller."""
    runs = [run for run in rewarded if run.controller in PLANS or all(choice.probability < 1 for choice in run.choices)]
    explored = sum(choice.probability <= 0.5 for run in runs for choice in run.choices)
    commonest, alike = Counter(run.reward for run in runs or rewarded).most_common(1)[0]
    unusual = len(runs) - alike
    if not any(run.choices for run in rewarded):
        lack = "no turn had a choice of action. Collect episodes in which the model calls tools"
    elif not any(run.choices for run in runs):
        lack = "there was no exploration. Collect episodes with `terret serve --explore 0.25`"
    elif not unusual:
        lack = f"there is no spread in the rewards, which are all {commonest:g}. Collect both successes and failures"
    elif unusual < _LEAST_UNUSUAL:
        few, tasks = ("successes", "easier") if commonest < max(run.reward for run in runs) else ("failures", "harder")
        lack = f"there are too few {few} ({unusual} of {len(runs)}). Collect more episodes, or {tasks} tasks"
    elif explored < _LEAST_DEPARTURES:
        lack = f"only {explored} decisions were explored. Collect a few hundred episodes with `--explore 0.25`"
    else:
        return runs
    raise TooLittleDataError(lack)


def judge(experience: Experience, recipes: Mapping[str, Recipe], *, price: float = 0, seed: int = 0) -> Verdict:
    """`recipes` has one named `LEARNED`, and any baselines."""
    by_task = bool(experience.task.max() + 1 >= FOLDS)
    groups = experience.task if by_task else np.arange(len(experience.runs))
    fold = (np.random.default_rng(seed).permutation(groups.max() + 1) % FOLDS)[groups]
    actions = _held_out(experience, recipes, [fold == number for number in range(FOLDS)])
    actions |= {name: experience.actions_of(controller) for name, controller in FIXED.items()}
    advantage = experience.reward[experience.run] - expected_reward(experience)
    scores, own = {}, actions[LEARNED]
    for name in dict.fromkeys([LEARNED, *FIXED, *recipes]):
        scores[name] = ControllerScore(
            name,
            *estimate_reward(experience, actions[name]),
            *estimate_extra_calls(experience, actions[name]),
            float(np.count_nonzero(own != actions[name]) / len(experience.runs)),
            estimate_gain(experience, advantage, own, theirs=actions[name], price=price, z=_CROSS_FITTED_Z),
        )
    usually = (
        kind for kind, rows in experience.kinds.items() if (own[rows] == experience.action_of[kind]).mean() > 0.75
    )
    return Verdict(scores, by_task, {kind: gain for kind in usually if (gain := whole_gain(experience, kind, price))})


def _held_out(experience: Experience, recipes: Mapping[str, Recipe], folds: Sequence[Bools]) -> dict[str, Ints]:
    actions = {name: experience.usual.copy() for name in recipes}
    for held in folds:
        rest = experience_of([run for run, out in zip(experience.runs, held, strict=True) if not out])
        rows = held[experience.run]
        for name, recipe in recipes.items() if rest.decisions else ():
            actions[name][rows] = experience.actions_of(Learned(recipe(rest)), rows)
    return actions
