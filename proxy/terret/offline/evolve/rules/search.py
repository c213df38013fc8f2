"""The rules whose breach best parts bad sites from good ones."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, islice
from math import ceil, log

import numpy as np
from numpy.typing import NDArray

from terret.offline.actions import call_at, changes
from terret.offline.evolve.error_clusters import ErrorCluster
from terret.offline.evolve.judge import FEWEST_TASKS, LEAD
from terret.offline.evolve.reach import MENDING, MOST_SUCCESSES, Reach, forbids, tolerance
from terret.offline.evolve.rules.columns import Condition, Mask, columns_of, mask
from terret.offline.evolve.rules.order import order_conditions
from terret.offline.evolve.rules.relations import relations
from terret.offline.evolve.rules.stated import stated_conditions, stated_order
from terret.offline.evolve.rules.values import known_values, value_conditions
from terret.offline.evolve.significance import p_value
from terret.offline.trajectories import ANSWER, Case, Site

_SHORTLIST, _MOST_RULES, _MOST_CAUSES, _MOST_PAIRED = 10, 8, 3, 1500
_NAMED = 30
"""How much likelier a rule is taken to be when the error names what it is about."""

_UNLIKELIER = {"limit": 2, "fact limit": 2, "sequence": 2, "words": 2, "quote": 2, "barred words": 4, "length": 8}
_UNLIKELIER |= {"fact words": 4, "fact barred words": 4, "fact bound": 2, "odd limit": 4, "fact odd limit": 4}
"""Families that fit by accident more often than they are the rule. They get a smaller share of the chance."""
_PLAINEST = (
    "order",
    "repeat",
    "copy",
    "formula",
    "quote",
    "value",
    "choice",
    "source",
    "fact value",
    "bound",
    "limit",
    "format",
    "words",
)
"""Of rules that fire at the very same sites, the one to say to the model."""
_CUES = {
    "order": ("first", "before", "not been", "not yet"),
    "repeat": ("already", "duplicate"),
    "format": ("format", "malformed", "start with", "integer"),
    "length": ("too long", "too short", "length", "characters"),
    "limit": ("at most", "at least", "maximum", "minimum", "limit", "between"),
    "bound": ("exceed", "insufficient", "enough"),
    "source": ("not found", "no such", "unknown"),
}
"""Words of an error that speak for a family."""

Numbers = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Rule:
    table: "Table"
    require: Condition
    when: Condition | None
    tried: int
    score: float
    """The log of its corrected p-value, roughly."""

    @cached_property
    def fires(self) -> Mask:
        return self.require.fails & self.when.holds if self.when else self.require.fails

    @cached_property
    def flagged(self) -> set[Case]:
        return {site.case for site in self.table.rows(self.fires) if not site.erred}

    def reach(self, among: set[Case]) -> Reach:
        sites = (site for site in reversed(self.table.rows(self.fires)) if site.case in among and not site.erred)
        return Reach(self.table.tool, self.require.family, {site.case: site.turn for site in sites})


class Table:
    """A tool's sites, and every distinct condition on them."""

    def __init__(self, tool: str, sites: Sequence[Site]) -> None:
        self.tool, self.sites, self.columns = tool, sites, columns_of(sites)
        self.erred, self.worked = mask(site.erred for site in sites), mask(site.worked for site in sites)
        self.failed, self.succeeded = (mask(site.case.failed is flag for site in sites) for flag in (True, False))
        conditions = [
            *order_conditions(tool, sites),
            *relations(tool, sites, self.columns),
            *(each for column in self.columns for each in value_conditions(tool, column)),
        ]
        # Twins stay, since an error's words may speak for either. They count as one.
        self._tasks = np.unique([site.case.task for site in sites], return_inverse=True)[1]
        self.required = [each for each in conditions if each.demand and self._is_common(each.fails)]
        occasions = (c for c in reversed(conditions) if c.says and not c.holds.all() and self._is_common(c.holds))
        self.occasions = list({each.holds.tobytes(): each for each in occasions}.values())[::-1][:_MOST_PAIRED]
        self._sizes = Counter(family for family, _ in {(c.family, c.fails.tobytes()) for c in self.required})
        self._occasion_sizes = Counter(each.family for each in self.occasions)

    def _is_common(self, where: Mask) -> bool:
        """Otherwise no rule with it could be kept, and it should not count among those tried."""
        return len(np.unique(self._tasks[where])) >= FEWEST_TASKS

    def rows(self, where: Mask) -> list[Site]:
        return list(compress(self.sites, where))

    def _required(self, good: Mask) -> list[Condition]:
        return self.required + [each for column in self.columns for each in known_values(column, good)]

    def plainest(self, rule: Rule, bad: Mask, good: Mask, words: str = "") -> Rule:
        """Twins are one hypothesis, so the evidence stays the same."""
        rows = (bad | good) & rule.when.holds if rule.when else bad | good
        twins = (each for each in self._required(good) if np.array_equal(each.fails[rows], rule.fires[rows]))
        met = (each for each in twins if each.witness is None or each.witness[rows].any())
        return replace(rule, require=min(met, key=lambda c: (-_named(c, words), _rank(c)), default=rule.require))

    def shortlist(self, bad: Mask, good: Mask, words: str = "") -> list[Rule]:
        """The best lone requirements, and the best that apply on some occasion. `words` are an error's."""
        required = self._required(good)
        if not (required and bad.sum() > 1 and good.any()):
            return []
        fails = np.array([each.fails for each in required], dtype=np.float32)
        tried = np.array([_tried(each, self._sizes) for each in required])
        cost = np.log(tried) - log(_NAMED) * np.array([_named(each, words) for each in required])
        caught, alarms, share = fails[:, bad].sum(1), fails[:, good].sum(1), bad.sum() / (bad.sum() + good.sum())
        tolerated = np.array([tolerance(each.family) for each in required])
        scores = _surprise(caught, alarms, share, tolerated) + cost
        scores[alarms > MOST_SUCCESSES * good.sum()] = np.inf
        rules = [Rule(self, required[at], None, ceil(tried[at]), scores[at]) for at in _best(scores)]
        # An occasion can only take false alarms away.
        noisy = np.flatnonzero((caught > 1) & (alarms > 0) & (alarms < good.sum()))
        noisy = noisy[np.argsort(cost[noisy], kind="stable")[:_MOST_PAIRED]]
        if not (self.occasions and len(noisy)):
            return rules
        holds = np.array([each.holds for each in self.occasions], dtype=np.float32)
        more = np.array([_tried(each, self._occasion_sizes) for each in self.occasions])
        caught, alarms = (fails[noisy][:, rows] @ holds[:, rows].T for rows in (bad, good))
        scores = _surprise(caught, alarms, share, tolerated[noisy, None]) + cost[noisy, None] + np.log(more)
        # On that occasion, good sites must meet it more often than not. Otherwise the occasion itself is the trouble.
        met = np.array([c.holds if c.witness is None else c.witness for c in required], dtype=np.float32)[noisy]
        scores[met[:, good] @ holds[:, good].T <= alarms.clip(1)] = np.inf
        # Two values of one fact are two rules, and each may have its own way out.
        ours, theirs = (np.array([_valued(c) for c in some]) for some in (required, self.occasions))
        scores[(ours[noisy, None] == theirs) & (theirs != "")] = np.inf
        for row, at in (divmod(flat, len(more)) for flat in _best(scores.ravel())):
            both = ceil(tried[noisy[row]] * more[at])
            rules.append(Rule(self, required[noisy[row]], self.occasions[at], both, scores[row, at]))
        return rules


def _valued(condition: Condition) -> str:
    return condition.columns[0].term.field if condition.family == "fact value" else ""


def _rank(condition: Condition) -> int:
    return _PLAINEST.index(condition.family) if condition.family in _PLAINEST else len(_PLAINEST)


def _tried(condition: Condition, sizes: Counter[str]) -> float:
    """Its weight in Bonferroni's correction. Over all the distinct conditions, the inverses add up to 1."""
    shares = {family: 1 / _UNLIKELIER.get(family, 1) for family in (*sizes, condition.family)}
    return sum(shares.values()) / shares[condition.family] * max(1, sizes[condition.family]) * condition.choices


def _surprise(caught: Numbers, alarms: Numbers, share: float, tolerated: Numbers) -> Numbers:
    """The log of Chernoff's bound on catching so many by chance. Infinite for a rule that is not quiet enough."""
    scores = np.full(caught.shape, np.inf, dtype=np.float32)
    quiet = (caught > 1) & (alarms <= tolerated * (caught + alarms)) & (caught > share * (caught + alarms))
    right, wrong = caught[quiet], alarms[quiet]
    fired = right + wrong
    scores[quiet] = right * np.log(share * fired / right) + wrong * np.log((1 - share) * fired / wrong.clip(1))
    # A true rule has next to no false alarms, however many failures there are.
    scores[quiet] += wrong
    return scores


def _best(scores: Numbers) -> list[int]:
    finite = np.flatnonzero(np.isfinite(scores))
    return [int(at) for at in finite[np.argsort(scores[finite], kind="stable")[:_SHORTLIST]]]


def _named(condition: Condition, words: str) -> int:
    names = {*condition.tools, *(column.term.field for column in condition.columns)}
    cued = any(cue in words for cue in _CUES.get(condition.family, ()))
    return cued + sum(len(name) > 2 and name.lower().replace("_", " ") in words for name in names)


def rules_for_error(table: Table, cluster: ErrorCluster, tasks: Set[str]) -> Iterator[Rule]:
    """From these tasks alone. One error may have several causes."""
    within, met = mask(site.case.task in tasks for site in table.sites), set(cluster.sites)
    bad, words = within & mask(site in met for site in table.sites), cluster.about.lower().replace("_", " ")
    order = stated_order(table.sites, cluster)
    said = [each for column in table.columns for each in stated_conditions(column, cluster)]
    # Where some episodes do call that tool first, the search tells for which key, and how afresh.
    for stated in [*said, order] if order and not order.holds.any() else said:
        if (stated.fails & bad).sum() > bad.sum() / 2 and not (stated.fails & within & table.worked).any():
            yield Rule(table, stated, None, 1, 0)
            bad = bad & ~stated.fails
    for _ in range(_MOST_CAUSES):
        rules = table.shortlist(bad, within & table.worked, words)
        rules = [rule for rule in rules if len({site.case.task for site in table.rows(rule.fires & bad)}) > 1]
        if not rules or (best := min(rules, key=lambda rule: rule.score)).score > 0:
            return
        rule = table.plainest(best, bad, within & table.worked, words)
        if order and forbids(rule.require.family) and not rule.when and not (rule.fires & order.holds).any():
            # The error names the way through, so the fact is the occasion for that, and no reason to give up.
            occasion = next((each for each in table.occasions if np.array_equal(each.holds, rule.fires)), None)
            rule = replace(rule, require=order, when=occasion) if occasion else rule
        yield rule
        bad = bad & ~best.fires


def rules_for_failure(tables: Sequence[Table], tasks: Set[str]) -> Iterator[Rule]:
    """From these tasks alone. Each rule takes the episodes that it explains out of the next one's way."""
    cases = {site.case for table in tables for site in table.sites}
    judged = {case for case in cases if case.task in tasks and case.failed is not None and not case.stuck}
    yield from (rules := list(_in_turn(tables, judged)))

    def left_by(others: Iterable[Rule]) -> set[Case]:
        return judged.difference(*(other.flagged for other in others))

    # With the later rules' failures out of its way too, an involved rule may prove to stand for a plainer one.
    for rule in (rule for rule in rules[:-1] if rule.when or forbids(rule.require.family)):
        yield from islice(_in_turn(tables, left_by(other for other in rules if other is not rule)), 1)
    # A step left undone at the answer may only be the symptom of a call that went wrong before it.
    if len(on_calls := [rule for rule in rules if rule.table.tool != ANSWER]) < len(rules):
        calls = [table for table in tables if table.tool != ANSWER]
        yield from _in_turn(calls, left_by(on_calls), lambda rule: not rule.when and rule.require.family in MENDING)


def _in_turn(tables: Sequence[Table], left: set[Case], wanted: Callable[[Rule], bool] = bool) -> Iterator[Rule]:
    for _ in range(_MOST_RULES):
        leads = [lead for table in tables for lead in _leads(table, left) if wanted(lead[1])]
        if not leads:
            return
        _, best = min(leads, key=lambda lead: lead[0])
        rules = [rule for _, rule in sorted(leads, key=lambda lead: lead[1].score)]
        twins = (rule for rule in rules if rule.flagged & left == best.flagged & left)
        plain = min(twins, key=lambda rule: _lateness(rule, left))
        better = (rule for rule in rules if rule.reach(left).improves(plain.reach(left)))
        plain = next(better, plain)
        table = plain.table
        within = mask(site.case in left for site in table.sites) & ~table.erred
        yield replace(table.plainest(plain, within & table.failed, within & table.succeeded), tried=best.tried)
        left = left - plain.flagged


def _lateness(rule: Rule, among: set[Case]) -> tuple[bool, bool, bool, int]:
    """The place to speak is the first call that changes something, and the answer is the worst."""
    call = call_at(rule.table.rows(rule.fires)[0])
    return call is None, rule.when is not None, not (call and changes(call)), sum(rule.reach(among).turns.values())


def _leads(table: Table, left: set[Case]) -> Iterator[tuple[float, Rule]]:
    within = mask(site.case in left for site in table.sites) & ~table.erred
    exposed = left if table.tool == ANSWER else {site.case for site in table.rows(within)}
    for rule in table.shortlist(within & table.failed, within & table.succeeded):
        if (chance := p_value(rule.flagged, exposed)) <= LEAD:
            yield chance * rule.tried, rule
