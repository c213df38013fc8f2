"""Every miner, in turn. None knows anything of any environment."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from hashlib import sha256

from terret.core.jsontext import utf8
from terret.offline.evolve.cases import Case, Site
from terret.offline.evolve.errors import Trouble
from terret.offline.evolve.habits import bans
from terret.offline.evolve.record import Edit
from terret.offline.evolve.recurring import recurring_edits
from terret.offline.evolve.remedies import edits_for, second_looks
from terret.offline.evolve.rules.search import Table, rules_for_error, rules_for_failure
from terret.offline.evolve.rules.telling import edit_of

FOLDS = 3
_MOST_SITES, _MOST_TROUBLES = 3000, 40


def mined(cases: Sequence[Case], troubles: Sequence[Trouble], advance: Callable[[float], None]) -> Iterator[Edit]:
    """Guards are mined three times, each time without a third of the tasks, on which the judge then tests them."""
    troubles = troubles[:_MOST_TROUBLES]
    for trouble in troubles:
        yield from edits_for(trouble, cases)
    yield from recurring_edits(cases)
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
        for trouble in troubles:
            rules = rules_for_error(tables[trouble.tool], trouble, shown)
            yield from (edit_of(rule, shown, cases, trouble) for rule in rules)
        yield from (edit_of(rule, shown, cases) for rule in rules_for_failure(list(tables.values()), shown))
        yield from (edit for sites in by_tool.values() for edit in second_looks(sites, shown))
        yield from bans(cases, shown)
        advance(0.5 / FOLDS)
