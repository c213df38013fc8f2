"""Every miner, in turn. None knows anything of any environment."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from hashlib import sha256

from terret.core.jsontext import utf8
from terret.offline.evolve.error_clusters import ErrorCluster
from terret.offline.evolve.miners.fixes import edits_for_error, second_looks
from terret.offline.evolve.miners.interventions import edits_for_interventions
from terret.offline.evolve.miners.procedures import bans
from terret.offline.evolve.proposals import Edit
from terret.offline.evolve.rules.search import Table, rules_for_error, rules_for_failure
from terret.offline.evolve.rules.telling import edit_of
from terret.offline.trajectories import Case, Site

FOLDS = 3
_MOST_SITES, _MOST_CLUSTERS = 3000, 40


def mine_edits(
    cases: Sequence[Case], clusters: Sequence[ErrorCluster], advance: Callable[[float], None]
) -> Iterator[Edit]:
    """Guards are mined three times, each time without a third of the tasks, on which the judge then tests them."""
    clusters = clusters[:_MOST_CLUSTERS]
    for cluster in clusters:
        yield from edits_for_error(cluster, cases)
    yield from edits_for_interventions(cases)
    by_tool = defaultdict[str, list[Site]](list)
    for site in (site for case in cases for site in case.sites):
        by_tool[site.tool].append(site)
    tables = {}
    for tool, sites in by_tool.items():
        tables[tool] = Table(tool, sites[-_MOST_SITES:])
        advance(0.5 / len(by_tool))
    tasks = sorted({case.task for case in cases}, key=lambda task: sha256(utf8(task)).digest())
    for fold in range(FOLDS):
        shown = set(tasks) - set(tasks[fold::FOLDS])
        for cluster in clusters:
            rules = rules_for_error(tables[cluster.tool], cluster, shown)
            yield from (edit_of(rule, shown, cases, cluster) for rule in rules)
        yield from (edit_of(rule, shown, cases) for rule in rules_for_failure(list(tables.values()), shown))
        yield from (edit for sites in by_tool.values() for edit in second_looks(sites, shown))
        yield from bans(cases, shown)
        advance(0.5 / FOLDS)
