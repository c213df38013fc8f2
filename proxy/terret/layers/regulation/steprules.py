"""A policy's conditions on one step."""

from functools import cached_property
from typing import Any

from terret.core.jsontext import JsonError, loads
from terret.core.transcript import Step
from terret.policy.expressions import EvaluationError
from terret.policy.sections.regulation import StepRule


class Examined:
    """A step, parsed only if an expression needs it, and then once."""

    def __init__(self, step: Step) -> None:
        self._step = step

    @cached_property
    def scope(self) -> dict[str, Any]:
        call, text = self._step.call, self._step.result.text
        try:
            result = loads(text)
        except JsonError:
            result = text
        return {"tool": call.name, "args": call.parsed() or {}, "result": result, "text": text}

    def meets(self, rule: StepRule) -> bool:
        """Results vary in shape, so a condition that cannot be evaluated is not met."""
        if rule.tool and not any(glob.covers(self._step.call.name) for glob in rule.tool):
            return False
        if rule.pattern and not rule.pattern.search(self._step.result.text):
            return False
        try:
            return rule.when is None or rule.when.holds(self.scope)
        except EvaluationError:
            return False
