"""The baseline: the reward to expect before each choice. Subtracting it removes noise and adds no bias."""

import numpy as np

from terret.offline.train.conditions import Floats, Ints, names_draft
from terret.offline.train.experience import Experience

# The ridge penalty, which weighs as much as this many episodes in which a condition did not matter.
_RIDGE = 60.0


def expected_reward(experience: Experience) -> Floats:
    """The expected reward for each row, from its state, the drafts before it, and the other runs of its task."""
    run, reward = experience.run, experience.reward
    rows = np.bincount(run, minlength=len(reward))
    by_state = _ridge(_history(experience), reward[run], 1 / np.sqrt(rows[run]))
    by_run = np.where(rows, experience.by_run(by_state / rows[run]), reward.mean())
    return np.clip(by_state + task_effects(experience.task, reward - by_run)[run], 0, 1)


def task_effects(task: Ints, values: Floats) -> Floats:
    """For each run, how far its task's other runs lie from the mean, shrunk by how little tasks really differ.

    That is 0 for a task that ran once, and close to the published within-task mean for one that ran often.
    """
    centred = values - values.mean()
    others, total = np.bincount(task)[task] - 1, np.bincount(task, centred)[task] - centred
    if not others.any():
        return np.zeros(len(values))
    between = max(float(centred @ total / others.sum()), 1e-9)
    within = max(float(centred.var()) - between, 1e-9)
    return np.asarray(total / (others + within / between))


def _history(experience: Experience) -> Floats:
    drafts = experience.holds[:, [names_draft(condition) for condition in experience.conditions]]
    drafts = drafts & np.array(["attempt_budget" not in d.features for d in experience.decisions])[:, None]
    before = np.cumsum(drafts, axis=0) - drafts
    before -= before[np.searchsorted(experience.run, experience.run)]
    return np.hstack([experience.holds, np.minimum(before, 3)]).astype(float)


def _ridge(inputs: Floats, target: Floats, weight: Floats) -> Floats:
    centred, mean = inputs - np.average(inputs, axis=0, weights=weight), np.average(target, weights=weight)
    weighted = centred.T * weight
    slopes = np.linalg.solve(weighted @ centred + _RIDGE * np.eye(inputs.shape[1]), weighted @ (target - mean))
    return np.asarray(mean + centred @ slopes)
