"""Credit assignment: each decision gets its episode's reward less the baseline.

Episodes that span several context windows also get credit for length and progress, after Mosaic (arXiv 2610.22174).
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from terret.offline.stats import average_ranks, z_scores
from terret.offline.train.baseline import expected_reward
from terret.offline.train.conditions import Floats
from terret.offline.train.experience import Experience
from terret.store.episodes import SUCCESS

SEGMENT_WEIGHT = 0.1
_LENGTH_WEIGHT = 0.2
_FAILURE_WEIGHT = 0.1


def length_ranks(lengths: Sequence[int]) -> list[float]:
    """From -1 for the fewest segments to 1 for the most. Ties share their average rank."""
    last = len(lengths) - 1
    return [2 * (rank - 1) / last - 1 if last else 0.0 for rank in average_ranks(lengths)]


def episode_credit(successes: Sequence[bool], lengths: Sequence[int]) -> list[float]:
    """For one task's runs. A success gains from being short, and a failure gains nothing from giving up early."""
    ranked = {
        outcome: iter(length_ranks([n for n, success in zip(lengths, successes, strict=True) if success == outcome]))
        for outcome in (False, True)
    }
    ranks = [next(ranked[success]) for success in successes]
    if all(successes):
        return [-_LENGTH_WEIGHT * rank for rank in ranks]
    if not any(successes):
        return [_FAILURE_WEIGHT * min(rank, 0) for rank in ranks]
    return [(1 - _LENGTH_WEIGHT * rank) * z for rank, z in zip(ranks, z_scores(successes), strict=True)]


def segment_credit(runs: Sequence[Sequence[tuple[str, float | None]]]) -> list[list[float]]:
    """For one task's runs, each a list of its segments' kinds and how much each raised the chance of success.

    A gain is z-scored among those of its kind. An episode's last segment gets 0, and so does an unknown gain.
    """
    kinds: defaultdict[str, dict[tuple[int, int], float]] = defaultdict(dict)
    for run, segments in enumerate(runs):
        for place, (kind, gain) in enumerate(segments[:-1]):
            if gain is not None:
                kinds[kind][run, place] = gain
    credit = [[0.0] * len(segments) for segments in runs]
    for gains in kinds.values():
        for (run, place), z in zip(gains, z_scores(list(gains.values())), strict=True):
            credit[run][place] = SEGMENT_WEIGHT * z
    return credit


def targets(experience: Experience, *, credit_segments: bool = True) -> Floats:
    """The critic's target for each row, on the scale of `experience.reward`.

    Mosaic's advantage is a z-score within the task, with two corrections. The reward less its baseline stands in for
    that z-score, since it needs no second run of the task and is less noisy.
    """
    values = expected_reward(experience)
    advantage = experience.reward[experience.run] - values
    if all(len(run.segments) == 1 for run in experience.runs):
        return advantage
    starts = np.searchsorted(experience.run, np.arange(len(experience.runs) + 1))
    rows = [slice(*starts[at : at + 2]) for at in range(len(experience.runs))]
    credit = np.zeros(len(advantage))
    for group in _groups(experience):
        successes = [experience.runs[at].reward >= SUCCESS for at in group]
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
