"""What the episodes that explored a whole policy say of the gain at each decision.

Such an episode is compared with those that explored single decisions. It is expected to differ from them by the sum of
the gains at the decisions that its policy changes. The decisions are counted in those other episodes, since its own
may be more or fewer because of the policy.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from terret.control.exploration import PLANS, subject_of
from terret.control.learned import Departure
from terret.offline.stats import Z95, Estimate
from terret.offline.train.baseline import task_effects
from terret.offline.train.conditions import Floats
from terret.offline.train.experience import Experience

_MOST_SUBJECTS = 24
_LEAST_EPISODES = 5


@dataclass(frozen=True)
class Contrasts:
    """A few observations with unit noise: `outcome` is `design` times the rows' gains, on the scale of the reward."""

    design: Floats
    outcome: Floats


def contrasts_of(experience: Experience, kind: Departure) -> Contrasts:
    """None at all, unless enough episodes followed a policy that takes this kind of departure."""
    rates = np.array(
        [plan.rate if (plan := PLANS.get(run.controller)) and plan.look == kind else 0 for run in experience.runs]
    )
    controls, followed = ~experience.whole, rates > 0
    if min(followed.sum(), controls.sum()) < _LEAST_EPISODES:
        return Contrasts(np.zeros((0, len(experience.run))), np.zeros(0))
    is_open, action = experience.kinds[kind], experience.action_of[kind]
    weight = (is_open & controls[experience.run]) / controls.sum()
    # What changes if the policy looks at no draft, and then what each tool adds.
    sums, regressors = [-weight * experience.chances[:, action]], [followed.astype(float)]
    for rows in _by_subject(experience, kind):
        met, looked = experience.by_run(rows), experience.by_run(rows * (experience.taken == action))
        # The draw for a tool shows only where the tool is called, and there it counts for that much more.
        drawn = np.where(met > 0, looked / np.maximum(met, 1) - rates, 0) / (met > 0).mean()
        sums.append(weight * rows)
        regressors.append(rates + drawn * followed * (rates < 1))
    compared = controls | followed
    inputs = np.column_stack(regressors)[compared]
    reward = (experience.reward - task_effects(experience.task, experience.reward))[compared]
    basis, lengths, turn = np.linalg.svd(inputs - inputs.mean(axis=0), full_matrices=False)
    kept, noise = lengths > 1e-6, float(reward.std()) or 1.0
    design = (lengths[:, None] * turn)[kept] @ np.array(sums)
    return Contrasts(design / noise, basis[:, kept].T @ reward / noise)


def whole_gain(experience: Experience, kind: Departure, price: float) -> Estimate | None:
    """What an episode gains over the rules by taking this departure at every draft, net of its price."""
    contrasts, rows = contrasts_of(experience, kind), experience.kinds[kind] & ~experience.whole[experience.run]
    slope = contrasts.design.sum(axis=1)
    if not slope.any():
        return None
    episodes, length = np.count_nonzero(~experience.whole), np.linalg.norm(slope)
    cost = price * experience.extra_spend(experience.action_of[kind], experience.usual)[rows].sum() / episodes
    scale = experience.unit * rows.sum() / episodes / length
    return Estimate(*(float(scale * (slope @ contrasts.outcome / length + side * Z95) - cost) for side in (0, -1, 1)))


def _by_subject(experience: Experience, kind: Departure) -> list[Floats]:
    """For each of the commonest tools, and for the rest together, 1 at the rows where the departure was open."""
    is_open = experience.kinds[kind]
    subjects = np.array([subject_of(decision.features) for decision in experience.decisions])
    commonest = [name for name, _ in Counter(subjects[is_open].tolist()).most_common(_MOST_SUBJECTS)]
    groups = [*(subjects == name for name in commonest), ~np.isin(subjects, commonest)]
    return [(rows & is_open).astype(float) for rows in groups if (rows & is_open).any()]
