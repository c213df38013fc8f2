"""Edits that answer a recurring error directly: a repair where its fix never varies, a note, and a remedy."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Set
from typing import Any

from terret.core.jsontext import JsonObject, dumps_text
from terret.offline.evolve.error_clusters import ErrorCluster, cluster_errors
from terret.offline.evolve.judge import DOUBTFUL
from terret.offline.evolve.policy_text import as_template, note_policy
from terret.offline.evolve.proposals import Edit, name_of
from terret.offline.evolve.rules.relations import UNITS
from terret.offline.evolve.rules.terms import is_number, member
from terret.offline.trajectories import Case, Site

_MOST = 0.6
_RESPELLINGS = {
    "{}.upperAscii()": (str.upper, "written in capitals"),
    "{}.lowerAscii()": (str.lower, "written in lower case"),
    "'#' + {}": ("#".__add__, "given its leading #"),
}


def edits_for_error(cluster: ErrorCluster, cases: Sequence[Case]) -> Iterator[Edit]:
    tool, advice = cluster.tool, " ".join(_advice(cluster))
    seen = tuple(site.place for site in cluster.sites)
    for key in cluster.arguments:
        yield from _repairs(cluster, key, cases)
    on = f" on {' and '.join(f'`{key}`' for key in cluster.arguments)}" if cluster.arguments else ""
    lesson = f"Take care{on}: {cluster.lesson}" if cluster.advises else f'Avoid this error{on}: "{cluster.message}"'
    note = f"{lesson} {advice}".strip()
    name = name_of(tool, *cluster.arguments, "note", unique=cluster.message)
    common: dict[str, Any] = {"tool": tool, "group": cluster.title, "seen": seen}
    if not cluster.is_transient:
        policy = with_parameter_note(note_policy(tool, note), cluster)
        yield Edit(name=name, layer="contract", kind="note", summary=f"{tool}: {note}", policy=policy, **common)
    if advice and cluster.pattern:
        name = name_of(tool, *cluster.arguments, "remedy", unique=cluster.message)
        remedy = {"name": name, "tool": tool, "pattern": cluster.pattern, "say": as_template(advice)}
        policy = {"match": {"tools": [tool]}, "regulation": {"remedies": [remedy]}}
        summary = f'{tool}, after "{cluster.message}": {advice}'
        yield Edit(name=name, layer="regulation", kind="remedy", summary=summary, policy=policy, **common)


def second_looks(sites: Sequence[Site], tasks: Set[str]) -> Iterator[Edit]:
    """A CHECK on every call of a tool that fails much of the time, for when no rule tells which calls will."""
    shown = [site for site in sites if site.case.task in tasks and site.done]
    failed = [site for site in shown if site.erred]
    served = sum(site.worked and not site.case.failed for site in shown)
    if len({site.case.task for site in failed}) < 2 or served > len(failed) or len(failed) < DOUBTFUL * len(shown):
        return
    tool, clusters = failed[0].tool, cluster_errors(failed)
    if clusters[0].advises or clusters[0].is_transient:
        return  # a note or a remedy does as much, and costs no model call
    errors = " ".join(f'"{cluster.message}"' for cluster in clusters[:3])
    name, summary = name_of(tool, "check", unique=sorted(tasks)), f"Calls to {tool} often go wrong, so each is checked."
    say = f"Calls to {tool} often go wrong. Check each argument against the rules and earlier results. Avoid: {errors}"
    guard = {"name": name, "tool": tool, "effect": "check", "say": as_template(say)}
    policy, mined_from = {"match": {"tools": [tool]}, "guards": [guard]}, tuple(sorted(tasks))
    yield Edit(
        name=name, layer="guards", kind="check", summary=summary, tool=tool, policy=policy, mined_from=mined_from
    )


def with_parameter_note(policy: JsonObject, cluster: ErrorCluster, **terms: Any) -> JsonObject:
    """A model writes an argument with its eye on that argument's own description."""
    if len(cluster.arguments) == 1 and cluster.advises:
        terms["note"] = cluster.lesson
    if terms and cluster.arguments:
        policy["contract"]["tools"][cluster.tool]["parameters"] = {cluster.arguments[0]: terms}
    return policy


def _advice(cluster: ErrorCluster) -> Iterator[str]:
    """What most of the fixes did."""
    fixes, tool = cluster.fixes, cluster.tool
    if len({fix.broken.case.task for fix in fixes}) < 2:
        return
    first = [
        name for name, n in Counter(name for fix in fixes for name in fix.between).items() if n > _MOST * len(fixes)
    ]
    if first:
        yield f"Call {', then '.join(first)} first, and then {tool}."
    elif cluster.is_transient:
        yield f"It is temporary: retry {tool} with the same arguments."
    for key, count in Counter(key for fix in fixes for key in fix.changes()).items():
        if count > _MOST * len(fixes):
            yield from filter(None, (_change(key, cluster), cluster.examples(key)))


def _change(key: str, cluster: ErrorCluster) -> str:
    pairs = [pair for fix in cluster.fixes if (pair := fix.changes().get(key))]
    values = {dumps_text(new) for _, new in pairs}
    if values == {"null"}:
        return f"Leave `{key}` out."
    if len(values) == 1:
        return f"Set `{key}` to {values.pop()}."
    if all(old is None for old, _ in pairs):
        return f"Give `{key}`."
    for factor, unit in UNITS.values():
        if all(is_number(old) and is_number(new) and abs(old * factor - new) < 0.01 for old, new in pairs):
            return f"`{key}` must be the figure {unit}."
    return f"Correct `{key}`." if cluster.examples(key) else ""


def _repairs(cluster: ErrorCluster, key: str, cases: Sequence[Case]) -> Iterator[Edit]:
    """A wrong repair is worse than none. So a spelling must never have worked, and always have meant one value."""
    worked = {dumps_text(s.args.get(key)) for case in cases for s in case.sites if s.tool == cluster.tool and s.worked}
    meanings: defaultdict[str, defaultdict[str, dict[str, None]]] = defaultdict(lambda: defaultdict(dict))
    for fix in cluster.fixes:
        old, new = fix.changes().get(key, (None, None))
        if isinstance(old, str) and isinstance(new, str) and not fix.broken.case.failed:
            meanings[old][new][fix.broken.case.task] = None
    pairs = [(old, new, list(tasks)) for old, meant in meanings.items() for new, tasks in meant.items()]
    for form, (respell, words) in _RESPELLINGS.items():
        tasks = list(dict.fromkeys(task for old, new, shown in pairs if respell(old) == new for task in shown))
        if len(tasks) > 1:
            snap = {"snap": f"[{form.format(member('args', key))}]"}
            yield _repair(cluster, key, snap, f"`{key}` is {words}.", tasks[:2])
    sure = [
        pair for pair in pairs if len(meanings[pair[0]]) == 1 and len(pair[2]) > 1 and dumps_text(pair[0]) not in worked
    ]
    if sure:
        values = {new: [old for old, meant, _ in sure if meant == new] for _, new, _ in sure}
        summary = f"`{key}` is repaired: " + ", ".join(f"{old} to {new}" for old, new, _ in sure) + "."
        yield _repair(cluster, key, {"values": values}, summary, [task for *_, tasks in sure for task in tasks[:2]])


def _repair(cluster: ErrorCluster, key: str, terms: JsonObject, summary: str, tasks: list[str]) -> Edit:
    """`tasks` are the first that showed it. Later ones can only confirm or refute it."""
    tool = cluster.tool
    return Edit(
        name=name_of(tool, key, "alias", unique=terms),
        layer="realization",
        kind="alias",
        summary=f"{tool}: {summary}",
        tool=tool,
        policy={"match": {"tools": [tool]}, "contract": {"tools": {tool: {"parameters": {key: terms}}}}},
        group=cluster.title,
        mined_from=tuple(tasks),
    )
