"""What model calls cost. A cost that is not known is None, and never 0."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

from msgspec.structs import replace

from terret.core.messages import Usage
from terret.core.record import TurnRecord

_PER = 1_000_000


class Price(NamedTuple):
    """For a million tokens."""

    input: float
    output: float
    cached_input: float
    cache_write: float

    def of(self, usage: Usage) -> float | None:
        if not usage.known:
            return None if any(self) else 0.0
        fresh = max(usage.prompt - usage.cached - usage.cache_written, 0)
        counts = fresh, usage.completion, usage.cached, usage.cache_written
        return sum(rate * min(count, MOST_TOKENS) for rate, count in zip(self, counts, strict=True)) / _PER


MOST_TOKENS = 10**9
"""So that a server's absurd count cannot overflow a sum."""

Prices = Mapping[str, Price]
"""By a model's name, or by a pattern. A name goes before the patterns, and those go in order."""


def priced(record: TurnRecord, prices: Prices) -> TurnRecord:
    """The record with each model call at its own model's price, so that a later change of price leaves it alone."""

    def costed(usage: Usage, model: str) -> Usage:
        price = prices.get(model) or next(
            (each for pattern, each in prices.items() if fnmatchcase(model, pattern)), None
        )
        return replace(usage, cost=price.of(usage)) if price and usage.cost is None else usage

    return replace(
        record,
        attempts=tuple(replace(a, usage=costed(a.usage, a.upstream or record.model)) for a in record.attempts),
        answers=tuple(replace(a, usage=costed(a.usage, a.model)) if a.usage else a for a in record.answers),
    )
