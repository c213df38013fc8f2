"""The `steering` section of a policy: what the model is told before it is asked, and what it may then call."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import field

from terret.policy.cel.values import as_text
from terret.policy.expressions import EvaluationError, Expression, Template
from terret.policy.patterns import Glob, Pattern, SourceError
from terret.policy.sections.guards import OF_A_CALL, GuardExpression
from terret.policy.sections.section import Section

UNSEEN = OF_A_CALL | {"calls", "text", "now", "headers"}
"""The guards' variables that steering lacks. There is no draft yet, and a note must be the same on every later turn."""

_SPECIAL = re.compile(r"[\\^$.|?*+()\[\]{}]")


class SteeringExpression(GuardExpression):
    """For what shapes the prompt. There is no draft yet, whose call `just_failed` would be about."""

    may_consult = False
    functions = {name: each for name, each in GuardExpression.functions.items() if name != "just_failed"}  # noqa: RUF012


class SteeringTemplate(Template):
    expression = SteeringExpression


class PatternTemplate(SteeringTemplate):
    """A pattern in which `{{ expression }}` matches its value as plain text, or any entry of a list or key of a map."""

    def __init__(self, source: str) -> None:
        super().__init__(source)
        blank = Pattern("".join(part if isinstance(part, str) else "(?:)" for part in self._parts))
        self._fixed = None if self.expressions else blank

    def pattern(self, scope: Mapping[str, Any]) -> Pattern:
        if self._fixed:
            return self._fixed
        parts = (part if isinstance(part, str) else _any_of(part.evaluate(scope)) for part in self._parts)
        try:
            return Pattern("".join(parts))
        except SourceError:
            raise EvaluationError("the pattern does not compile with these values") from None


def _any_of(value: Any) -> str:
    values = list(value) if isinstance(value, list | dict) else [value]
    if not values or None in values:
        raise EvaluationError("the pattern has no value to match")
    return "(?:" + "|".join(_SPECIAL.sub(r"\\\g<0>", as_text(each)) for each in values) + ")"


class Choice(Section, frozen=True):
    """What one parameter may be on this turn. It has one of `values` and `pattern`."""

    values: SteeringExpression | tuple[Any, ...] | None = None
    """A list, or CEL that gives a list or a map whose keys are used."""
    pattern: PatternTemplate | None = None
    """An RE2 pattern to be found in the value. `{{ expression }}` matches its value as plain text."""

    def __post_init__(self) -> None:
        if (self.values is None) == (self.pattern is None):
            raise SourceError("A parameter is narrowed by one of `values` and `pattern`.", "Give it just one.")


class SteeringRule(Section, frozen=True, kw_only=True):
    name: str
    when: SteeringExpression | None = None
    """CEL, about the conversation so far. The first rule for which it is true applies."""
    say: SteeringTemplate | None = None
    """Added to the latest message or result. `{{ expression }}` stands for its value."""
    only: tuple[Glob, ...] | None = None
    """The tools allowed on this turn. One of them must be called."""
    narrow: dict[str, dict[str, Choice]] = field(default_factory=dict)
    """By tool and then by parameter, what it may be on this turn."""

    @property
    def allows_nothing(self) -> bool:
        """Its `only`, or a list of `values`, is empty as written."""
        return self.only == () or any(each.values == () for tool in self.narrow.values() for each in tool.values())

    def expressions(self) -> Iterator[tuple[tuple[str, ...], Expression]]:
        """Each with its path in the rule."""
        parts: list[tuple[tuple[str, ...], object]] = [(("when",), self.when), (("say",), self.say)]
        for tool, choices in self.narrow.items():
            parts += ((("narrow", tool, name), choice.pattern or choice.values) for name, choice in choices.items())
        for path, part in parts:
            found = part.expressions if isinstance(part, Template) else [part]
            yield from ((path, each) for each in found if isinstance(each, Expression))
