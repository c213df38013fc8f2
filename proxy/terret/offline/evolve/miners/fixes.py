"""Edits that answer a recurring error directly: a repair where its fix never varies, a note, and a remedy."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from terret.core.jsontext import JsonObject, dumps_text
from terret.offline.evolve.error_clusters import MOST, ErrorCluster
from terret.offline.evolve.judge import NOISE
from terret.offline.evolve.policy_text import argument_expression, as_template, note_policy
from terret.offline.evolve.privacy import PrivateWords
from terret.offline.evolve.proposals import Edit, name_of
from terret.offline.trajectories import Move

_SAMPLE = 30
_FACTORS = (7, 12, 24, 60, 100, 1000, 1024, 3600)
"""Between one common unit and another."""
_RESPELLINGS = {
    "{}.upperAscii()": (str.upper, "written in capitals"),
    "{}.lowerAscii()": (str.lower, "written in lower case"),
    "'#' + {}": ("#".__add__, "given its leading #"),
}


def edits_for_error(cluster: ErrorCluster, worked: Sequence[Move]) -> Iterator[Edit]:
    """`worked` holds the calls of the same tool that got no error. With nothing to advise, there is no note."""
    for key in cluster.arguments:
        yield from _repairs(cluster, key, worked)
    sources = [said for key in cluster.arguments if (said := _source(key, cluster, worked))]
    tool, advice = cluster.tool, " ".join(sources or _advice(cluster))
    about = "".join(f"`{key}`: " for key in cluster.arguments[:1] if key.lower() not in cluster.lesson.lower())
    lesson = about + cluster.lesson.removesuffix(".") + "." if cluster.advises else ""
    note, policy = "" if cluster.is_transient else f"{lesson} {advice}".strip(), JsonObject()
    if note:
        policy = with_parameter_note(note_policy(tool, note), cluster)
    if advice and cluster.pattern:
        name = name_of(tool, "remedy", unique=[cluster.pattern, advice])
        remedy = {"name": name, "tool": tool, "pattern": cluster.pattern, "say": as_template(advice)}
        policy["regulation"] = {"remedies": [remedy]}
    if policy:
        yield Edit(
            name=name_of(advice or note),
            layer="contract" if note else "regulation",
            kind="note" if note else "remedy",
            summary=note or f'After "{cluster.message}": {advice}',
            tool=tool,
            policy=policy,
            group=cluster.title,
            seen=tuple(move.place for move in cluster.moves),
        )


def _source(key: str, cluster: ErrorCluster, worked: Sequence[Move]) -> str:
    """Names the tools whose results gave the values that worked, and hardly any of those that did not."""
    good = list({move.trajectory.task: move for move in worked if isinstance(move.args.get(key), str)}.values())
    bad = [move for move in cluster.moves if isinstance(move.args.get(key), str)]
    given, misled = (Counter(tool for move in some for tool in _givers(move, key)) for some in (good[:_SAMPLE], bad))
    usual = [tool for tool, count in sorted(given.items()) if count > max(1, MOST * len(good[:_SAMPLE]))]
    sure = bad and usual and all(misled[tool] <= NOISE * len(bad) for tool in usual)
    return f"Copy `{key}` exactly from a result of {' or '.join(usual)}." if sure else ""


def _givers(move: Move, key: str) -> list[str]:
    """The other tools whose earlier results hold this argument whole: in quotes, or at the end of a line."""
    whole = re.compile(rf"""(?:^|["']|[-:] ){re.escape(move.args[key][:200])}(?:$|["'])""", re.MULTILINE)
    steps = (step for step in move.earlier_steps if step.appearance != "error" and step.call.name != move.tool)
    return sorted({step.call.name for step in steps if move.args[key] and whole.search(step.result.text)})


def with_parameter_note(policy: JsonObject, cluster: ErrorCluster) -> JsonObject:
    """Adds the lesson to the argument's own description, which is where a model looks as it writes the value."""
    if len(cluster.arguments) == 1 and cluster.advises:
        policy["contract"]["tools"][cluster.tool]["parameters"] = {cluster.arguments[0]: {"note": cluster.lesson}}
    return policy


def _advice(cluster: ErrorCluster) -> Iterator[str]:
    """What most of the fixes did."""
    fixes = cluster.fixes
    if len({fix.broken.trajectory.task for fix in fixes}) < 2:
        return
    if first := cluster.called_before_fixes:
        yield f"Call {', then '.join(first)} first."
    elif cluster.is_transient:
        yield "It is temporary: retry with the same arguments."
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
    return ""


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
            yield _repair(cluster, key, snap, f"`{key}` is {words}.")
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
        yield _repair(cluster, key, {"values": values}, summary)


def _repair(cluster: ErrorCluster, key: str, terms: JsonObject, summary: str) -> Edit:
    return Edit(
        name=name_of(key, "alias", unique=terms.get("snap")),
        layer="realization",
        kind="alias",
        summary=summary,
        tool=cluster.tool,
        policy={"contract": {"tools": {cluster.tool: {"parameters": {key: terms}}}}},
        group=cluster.title,
    )
