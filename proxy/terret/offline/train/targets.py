"""What each choice is credited with: its episode's reward less the baseline, and credit for length and progress."""

from collections import defaultdict

import numpy as np

from terret.offline.train.baseline import expected
from terret.offline.train.conditions import Floats
from terret.offline.train.credit import episode_credit, segment_credit, z_scores
from terret.offline.train.experience import Experience


def targets(experience: Experience, *, credit_segments: bool = True) -> Floats:
    """For each row, on the scale of `experience.reward`.

    Mosaic's advantage is a z-score within the task, with two corrections. The reward less its baseline stands in for
    that z-score, since it needs no second run of the task and is less noisy.
    """
    values = expected(experience)
    advantage = experience.reward[experience.run] - values
    if all(len(run.segments) == 1 for run in experience.runs):
        return advantage
    starts = np.searchsorted(experience.run, np.arange(len(experience.runs) + 1))
    rows = [slice(*starts[at : at + 2]) for at in range(len(experience.runs))]
    credit = np.zeros(len(advantage))
    for group in _groups(experience):
        successes = [bool(experience.reward[at] >= 0.5) for at in group]
        by_episode = episode_credit(successes, [len(experience.runs[at].segments) for at in group])
        for at, whole, z in zip(group, by_episode, z_scores(successes), strict=True):
            credit[rows[at]] = whole - z
        if credit_segments:
            gains = [_gains(experience, at, rows[at], values) for at in group]
            for at, by_segment in zip(group, segment_credit(gains), strict=True):
                credit[rows[at]] += np.array(by_segment)[experience.segment[rows[at]]]
    return np.asarray(advantage + experience.reward.std() * credit)


def _groups(experience: Experience) -> list[list[int]]:
    """The runs of each task. Tasks that ran once make one group together."""
    counts, groups = np.bincount(experience.task), defaultdict(list)
    for at, task in enumerate(experience.task):
        groups[task if counts[task] > 1 else -1].append(at)
    return list(groups.values())


def _gains(experience: Experience, at: int, rows: slice, values: Floats) -> list[tuple[str, float | None]]:
    """How much each segment raised the chance of success: by reported progress, or else by the fitted values."""
    run, gains = experience.runs[at], dict[int, float]()
    if run.progress:
        gains.update(enumerate(np.diff(run.progress, prepend=experience.reward.mean())))
    else:
        for segment, step in zip(experience.segment[rows], np.diff(values[rows]), strict=False):
            gains[segment] = gains.get(segment, 0) + step
    return [(kind, gains.get(place)) for place, kind in enumerate(run.segments)]
