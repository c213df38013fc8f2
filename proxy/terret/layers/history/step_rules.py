"""A policy's conditions on one step."""

from collections.abc import Callable

from terret.core.cached_property import cached_property
from terret.core.jsontext import JsonObject
from terret.core.messages import Call
from terret.policy.expressions import EvaluationError
from terret.policy.parsers.results import parsed_result
from terret.policy.sections.regulation import StepRule


class StepView:
    """A step as expressions see it. It is parsed only if one needs it, and then once."""

    def __init__(self, call: Call, text: str) -> None:
        self._call, self._text = call, text

    @cached_property
    def variables(self) -> JsonObject:
        call, text = self._call, self._text
        return {"tool": call.name, "args": call.parsed() or {}, "result": parsed_result(text), "text": text}

    def meets(self, rule: StepRule, variables: Callable[[], JsonObject] | None = None) -> bool:
        """Results vary in shape, so a condition that cannot be evaluated is not met."""
        if rule.tool and not any(glob.covers(self._call.name) for glob in rule.tool):
            return False
        if rule.pattern and not rule.pattern.search(self._text):
            return False
        try:
            return rule.when is None or rule.when.holds(variables() if variables else self.variables)
        except EvaluationError:
            return False
