"""What to do in place of a call that a fact forbids."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from terret.core.jsontext import dumps_text
from terret.offline.evolve.error_clusters import ErrorCluster
from terret.offline.evolve.miners.procedures import alternative, asked_alike, steps_of
from terret.offline.evolve.reach import forbids
from terret.offline.evolve.rules.search import Rule
from terret.offline.evolve.rules.terms import Term, is_number, terms_at
from terret.offline.trajectories import Case

_MOST_COMPARED, _FEW_VALUES = 200, 4


def ways_out(rule: Rule, cases: Sequence[Case], cluster: ErrorCluster | None) -> Iterator[str]:
    """As successes that met the same fact show it; or else those with a like request, or the error."""
    if not forbids(rule.require.family):
        return
    tool, breaches = rule.table.tool, [site.case for site in rule.table.rows(rule.fires)]
    avoiding = [case for case in cases if case.failed is False and case.sites and tool not in steps_of(case)]
    column, *more = rule.require.columns
    barred = column.at(rule.fires)
    met = {} if more else {case: _values_met(case, column.term) for case in avoiding[-_MOST_COMPARED:]}

    def is_barred(value: Any) -> bool:
        if not (column.known & rule.require.holds).any():
            return value is not None  # that there is one at all
        if "limit" in rule.require.family and is_number(value):
            return bool(min(barred) <= value <= max(barred))
        return value in barred

    values = list(dict.fromkeys(barred)) if column.kind is str else []
    by_value = {
        value: alternative(tool, breaches, [case for case in met if value in met[case]], cases)
        for value in (values if len(values) <= _FEW_VALUES else ())
    }
    if len(set(by_value.values())) > 1:
        yield from (f"If it is {dumps_text(value)}, call {way} instead." for value, way in by_value.items() if way)
        yield "Otherwise decline, and tell the user why."
        return
    alike = [case for case in met if any(map(is_barred, met[case]))] or asked_alike(breaches, avoiding)
    other = alternative(tool, breaches, alike, cases) or (cluster and cluster.other_tool)
    yield f"In that case call {other} instead." if other else "In that case decline, and tell the user why."


def _values_met(case: Case, term: Term) -> list[Any]:
    """By the episode's end, and for every argument that it gave, so that the records which those name are read."""
    assert term.fact
    last = replace(case.sites[-1], args={key: value for site in case.sites for key, value in site.args.items()})
    read = {each: value for each, value in terms_at(last).items() if each.fact and each.fact.tool == term.fact.tool}
    return [value for each, value in read.items() if each.field == term.field] or [None] * bool(read)
