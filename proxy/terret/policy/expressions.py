"""Expressions and message templates in a policy. A subclass says which variables and functions they may use."""

import re
from collections.abc import Collection, Mapping
from typing import Any, ClassVar

from terret.policy.cel.compiler import Compiler
from terret.policy.cel.evaluation import run
from terret.policy.cel.functions import Function
from terret.policy.cel.syntax import parse
from terret.policy.cel.values import EvaluationError, UnknownError, as_text, truth
from terret.policy.patterns import Compiled, SourceError
from terret.policy.problems import suggestion

__all__ = ["EvaluationError", "Expression", "StepExpression", "Template", "UnknownError"]

OF_A_STEP = frozenset({"tool", "args", "result", "text"})
MAX_QUOTE = 1000
"""The characters of one value that a message quotes."""

_CLOSER = re.compile(r"\}\}(?!\})")


def check_variables(reads: Collection[tuple[str, str]], variables: Collection[str]) -> None:
    for name in sorted({name for name, _ in reads if name not in variables}):
        fix = f"CEL writes `{name.lower()}`." if name in ("True", "False") else suggestion(name, variables)
        raise SourceError(f"There is no variable `{name}`.", f"{fix} Text needs quotes: '{name}'.".lstrip())


class Expression(Compiled):
    variables: ClassVar[frozenset[str] | None] = None
    """None if they depend on the rest of the file, and are checked with it."""
    functions: ClassVar[Mapping[str, Function]] = {}
    may_consult: ClassVar[bool] = False
    """Only an expression about a draft may. What shapes the prompt must give the same on every later turn."""

    def __init__(self, source: str) -> None:
        super().__init__(source)
        compiler = Compiler(self.functions)
        self._code = compiler.compile(parse(source))
        self.reads = frozenset(compiler.reads)
        """Each variable that it reads, with the field that it takes or "": `("args", "amount")`."""
        self.queries = compiler.queries
        """It calls a function that asks about the conversation."""
        self.calls_plugins = compiler.calls_plugins
        """Then the same variables need not give the same value."""
        self.consults = frozenset(compiler.consults)
        """The functions that it calls which wait for an answer: `verdict`, and async plug-ins."""
        if self.consults and not self.may_consult:
            fix = "Call it from a guard. Here, only a plain function with no I/O will do."
            raise SourceError(f"`{min(self.consults)}` is async, so it cannot shape the prompt or the facts.", fix)
        if self.variables is not None:
            check_variables(self.reads, self.variables)

    def evaluate(self, scope: Mapping[str, Any]) -> Any:
        return run(self._code, scope)

    def holds(self, scope: Mapping[str, Any]) -> bool:
        return truth(run(self._code, scope))


def applies(when: Expression | None, scope: Mapping[str, Any]) -> bool:
    """Whether a rewrite or a steering rule acts. It does not if its `when` needs a fact that is not known."""
    try:
        return when is None or when.holds(scope)
    except UnknownError:
        return False


class Template(Compiled):
    """Text in which each `{{ expression }}` stands for its value. Values are never read as templates themselves."""

    variables: ClassVar[frozenset[str] | None] = None
    expression: ClassVar[type[Expression]] = Expression

    def __init__(self, source: str) -> None:
        super().__init__(source)
        self._parts: list[str | Expression] = []
        at = 0
        while (start := source.find("{{", at)) >= 0:
            if not (end := _CLOSER.search(source, start)):
                raise SourceError("A `{{` is not closed.", "Add `}}`, or write the braces as {{ '{{' }}.")
            self._parts += source[at:start], self.expression(source[start + 2 : end.start()])
            at = end.end()
        self._parts.append(source[at:])
        self.expressions = [part for part in self._parts if isinstance(part, Expression)]
        self.reads = frozenset(read for expression in self.expressions for read in expression.reads)
        if self.variables is not None:
            check_variables(self.reads, self.variables)

    def render(self, scope: Mapping[str, Any], *, blank: str | None = None) -> str:
        """`blank` stands for a value that cannot be computed. Without it, that is an `EvaluationError`."""
        return "".join(part if isinstance(part, str) else _quoted(part, scope, blank) for part in self._parts).strip()


def _quoted(expression: Expression, scope: Mapping[str, Any], blank: str | None) -> str:
    try:
        value = expression.evaluate(scope)
    except EvaluationError:
        if blank is None:
            raise
        return blank
    text = ", ".join(map(as_text, value[:MAX_QUOTE])) if isinstance(value, list) else as_text(value)
    return text if len(text) <= MAX_QUOTE else text[:MAX_QUOTE] + "…"


class StepExpression(Expression):
    """About one call and its result. `result` is parsed if it is data, and `text` is as it came."""

    variables = OF_A_STEP
