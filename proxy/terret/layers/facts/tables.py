"""One fact of a policy: the latest value that results gave for each key."""

from collections.abc import Sequence
from typing import Any

from terret.core.jsontext import JsonObject
from terret.policy.cel.values import as_text
from terret.policy.expressions import EvaluationError, UnknownError
from terret.policy.sections.facts import FactSource


class _Known(dict[str, Any]):
    """Keys are text, so that the id 7 finds what was kept under "7"."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __missing__(self, key: object) -> Any:
        if key in self:
            return self[as_text(key)]
        raise UnknownError(f"the {self._name} `{as_text(key)[:100]}` is not known")

    def __contains__(self, key: object) -> bool:
        return super().__contains__(as_text(key))


class Table:
    def __init__(self, name: str, sources: tuple[FactSource, ...]) -> None:
        self.sources = sources
        self._name = name
        self._known = _Known(name)
        self._fed = 0

    def read(self, steps: Sequence[JsonObject]) -> Any:
        """The values by key or, for a fact with no key, its one value."""
        for step in steps[self._fed :]:
            for source in self.sources:
                if step["ok"] and any(tool.covers(step["tool"]) for tool in source.tools):
                    self._learn(source, step)
        self._fed = len(steps)
        if any(source.key for source in self.sources):
            return self._known
        if not self._known:
            raise UnknownError(f"the {self._name} is not known")
        return self._known[""]

    def _learn(self, source: FactSource, step: JsonObject) -> None:
        try:
            items = source.each.evaluate(step) if source.each else [step["result"]]
        except EvaluationError:
            return
        scope = dict(step)
        for scope["item"] in items if isinstance(items, list) else ():
            try:
                if source.when and not source.when.holds(scope):
                    continue
                key = as_text(source.key.evaluate(scope)) if source.key else ""
            except EvaluationError:
                continue
            self._keep(key, source, scope)

    def _keep(self, key: str, source: FactSource, scope: JsonObject) -> None:
        try:
            value = source.value.evaluate(scope) if source.value else scope["item"]
        except EvaluationError:
            # The old value is out of date, and the new one cannot be read.
            value = None
        if value is None:
            self._known.pop(key, None)
        else:
            self._known[key] = value
