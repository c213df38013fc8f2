"""Rules that can never fire, or always do, whatever the conversation.

A condition is tried on every case that it can tell apart. A term that is compared with constants takes those values,
the ones between them, and one more. Any other test may be true or false. So what is reported is certain, and much is
missed.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import pairwise, product
from math import prod
from typing import Any

from terret.offline.authoring.mentions import Keys
from terret.policy.cel.syntax import Node, parse
from terret.policy.cel.values import OPERATORS, EvaluationError, kind, truth
from terret.policy.document import Policy, Sections
from terret.policy.expressions import Expression
from terret.policy.patterns import Glob, Pattern
from terret.policy.problems import Problem
from terret.policy.sections.steering import SteeringRule

_MOST_CASES = 2048
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "in")
_ANCHOR = re.compile(r"[$^]|\\[AzbB]")
_TOOL = Node("name", "tool")

Case = dict[str, Any]
Test = Callable[[Case], Any]
Clause = tuple[Expression | None, bool]
"""A condition, and the value that it must have."""


def dead_rules(policy: Policy) -> Iterator[Problem]:
    sections = policy.sections
    for at, noun, tools, clauses in _rules(sections):
        if all(not condition or condition.source == str(wanted).lower() for condition, wanted in clauses):
            continue  # it is plainly meant to fire every time
        results = _results(sections, tools, clauses)
        if results == {False}:
            yield Problem(policy.file, policy.tree.line_of(*at), f"{noun} can never fire.", "Check its conditions.")
        elif results == {True}:
            fix = "Check its conditions, or leave them out if that is meant."
            yield Problem(policy.file, policy.tree.line_of(*at), f"{noun} always fires.", fix)
    for place, rule in enumerate(sections.steering):
        if rule.allows_nothing:
            message = f"The steering rule `{rule.name}` can never fire: it allows no tool, or no value."
            yield Problem(
                policy.file, policy.tree.line_of("steering", place), message, "To forbid a call, use a guard."
            )
        elif earlier := next((each for each in sections.steering[:place] if _hides(each, rule, sections)), None):
            message = f"The steering rule `{rule.name}` can never fire: `{earlier.name}` always fits before it."
            yield Problem(policy.file, policy.tree.line_of("steering", place), message, "Put the narrower rule first.")


def _rules(sections: Sections) -> Iterator[tuple[Keys, str, tuple[Glob, ...], list[Clause]]]:
    for at, guard in enumerate(sections.guards):
        yield ("guards", at), f"The guard `{guard.name}`", guard.tool, [(guard.when, True), (guard.require, False)]
    for at, rewrite in enumerate(sections.rewrites):
        yield ("rewrites", at), f"The rewrite `{rewrite.name}`", rewrite.tool, [(rewrite.when, True)]
    for at, rule in enumerate(sections.steering):
        yield ("steering", at), f"The steering rule `{rule.name}`", (), [(rule.when, True)]
    for key, noun in (("notes", "note"), ("remedies", "remedy")):
        for at, remark in enumerate(getattr(sections.regulation, key)):
            # Beside a pattern, a condition that is always true does not make the rule always fire.
            if not remark.pattern or _results(sections, (), [(remark.when, True)]) == {False}:
                yield ("regulation", key, at), f"The {noun} `{remark.name}`", (), [(remark.when, True)]
    for name, sources in sections.facts.items():
        for at, source in enumerate(sources):
            yield ("facts", name, at), f"This source of the fact `{name}`", (), [(source.when, True)]


def _hides(earlier: SteeringRule, rule: SteeringRule, sections: Sections) -> bool:
    """A rule whose `say` or `narrow` cannot be evaluated is passed over, so one with expressions there hides none."""
    if earlier.allows_nothing or any(path != ("when",) for path, _ in earlier.expressions()):
        return False
    if earlier.when is None:
        return True
    fires = _results(sections, (), [(rule.when, True)]) != {False}
    return fires and _results(sections, (), [(rule.when, True), (earlier.when, False)]) == {False}


def _results(sections: Sections, tools: tuple[Glob, ...], clauses: list[Clause]) -> set[bool]:
    """Whether all the clauses hold, in each case. Empty if there are too many cases to try."""
    terms = _Terms(sections)
    tests = [(terms.test(parse(condition.source)), wanted) for condition, wanted in clauses if condition]
    values = terms.values(tools)
    if prod(map(len, values.values())) > _MOST_CASES:
        return set()
    cases = [dict(zip(values, each, strict=True)) for each in product(*values.values())]
    try:
        return {all(truth(test(case)) is wanted for test, wanted in tests) for case in cases}
    except EvaluationError:  # a term is compared with values of two types
        return set()


class _Terms:
    """The parts of some conditions that depend on the conversation, each known by its syntax."""

    def __init__(self, sections: Sections) -> None:
        self._let = sections.let
        self._lets: dict[str, Test] = {}
        self._nodes: dict[str, Node] = {}
        self._constants: defaultdict[str, list[Any]] = defaultdict(list)

    def test(self, node: Node) -> Test:
        if (constant := _constant(node)) is not None or _matches_anything(node):
            return lambda _: True if constant is None else constant
        if node.kind == "name" and node.value in self._let:
            return self._named(node.value)
        if node.kind == "operator" and node.value in ("!", "&&", "||"):
            parts, join = [self.test(child) for child in node.children], any if node.value == "||" else all
            return lambda case: join(truth(part(case)) for part in parts) is (node.value != "!")
        if node.kind == "operator" and node.value in _COMPARISONS:
            (left, right), compare = node.children, OPERATORS[node.value]
            first, second = _constant(left), _constant(right)
            if first is not None and second is not None:
                return lambda _: compare(first, second)
            if second is not None and isinstance(second, list) == (node.value == "in"):
                key = self._term(left, second if isinstance(second, list) else [second])
                return lambda case: compare(case[key], second)
            if first is not None and node.value != "in" and not isinstance(first, list):
                key = self._term(right, [first])
                return lambda case: compare(first, case[key])
        key = self._term(node, [True])
        return lambda case: case[key]

    def values(self, tools: tuple[Glob, ...]) -> dict[str, list[Any]]:
        return {key: _values(node, self._constants[key], tools) for key, node in self._nodes.items()}

    def _named(self, name: str) -> Test:
        """Worked out once in each case, since `let` values may build on one another many times over."""
        if name not in self._lets:
            self._lets[name] = self.test(parse(self._let[name].source))
        test = self._lets[name]
        return lambda case: case[name] if name in case else case.setdefault(name, test(case))

    def _term(self, node: Node, constants: list[Any]) -> str:
        key = repr(node)
        self._nodes[key] = node
        self._constants[key] += constants
        return key


def _constant(node: Node) -> Any:
    """None if it is not one."""
    if node.kind == "list":
        items = [_constant(child) for child in node.children]
        return None if any(item is None or isinstance(item, list) for item in items) else items
    return node.value if node.kind == "constant" else None


def _matches_anything(node: Node) -> bool:
    if node.kind not in ("function", "method") or not node.children:
        return False
    text = _constant(node.children[-1])
    if node.value == "matches" and isinstance(text, str):
        return not _ANCHOR.search(text) and Pattern(text).search("")
    return node.value in ("contains", "startsWith", "endsWith") and text == ""


def _values(node: Node, constants: list[Any], tools: tuple[Glob, ...]) -> list[Any]:
    if node == _TOOL and tools and all(tool.literal for tool in tools):
        return [tool.source for tool in tools]
    function = node.value if node.kind in ("function", "method") else ""
    if {kind(each) for each in constants} == {"number"}:
        least = [0] if function in ("size", "count") else []
        known = sorted({*constants, *least})
        values = [known[0] - 1, *known, *((low + high) / 2 for low, high in pairwise(known)), known[-1] + 1]
        return [value for value in values if not least or value >= 0]
    if {kind(each) for each in constants} == {"string"}:
        return list({"", *constants, *(text + "\0" for text in constants)})
    return [True, False]
