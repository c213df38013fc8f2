"""Step and token budgets.

A note must be the same whenever its history is read again, and usage is not part of a history. So tokens are
estimated from the history's length.
"""

from terret.core.wording import Wording
from terret.layers.history import Event
from terret.policy.sections.regulation import Budget

CHARACTERS_A_TOKEN = 4


class BudgetTracker:
    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._limits = {unit: limit for unit, limit in (("steps", budget.steps), ("tokens", budget.tokens)) if limit}
        self._steps = self._characters = 0
        self._warned: set[str] = set()
        self._told_in = 0

    def feed(self, event: Event) -> None:
        if self._limits:
            message = event.message
            self._steps = event.turn
            self._characters += len(message.text) + sum(len(call.name) + len(call.arguments) for call in message.calls)
            self._characters += sum(len(result.text) for result in message.results)

    def share(self, unit: str) -> float:
        return self._used(unit) / self._limits[unit] if unit in self._limits else 0.0

    def warning(self, wording: Wording) -> tuple[str, str] | None:
        """The budget and what to say of it: one warning before its end, then a word on every turn after it."""
        if self._told_in == self._steps:
            return None
        for unit in sorted(self._limits, key=self.share, reverse=True):
            used, limit = self._used(unit), self._limits[unit]
            near = self.share(unit) >= self._budget.warn_at or (unit == "steps" and used == limit - 1)
            if used >= limit or (near and unit not in self._warned):
                self._warned.add(unit)
                self._told_in = self._steps
                return unit, wording.say("budget.spent" if used >= limit else f"budget.{unit}", used=used, limit=limit)
        return None

    def _used(self, unit: str) -> int:
        return self._steps if unit == "steps" else self._characters // CHARACTERS_A_TOKEN
