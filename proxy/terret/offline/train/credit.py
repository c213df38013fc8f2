"""Credit for episodes that span several context windows, after Mosaic (arXiv 2610.22174)."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean, pstdev

SEGMENT_WEIGHT = 0.1
_LENGTH_WEIGHT = 0.2
_FAILURE_WEIGHT = 0.1


def z_scores(values: Sequence[float]) -> list[float]:
    mean, spread = fmean(values), pstdev(values) + 1e-6
    return [(value - mean) / spread for value in values]


def length_ranks(lengths: Sequence[int]) -> list[float]:
    """From -1 for the fewest segments to 1 for the most. Ties share their average rank."""
    places: defaultdict[int, list[int]] = defaultdict(list)
    for place, length in enumerate(sorted(lengths)):
        places[length].append(place)
    last = len(lengths) - 1
    scaled = {length: 2 * fmean(shared) / last - 1 if last else 0.0 for length, shared in places.items()}
    return [scaled[length] for length in lengths]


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
