"""Sums over a period, from counts that were kept as the turns were written. They outlive the episodes."""

import time
from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import fields
from sqlalchemy import ColumnElement, Connection, Subquery, Table, case, func, select, union_all

from terret.store.column_text import label
from terret.store.episodes import SUCCESS
from terret.store.tables import episodes, tallies, totals
from terret.store.turn_totals import DAY, HOUR, MINUTE, Totals

Dimension = Literal["layer", "kind", "rule", "tool", "model", "client"]

MINUTES_KEPT = 2 * DAY
"""A period that begins earlier than this begins on the hour."""

_MOST_TALLIES = 1000


class Overview(Struct, frozen=True):
    served: Totals
    """Turns that Terret served. Those of imported transcripts are not among them."""
    models: dict[str, Totals]
    episodes: int
    """Stored episodes that were active in the period."""
    turns: int
    """All of their turns."""
    rewarded: int
    successes: int
    mean_reward: float | None
    clients: dict[str, Totals]
    """The busiest first. Turns that were counted before clients were have an empty name."""


class Tally(Struct, frozen=True):
    """A count of interventions. The fields that they were not grouped by are empty."""

    acted: int
    shadowed: int
    layer: str = ""
    kind: str = ""
    rule: str = ""
    tool: str = ""
    model: str = ""
    client: str = ""


def overview(connection: Connection, since: float | None, client: str = "") -> Overview:
    period = period_of(totals, since, client)

    def sums_by(name: str) -> dict[str, Sequence[float]]:
        query = select(period.c[name], *_sums(period)).group_by(name).order_by(func.sum(period.c.turns).desc())
        return {row[0]: row[1:] for row in connection.execute(query)}

    models, row = sums_by("model"), episodes.c
    stored = select(
        func.count(), func.sum(row.turns), func.count(row.reward), func.count(case((row.reward >= SUCCESS, 1)))
    ).add_columns(func.avg(row.reward))
    stored = stored.where(row.updated >= (since or 0), *of_client(row.owner, client))
    count, turns, rewarded, successes, mean = connection.execute(stored).one()
    served = _totals([sum(column) for column in zip(*models.values(), strict=True)])
    by_model = {model: _totals(sums) for model, sums in models.items()}
    by_client = {name: _totals(sums) for name, sums in sums_by("client").items()}
    return Overview(served, by_model, count, int(turns or 0), rewarded, successes, mean, by_client)


def series(connection: Connection, since: float | None, step: int, client: str = "") -> list[tuple[int, Totals]]:
    """Each minute, hour or day (UTC) that had a turn, by its start."""
    query = select(totals.c.start, *_sums(totals)).where(totals.c.span == step, totals.c.start > int(since or 0) - step)
    query = query.where(*of_client(totals.c.client, client))
    return [(row[0], _totals(row[1:])) for row in connection.execute(query.group_by("start").order_by("start"))]


def interventions(
    connection: Connection, by: Sequence[Dimension], since: float | None, client: str = ""
) -> list[Tally]:
    """The commonest first."""
    period = period_of(tallies, since, client)
    groups = [period.c[name] for name in by]
    acted, shadowed = func.sum(period.c.acted), func.sum(period.c.shadowed)
    query = select(acted, shadowed, *groups).group_by(*groups).order_by((acted + shadowed).desc(), *groups)
    rows = connection.execute(query.limit(_MOST_TALLIES))
    return [Tally(int(row[0] or 0), int(row[1] or 0), **dict(zip(by, row[2:], strict=True))) for row in rows]


def of_client(column: ColumnElement[str], client: str) -> list[ColumnElement[bool]]:
    """The condition for one client's rows. An empty name stands for all clients."""
    return [column == label(client)] if client else []


def period_of(table: Table, since: float | None, client: str) -> Subquery:
    """Minutes up to the next hour, hours up to the next day, and days from then on."""
    finest = MINUTE if since and since > time.time() - MINUTES_KEPT else HOUR
    start = int(since or 0) // finest * finest
    hour, day = start + -start % HOUR, start + -start % DAY
    row, rows = table.c, select(table).where(*of_client(table.c.client, client))
    return union_all(
        rows.where(row.span == MINUTE, row.start >= start, row.start < hour),
        rows.where(row.span == HOUR, row.start >= hour, row.start < day),
        rows.where(row.span == DAY, row.start >= day),
    ).subquery()


def _sums(source: Table | Subquery) -> list[Any]:
    return [func.sum(source.c[figure.name]) for figure in fields(Totals)]


def _totals(sums: Sequence[float]) -> Totals:
    kinds: list[Any] = [figure.type for figure in fields(Totals)]
    return Totals(*(kind(value) for kind, value in zip(kinds, sums, strict=False)))
