"""How surprising it is that the episodes which a rule flags are the ones that failed."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence, Set
from math import exp, lgamma

from terret.offline.trajectories import Case


def p_value(flagged: Set[Case], among: Collection[Case]) -> float:
    """Fisher's exact test, one-sided. Runs of one task are alike, so the counts are shrunk by the design effect."""
    by_task = defaultdict(list)
    for case in among:
        by_task[case.task].append(case)
    runs = list(by_task.values())
    if not runs:
        return 1.0
    others = sum(len(group) ** 2 for group in runs) / len(among) - 1
    effect = 1 + others * _alikeness(runs, flagged.__contains__) * _alikeness(runs, lambda case: bool(case.failed))
    table = [
        sum((case in flagged) == flag and case.failed == failed for case in among) / effect
        for flag in (True, False)
        for failed in (True, False)
    ]
    return _fisher(*table)


def _alikeness(runs: Sequence[Sequence[Case]], trait: Callable[[Case], bool]) -> float:
    """The correlation between two runs of one task."""
    counts = [(sum(map(trait, group)), len(group)) for group in runs]
    share = sum(yes for yes, _ in counts) / sum(size for _, size in counts)
    pairs = sum(size * (size - 1) for _, size in counts)
    if not pairs or share in (0, 1):
        return 0.0
    unlike = sum(2 * yes * (size - yes) for yes, size in counts) / pairs
    return max(0.0, 1 - unlike / (2 * share * (1 - share)))


def _fisher(caught: float, false_alarms: float, missed: float, spared: float) -> float:
    whole = _log_ways(caught + missed, false_alarms + spared)
    tables = range(int(min(false_alarms, missed)) + 1)
    tail = (_log_ways(caught + k, false_alarms - k) + _log_ways(missed - k, spared + k) for k in tables)
    return min(1.0, sum(exp(ways - whole) for ways in tail))


def _log_ways(some: float, rest: float) -> float:
    return lgamma(some + rest + 1) - lgamma(some + 1) - lgamma(rest + 1)
