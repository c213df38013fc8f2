"""Guards whose `when` rules a call out by its tool's name alone.

A guard on every tool often begins so. That is then worked out once for each name, and not for each call.
"""

from typing import Any, NoReturn

from terret.policy.expressions import EvaluationError, Expression
from terret.policy.rules import PolicyScope
from terret.policy.sections.guards import Guard


class _NeedsMoreError(Exception):
    """Not an `EvaluationError`, so that no operator passes over it."""


class _ToolOnly(dict[str, Any]):
    """A guard's variables, of which only `tool` and what `let` makes of it can be read."""

    def __init__(self, scope: PolicyScope, tool: str) -> None:
        super().__init__(tool=tool)
        self._let = scope.policy.sections.let

    def __missing__(self, name: str) -> Any:
        value = self[name] = self.value_of(self._let.get(name))
        return value

    def answer(self, function: str, values: tuple[Any, ...]) -> NoReturn:
        raise _NeedsMoreError

    def value_of(self, expression: Expression | None) -> Any:
        if expression is None or expression.calls_plugins:
            raise _NeedsMoreError
        return expression.evaluate(self)


def passes_every_call(guard: Guard, scope: PolicyScope, tool: str) -> bool:
    try:
        return _ToolOnly(scope, tool).value_of(guard.when) is False
    except (_NeedsMoreError, EvaluationError):
        return False
