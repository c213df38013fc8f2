"""The scope: the filters that run through all pages. `static/scope.js` sends them with every query."""

import time
from dataclasses import dataclass
from typing import Literal

from terret.store.turn_totals import DAY, HOUR, MINUTE

_SPANS = {"hour": (HOUR, MINUTE), "day": (DAY, HOUR), "week": (7 * DAY, HOUR), "month": (30 * DAY, DAY)}


@dataclass(frozen=True, kw_only=True)
class Scope:
    period: Literal["hour", "day", "week", "month", "all"] = "day"
    client: str = ""

    @property
    def step(self) -> int:
        """The seconds that a column of a chart covers."""
        return DAY if self.period == "all" else _SPANS[self.period][1]

    def start(self) -> int:
        """On a whole step, so that a chart's columns add up to the figures beside it."""
        if self.period == "all":
            return 0
        return (int(time.time() - _SPANS[self.period][0]) // self.step + 1) * self.step
