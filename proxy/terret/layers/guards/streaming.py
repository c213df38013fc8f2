"""Keeps back streamed prose that a guard on the answer may yet reject, since what has streamed cannot be taken back."""

import re
from contextlib import suppress

from terret.core.messages import Draft
from terret.layers.context import LayerContext
from terret.layers.guards.evaluation import guard_findings
from terret.layers.guards.variables import GuardVariables
from terret.policy.expressions import EvaluationError, Expression
from terret.policy.rules import PolicyScope
from terret.policy.sections.guards import Guard

_UP_TO_LAST_STOP = re.compile(r".*(?:[.!?]\s|[\n\u3002\uff01\uff1f])", re.DOTALL)
_GROWTH = 1.02
"""Guards read the text from its start, so a long one is judged again only when it has grown by this much."""


class AnswerWatch:
    """Lets prose go a sentence at a time, while the guards have nothing against the text so far."""

    def __init__(self, context: LayerContext) -> None:
        self._context, self._text = context, ""
        self._judged = self._cleared = 0

    def feed(self, piece: str) -> int:
        """How many characters from the reply's start may leave."""
        start = len(self._text)
        self._text += piece
        sentences = _UP_TO_LAST_STOP.match(self._text, max(start - 1, 0))
        if sentences and sentences.end() > self._judged * _GROWTH:
            self._judged = sentences.end()
            if all(finding.shadow for finding in guard_findings(Draft(self._text[: self._judged]), self._context)):
                self._cleared = self._judged
        return self._cleared


def may_reject_answer(context: LayerContext) -> bool:
    """False where the conversation alone shows that no guard will fire, whatever the answer says."""
    return any(_may_fire(guard, scope, context) for guard, scope in context.live.answer_guards)


def may_deny_text(context: LayerContext, *, layer_acts: bool) -> bool:
    """The same, of the guards that block. Unless the guards layer acts, those are the `deny` guards."""
    return any(
        (guard.blocks if layer_acts else guard.universal) and _may_fire(guard, scope, context)
        for guard, scope in context.live.answer_guards
    )


def _may_fire(guard: Guard, scope: PolicyScope, context: LayerContext) -> bool:
    variables = GuardVariables(context, scope, "", [], None)
    for condition, fires_on in ((guard.when, True), (guard.require, False)):
        with suppress(EvaluationError):
            if (
                condition is not None
                and not _reads_text(condition, scope)
                and condition.holds(variables) is not fires_on
            ):
                return False
    return True


def _reads_text(expression: Expression, scope: PolicyScope) -> bool:
    named = scope.policy.sections.let
    return "verdict" in expression.source or any(
        name in ("text", "calls") or (name in named and _reads_text(named[name], scope)) for name, _ in expression.reads
    )
