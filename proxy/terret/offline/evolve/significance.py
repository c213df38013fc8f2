"""Whether the episodes that an edit flags fail more often than chance would have it."""

from collections import defaultdict
from collections.abc import Collection, Set

from terret.offline.stats import fisher_exact_greater, intraclass_correlation
from terret.offline.trajectories import Trajectory


def p_value(flagged: Set[Trajectory], among: Collection[Trajectory]) -> float:
    """Fisher's exact test, one-sided. Runs of one task are alike, so the counts are divided by the design effect."""
    if not among:
        return 1.0
    by_task = defaultdict[str, list[Trajectory]](list)
    for run in among:
        by_task[run.task].append(run)
    of_flags = intraclass_correlation([[run in flagged for run in runs] for runs in by_task.values()])
    of_failures = intraclass_correlation([[bool(run.failed) for run in runs] for runs in by_task.values()])
    siblings = sum(len(runs) ** 2 for runs in by_task.values()) / len(among) - 1
    design_effect = 1 + siblings * of_flags * of_failures
    table = (
        sum((run in flagged) == flag and run.failed == failed for run in among) / design_effect
        for flag in (True, False)
        for failed in (True, False)
    )
    return fisher_exact_greater(*table)
