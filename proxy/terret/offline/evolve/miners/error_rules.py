"""Guards for the rule behind a recurring error.

A rule is read from the error's own words, or picked from a short list of standard formats. None is fitted to the values
that happened to work, since those say nothing of the next task's.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from operator import ge, le
from typing import Any, NamedTuple

from terret.core.jsontext import dumps_text
from terret.offline.evolve.error_clusters import ErrorCluster
from terret.offline.evolve.miners.fixes import is_number, with_parameter_note
from terret.offline.evolve.policy_text import argument_expression, as_template, note_policy
from terret.offline.evolve.privacy import GAP
from terret.offline.evolve.proposals import Edit, name_of
from terret.offline.trajectories import Move

_OPTIONS = re.compile(
    r"(?i)\b(?:one of|either|(?:allowed|valid|accepted|supported|known|expected|available)[\w ]{0,20}?(?::| are)|"
    r"(?:must be|use|try|choose(?: from)?|expected)(?! one of| either)):?\s*[\[({]?(.{3,300}?)[\])}]?"
    r"(?:\.\s|\.?$|;| \(|</|, (?:not|got) )"
)
_PREFIX = re.compile(
    r"(?i)\b(?:(?:starts?|begins?|prefixed) with|prefix) (?:['\"`]([^'\"`\s]{1,12})['\"`]|(\w{0,10}[-_#/:+@]))"
)
_BEFOREHAND = re.compile(r"(?i)\b(?:first|before|again|retry|then|until|yet|prior|requires?|required|needs?)\b")
_LIMITS: dict[str, tuple[str, str, Callable[[float, float], bool]]] = {
    r"at most|no more than|not exceed|up to|max(?:imum)?(?: is| of)?|between \S+ and": ("at most", "<= {}", le),
    "at least|no less than|min(?:imum)?(?: is| of)?|between": ("at least", ">= {}", ge),
    "(?:multiples?|steps|increments) of": ("a multiple of", "% {} == 0", lambda number, step: number % step == 0),
}
_FORMATS = {
    r"^\d{4}-\d\d-\d\d$": "an ISO date, YYYY-MM-DD",
    r"^\d{4}-\d\d-\d\dT\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)$": "an ISO 8601 time with its time zone",
    r"^\d{4}-\d\d-\d\dT\d\d:\d\d(:\d\d(\.\d+)?)?$": "an ISO 8601 time, YYYY-MM-DDTHH:MM:SS, with no time zone",
    r"^\d{4}-\d\d-\d\d \d\d:\d\d$": "a date and a time, YYYY-MM-DD HH:MM",
    r"^\d\d:\d\d$": "a 24-hour time, HH:MM",
    r"^-?\d+(\.\d+)?$": "a bare number, with no unit, symbol, separator or other text",
    r"^[^@\s]+@[^@\s]+$": "an email address",
    r"^/": "an absolute path, starting with /",
}


class _Rule(NamedTuple):
    kind: str
    fault: str
    """The same for every tool and argument that it is found on."""
    require: str
    """In CEL."""
    holds: Callable[[Move], bool]
    """The same test, for a stored call."""
    demand: str
    """What the model is told."""
    argument: str = ""
    first: str = ""
    """The tool that must be called first."""


def guards_for_error(cluster: ErrorCluster, worked: Sequence[Move]) -> Iterator[Edit]:
    """For rules that most of the failing calls break, and that no call which `worked` does."""
    unexplained = list(cluster.moves)
    rules = (rule for key in cluster.arguments for each in (_limits, _choices, _formats) for rule in each(cluster, key))
    faults = set[str]()
    for rule in (*rules, *_undeclared(cluster), *_orders(cluster)):
        rest = list(filter(rule.holds, unexplained))
        # Two arguments, such as a start and an end, are often wrong in the same way.
        again = rule.fault in faults and not all(map(rule.holds, cluster.moves))
        if (again or len(rest) < len(unexplained) / 2) and all(map(rule.holds, worked)):
            unexplained = rest
            faults.add(rule.fault)
            yield _edit(rule, cluster)


def _undeclared(cluster: ErrorCluster) -> Iterator[_Rule]:
    """An argument that the error names, and the tool's schema does not."""

    def refused(key: str) -> _Rule:
        require, demand = f"!({dumps_text(key)} in args)", f"Leave `{key}` out: there is no such argument."
        return _Rule("undeclared", "argument", require, lambda move: key not in move.args, demand, key)

    keys = Counter(
        key
        for move in cluster.moves
        if (tool := move.offered.get(move.tool)) and isinstance(known := (tool.schema or {}).get("properties"), dict)
        for key in move.args
        if key not in known and key.isidentifier() and re.search(rf"['\"`]{key}['\"`]", move.result)
        if not (tool.schema or {}).get("additionalProperties")
    )
    return (refused(key) for key, _ in keys.most_common())


def _on_argument(kind: str, key: str, cel: str, test: Callable[[Any], object], demand: str) -> _Rule:
    """A call that leaves the argument out passes."""
    return _Rule(
        kind,
        demand,
        f"({argument_expression(key)}{cel}).orValue(true)",
        lambda move: key not in move.args or bool(test(move.args[key])),
        f"`{key}` must {demand}.",
        key,
    )


def _limits(cluster: ErrorCluster, key: str) -> Iterator[_Rule]:
    def limit(words: str, form: str, compare: Callable[[float, float], bool], figure: str) -> _Rule:
        def test(value: Any) -> bool:
            return not is_number(value) or compare(value, float(figure))

        return _on_argument("limit", key, f" {form.format(figure)}", test, f"be {words} {figure}")

    message = re.sub(r"(?<=\d),(?=\d{3}\b)", "", cluster.message)
    for cue, (words, form, compare) in _LIMITS.items():
        figures = re.findall(rf"(?i)\b(?:{cue})[ :=]+[$€£]?(-?\d+(?:\.\d+)?)\b(?! ?(?:%|char|digit))", message)
        yield from (limit(words, form, compare, figure) for figure in figures if float(figure) or words == "at least")


def _choices(cluster: ErrorCluster, key: str) -> Iterator[_Rule]:
    if not all(isinstance(move.args.get(key, ""), str) for move in cluster.moves):
        return
    for listing in _OPTIONS.findall(cluster.message):
        options = [option.strip("'\"` ") for option in re.split(r",? or |,? and |, ?| ?\| ?", listing)]
        if len(options) > 1 and all(option and not re.search(rf"\s|{GAP}|\.\.\.|^etc", option) for option in options):
            demand = f"be one of: {', '.join(options)}"
            yield _on_argument("choice", key, f" in {dumps_text(options)}", options.__contains__, demand)


def _formats(cluster: ErrorCluster, key: str) -> Iterator[_Rule]:
    """A prefix that the error names, or a standard format that a fix changed the value to."""

    def matching(pattern: str) -> Callable[[Any], object]:
        return lambda value: not isinstance(value, str) or re.search(pattern, value, re.ASCII)

    for prefix in map("".join, _PREFIX.findall(cluster.message)):
        cel, test = f".startsWith({dumps_text(prefix)})", matching(f"^{re.escape(prefix)}")
        yield _on_argument("format", key, cel, test, f'start with "{prefix}". Add that in front if it is missing')
    for pattern, words in _FORMATS.items():
        rule = _on_argument("format", key, f".matches(r'{pattern}')", matching(pattern), f"be {words}")
        if any(isinstance(fix.fixed.args.get(key), str) and not rule.holds(fix.broken) for fix in cluster.fixes):
            yield rule


def _orders(cluster: ErrorCluster) -> Iterator[_Rule]:
    """A tool that the error says to call first, or that most fixes did call first."""

    def order(tool: str) -> _Rule:
        def called(move: Move) -> bool:
            return any(step.call.name == tool and step.appearance != "error" for step in move.earlier_steps)

        return _Rule("order", tool, f"called({dumps_text(tool)})", called, f"Call {tool} first.", first=tool)

    if cluster.other_tool and _BEFOREHAND.search(cluster.message) and "instead" not in cluster.message.lower():
        yield order(cluster.other_tool)
    if cluster.tasks > 1:
        yield from map(order, cluster.called_before_fixes)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def _edit(rule: _Rule, cluster: ErrorCluster) -> Edit:
    """A note that tells the model beforehand, and a guard that sends a breach back.

    Not a contract's limit, which refuses for good: an error may list only some of the values that are allowed.
    """
    tool, says_more = cluster.tool, _words(cluster.lesson) - _words(rule.demand) - {"error"}
    advised = cluster.advises and cluster.arguments == [rule.argument] and bool(says_more)
    name = name_of(tool, rule.argument or rule.first, rule.kind, unique=[rule.require])
    say = as_template(f"{tool}: {rule.demand} {cluster.lesson * advised}".strip())
    policy = with_parameter_note(note_policy(tool, rule.demand), cluster) if advised else note_policy(tool, rule.demand)
    guard = {"name": name, "tool": tool, "require": rule.require, "effect": "retry", "say": say}
    return Edit(
        name=name_of(rule.kind, rule.fault),
        layer="guards",
        kind=rule.kind,
        summary=rule.demand,
        tool=tool,
        policy={**policy, "guards": [guard]},
        group=cluster.title,
        seen=tuple(move.place for move in cluster.moves if not rule.holds(move)),
    )
