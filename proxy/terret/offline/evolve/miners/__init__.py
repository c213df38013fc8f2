"""Miners propose edits from episodes, with no model. None knows anything of any one environment.

| Module | Learns from |
|---|---|
| `error_rules` | The rule that an error states: allowed values, a limit, a format, a call that must come first. |
| `fixes` | The call that worked after an error. |
| `interventions` | What Terret keeps having to repair or send back. |
| `procedures` | The tools that successes call, and failures do not. |
| `refusals` | Results that are errors without looking like it. |
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from hashlib import sha256

from terret.core.jsontext import utf8
from terret.offline.evolve.error_clusters import ErrorCluster
from terret.offline.evolve.miners.error_rules import guards_for_error
from terret.offline.evolve.miners.fixes import checks, edits_for_error
from terret.offline.evolve.miners.interventions import edits_for_interventions
from terret.offline.evolve.miners.procedures import bans
from terret.offline.evolve.proposals import Edit
from terret.offline.trajectories import Move, Trajectory

_FOLDS, _MOST_CLUSTERS = 3, 40


def mine_edits(runs: Sequence[Trajectory], clusters: Sequence[ErrorCluster]) -> Iterator[Edit]:
    """Checks and bans are mined three times, each without a third of the tasks, on which the judge then tests them."""
    by_tool = defaultdict[str, list[Move]](list)
    for move in (move for run in runs for move in run.moves):
        by_tool[move.tool].append(move)
    for cluster in clusters[:_MOST_CLUSTERS]:
        worked = [move for move in by_tool[cluster.tool] if move.worked]
        yield from edits_for_error(cluster, worked)
        yield from guards_for_error(cluster, worked)
    yield from edits_for_interventions(runs)
    tasks = sorted({run.task for run in runs}, key=lambda task: sha256(utf8(task)).digest())
    for fold in range(_FOLDS):
        shown = set(tasks) - set(tasks[fold::_FOLDS])
        yield from (edit for moves in by_tool.values() for edit in checks(moves, shown))
        yield from bans(runs, shown)
