"""Edits that answer a recurring error directly: a repair where its fix never varies, a note, and a remedy."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Set
from typing import Any

from terret.core.jsontext import JsonObject, dumps_text
from terret.offline.evolve.error_clusters import MOST, ErrorCluster, cluster_errors
from terret.offline.evolve.judge import DOUBTFUL
from terret.offline.evolve.policy_text import argument_expression, as_template, note_policy
from terret.offline.evolve.privacy import PrivateWords
from terret.offline.evolve.proposals import Edit, name_of
from terret.offline.trajectories import Move

_FACTORS = (7, 12, 24, 60, 100, 1000, 1024, 3600)
"""Between one common unit and another."""
_RESPELLINGS = {
    "{}.upperAscii()": (str.upper, "written in capitals"),
    "{}.lowerAscii()": (str.lower, "written in lower case"),
    "'#' + {}": ("#".__add__, "given its leading #"),
}


def edits_for_error(cluster: ErrorCluster, worked: Sequence[Move]) -> Iterator[Edit]:
    """`worked` holds the calls of the same tool that got no error."""
    tool, advice = cluster.tool, " ".join(_advice(cluster))
    seen = tuple(move.place for move in cluster.moves)
    for key in cluster.arguments:
        yield from _repairs(cluster, key, worked)
    on = f" on {' and '.join(f'`{key}`' for key in cluster.arguments)}" if cluster.arguments else ""
    lesson = f"Take care{on}: {cluster.lesson}" if cluster.advises else f'Avoid this error{on}: "{cluster.message}"'
    note = f"{lesson} {advice}".strip()
    name = name_of(tool, *cluster.arguments, "note", unique=cluster.message)
    common: dict[str, Any] = {"tool": tool, "group": cluster.title, "seen": seen}
    # An error that nobody tried to fix, in episodes that all succeeded, was an answer: such as "not found".
    harmless = not cluster.fixes and all(move.trajectory.succeeded for move in cluster.moves)
    if not (cluster.is_transient or harmless):
        policy = with_parameter_note(note_policy(tool, note), cluster)
        yield Edit(name=name, layer="contract", kind="note", summary=f"{tool}: {note}", policy=policy, **common)
    if advice and cluster.pattern:
        name = name_of(tool, *cluster.arguments, "remedy", unique=cluster.message)
        remedy = {"name": name, "tool": tool, "pattern": cluster.pattern, "say": as_template(advice)}
        policy = {"match": {"tools": [tool]}, "regulation": {"remedies": [remedy]}}
        summary = f'{tool}, after "{cluster.message}": {advice}'
        yield Edit(name=name, layer="regulation", kind="remedy", summary=summary, policy=policy, **common)


def checks(moves: Sequence[Move], tasks: Set[str]) -> Iterator[Edit]:
    """A CHECK on every call of a tool that fails much of the time, for when no rule tells which calls will."""
    shown = [move for move in moves if move.trajectory.task in tasks and move.step]
    failed = [move for move in shown if move.erred]
    served = sum(move.worked and not move.trajectory.failed for move in shown)
    if (
        len({move.trajectory.task for move in failed}) < 2
        or served > len(failed)
        or len(failed) < DOUBTFUL * len(shown)
    ):
        return
    tool, clusters = failed[0].tool, cluster_errors(failed)
    if clusters[0].advises or clusters[0].is_transient:
        return  # a note or a remedy does as much, and costs no model call
    errors = " ".join(f'"{cluster.message}"' for cluster in clusters[:3] if cluster.tasks > 1)
    name, summary = name_of(tool, "check", unique=sorted(tasks)), f"Calls to {tool} often go wrong, so each is checked."
    say = f"Calls to {tool} often go wrong. Check each argument against the rules and earlier results."
    say += f" Avoid: {errors}" * bool(errors)
    guard = {"name": name, "tool": tool, "effect": "check", "say": as_template(say)}
    policy, mined_from = {"match": {"tools": [tool]}, "guards": [guard]}, tuple(sorted(tasks))
    yield Edit(
        name=name, layer="guards", kind="check", summary=summary, tool=tool, policy=policy, mined_from=mined_from
    )


def with_parameter_note(policy: JsonObject, cluster: ErrorCluster) -> JsonObject:
    """Adds the lesson to the argument's own description, which is where a model looks as it writes the value."""
    if len(cluster.arguments) == 1 and cluster.advises:
        policy["contract"]["tools"][cluster.tool]["parameters"] = {cluster.arguments[0]: {"note": cluster.lesson}}
    return policy


def _advice(cluster: ErrorCluster) -> Iterator[str]:
    """What most of the fixes did."""
    fixes, tool = cluster.fixes, cluster.tool
    if len({fix.broken.trajectory.task for fix in fixes}) < 2:
        return
    if first := cluster.called_before_fixes:
        yield f"Call {', then '.join(first)} first, and then {tool}."
    elif cluster.is_transient:
        yield f"It is temporary: retry {tool} with the same arguments."
    for key, count in Counter(key for fix in fixes for key in fix.changes()).items():
        if count > MOST * len(fixes) and (change := _change(key, cluster)):
            yield change


def _change(key: str, cluster: ErrorCluster) -> str:
    """What the fixes did to an argument. It quotes no value but one that all tasks share and none supplied."""
    fixes = [fix for fix in cluster.fixes if key in fix.changes()]
    pairs = [fix.changes()[key] for fix in fixes]
    values = {dumps_text(new) for _, new in pairs}
    if values == {"null"}:
        return f"Leave `{key}` out."
    if len(values) == 1 and not _is_private(pairs[0][1], key, cluster):
        return f"Set `{key}` to {values.pop()}."
    if all(old is None for old, _ in pairs):
        return f"Give `{key}`."
    for factor in _FACTORS if all(is_number(old) and is_number(new) for old, new in pairs) else ():
        for verb, scale in ("multiply", factor), ("divide", 1 / factor):
            if all(abs(old * scale - new) < 0.01 for old, new in pairs):
                return f"`{key}` is in another unit: {verb} the figure by {factor}."
    return f"Correct `{key}`." if cluster.advises else ""


def _is_private(value: Any, key: str, cluster: ErrorCluster) -> bool:
    """The fixes that set the argument to this value got it from their conversations."""
    fixed = [fix.fixed for fix in cluster.fixes if fix.fixed.args.get(key) == value]
    return PrivateWords(fixed, own_arguments=False).occur_in(value)


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e15


def _repairs(cluster: ErrorCluster, key: str, worked: Sequence[Move]) -> Iterator[Edit]:
    """A wrong repair is worse than none. So a spelling must never have worked, and always have meant one value."""
    accepted = {dumps_text(move.args.get(key)) for move in worked}
    meanings: defaultdict[str, defaultdict[str, dict[str, None]]] = defaultdict(lambda: defaultdict(dict))
    for fix in cluster.fixes:
        old, new = fix.changes().get(key, (None, None))
        if isinstance(old, str) and isinstance(new, str) and not fix.broken.trajectory.failed:
            meanings[old][new][fix.broken.trajectory.task] = None
    pairs = [(old, new, list(tasks)) for old, meant in meanings.items() for new, tasks in meant.items()]
    for form, (respell, words) in _RESPELLINGS.items():
        tasks = list(dict.fromkeys(task for old, new, shown in pairs if respell(old) == new for task in shown))
        if len(tasks) > 1:
            snap = {"snap": f"[{form.format(argument_expression(key))}]"}
            yield _repair(cluster, key, snap, f"`{key}` is {words}.", tasks[:2])
    sure = [
        (old, new, tasks)
        for old, new, tasks in pairs
        if len(meanings[old]) == 1 and len(tasks) > 1 and dumps_text(old) not in accepted
        # A repair to one customer's value would put it into other customers' calls.
        if not _is_private(new, key, cluster)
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
