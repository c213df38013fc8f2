"""A rule as an edit: a note that tells the model beforehand, and a guard that sends a breach back."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from difflib import SequenceMatcher

from terret.core.jsontext import JsonObject, dumps_text
from terret.offline.evolve.error_clusters import ErrorCluster
from terret.offline.evolve.miners.fixes import with_parameter_note
from terret.offline.evolve.policy_text import as_template, note_policy
from terret.offline.evolve.proposals import Edit, name_of
from terret.offline.evolve.rules.columns import Column, Condition, Mask, mask
from terret.offline.evolve.rules.search import Rule
from terret.offline.evolve.rules.ways import ways_out
from terret.offline.trajectories import ANSWER, Case, Site

_LONGEST_EXAMPLE = 240


def edit_of(rule: Rule, tasks: Set[str], cases: Sequence[Case], cluster: ErrorCluster | None = None) -> Edit:
    tool, require, when = rule.table.tool, rule.require, rule.when
    conditions = [require, when] if when else [require]
    demand = f"When {when.says}: {require.demand}" if when else require.demand[0].upper() + require.demand[1:]
    within = mask(site.case.task in tasks for site in rule.table.sites)
    good = within & (rule.table.worked if cluster else rule.table.succeeded) & require.holds
    said = [
        demand,
        *_examples(rule, good & when.holds if when else good, within, cluster),
        *ways_out(rule, cases, cluster),
    ]
    advised = cluster and cluster.advises and require.columns and cluster.arguments == [require.columns[0].term.field]
    why = _outcome(rule) if not cluster else cluster.lesson if advised else f'Otherwise it fails: "{cluster.message}"'
    note, reason = (" ".join(filter(None, parts)) for parts in (said if advised else [*said, why], [*said, why]))
    about = [column.term.field for column in require.columns[:1]] or require.tools
    name = name_of(tool or "answer", *about, require.family, unique=[each.cel for each in conditions])
    guard = {
        "name": name,
        **({"before": "answer"} if tool == ANSWER else {"tool": tool}),
        **({"when": _expression(when, "false")} if when else {}),
        "require": _expression(require, "true"),
        "effect": "retry",
        "say": " ".join(filter(None, (as_template(reason if tool in reason else f"{tool}: {reason}"), require.hint))),
    }
    facts = {c.term.fact.name: c.term.fact for each in conditions for c in each.columns if c.term.fact}
    others = [*require.tools, *(fact.tool for fact in facts.values())]
    policy: JsonObject = note_policy(tool, note, others or _tools_beside(rule))
    if cluster and advised:
        policy = with_parameter_note(policy, cluster, **({"enum": list(require.options)} if require.options else {}))
    if facts:
        policy["facts"] = {name: fact.source() for name, fact in facts.items()}
    if any(column.term.origin == "answer" for column in require.columns):
        policy["hold_prose"] = True
    return Edit(
        name=name,
        layer="guards",
        kind=require.family,
        summary=f"{tool}: {demand}" if tool else demand,
        tool=tool,
        policy={**policy, "guards": [guard]},
        group=cluster.title if cluster else "",
        mined_from=tuple(sorted(tasks)),
        tried=rule.tried,
    )


def _expression(condition: Condition, otherwise: str) -> str:
    """A field that is missing is an error, and a guard on it should pass."""
    return condition.cel if condition.known.all() else f"({condition.cel}).orValue({otherwise})"


def _tools_beside(rule: Rule) -> list[str]:
    return [name for name, _ in Counter(done.tool for site in rule.table.sites for done in site.before).most_common(1)]


def _examples(rule: Rule, good: Mask, within: Mask, cluster: ErrorCluster | None) -> Iterator[str]:
    if not rule.require.columns or (column := rule.require.columns[0]).term.origin != "argument":
        return
    if column.is_prose:
        yield _nearest(column, rule.fires & within, good)
    elif cluster and (fixes := cluster.examples(column.term.field)):
        yield fixes
    elif rule.require.family in ("format", "choice") or "!=" in rule.require.cel:
        yield _contrast(rule, column, good)


def _contrast(rule: Rule, column: Column, good: Mask) -> str:
    """What another run of the same task wrote in its place, or else, for a barred value, those that worked."""
    right, wrong = (
        {site.case.task: value for site, value in zip(rule.table.rows(rows), column.at(rows), strict=True)}
        for rows in (good & column.known, rule.fires & column.known)
    )
    pairs = Counter(
        f"{dumps_text(right[task])}, not {dumps_text(value)}" for task, value in wrong.items() if task in right
    )
    if pairs:
        return f"For example: {'; '.join(pair for pair, _ in pairs.most_common(3))}."
    common = Counter(map(dumps_text, right.values())).most_common(2)
    return f"For example: {', '.join(value for value, _ in common)}." if common and "!=" in rule.require.cel else ""


def _nearest(column: Column, bad: Mask, good: Mask) -> str:
    """Of the texts that worked, the one that is most like one that did not, so that the difference shows."""
    wrong, right = (column.at(rows & column.known) for rows in (bad, good))
    short = [text for text in dict.fromkeys(right) if len(text) <= _LONGEST_EXAMPLE][:50]
    if not (wrong and short):
        return ""
    words = wrong[0].split()[:100]
    return f"This one worked: {max(short, key=lambda text: SequenceMatcher(None, words, text.split()).ratio())}"


def _outcome(rule: Rule) -> str:
    """Feedback may say what went wrong."""
    sites: list[Site] = rule.table.rows(rule.table.failed)
    breaches = Counter(case.episode.outcome for case in rule.flagged if case.failed)
    others = Counter(case.episode.outcome for case in {site.case for site in sites} - rule.flagged)
    outcome, count = max(sorted(breaches.items()), key=lambda entry: entry[1], default=("", 0))
    telling = (
        count >= 0.8 * breaches.total() and others[outcome] <= 0.2 * others.total() and re.search(r"\w \w", outcome)
    )
    return f'Otherwise the task fails: "{outcome[:_LONGEST_EXAMPLE]}"' if telling else ""
