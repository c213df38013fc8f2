"""The overview, and the list of episodes."""

import time
from dataclasses import dataclass
from typing import Literal

import msgspec

from terret.core.jsontext import JsonObject
from terret.server.api.storage import store_of
from terret.server.proxy import Proxy
from terret.store.turn_totals import DAY, HOUR, MINUTE

_SPANS = {"hour": (HOUR, MINUTE), "day": (DAY, HOUR), "week": (7 * DAY, HOUR), "month": (30 * DAY, DAY)}
_MOST_ROWS = 8


@dataclass(frozen=True, slots=True)
class Period:
    period: Literal["hour", "day", "week", "month"] = "day"

    @property
    def step(self) -> int:
        return _SPANS[self.period][1]

    def since(self) -> int:
        """The period's start, on a whole step, so that a chart's bars add up to the figures beside it."""
        return (int(time.time() - _SPANS[self.period][0]) // self.step + 1) * self.step


def overview(proxy: Proxy, period: Period) -> JsonObject:
    store, since = store_of(proxy, fresh=True), period.since()
    return {
        "overview": store.overview(since),
        "since": since,
        "step": period.step,
        "steps": _SPANS[period.period][0] // period.step,
        "series": store.series(since, period.step),
        "rules": store.interventions(("layer", "kind", "rule"), since)[:_MOST_ROWS],
        "tools": [tally for tally in store.interventions(("tool",), since) if tally.tool][:_MOST_ROWS],
    }


def episodes(proxy: Proxy, given: JsonObject) -> object:
    store = store_of(proxy)
    from terret.store.listing import Filter  # once the store is open, which imports SQLAlchemy under its lock

    before = msgspec.convert(given.get("before"), int | None, strict=False)
    return store.listing(msgspec.convert(given, Filter, strict=False), before)
