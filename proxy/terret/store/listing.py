"""Lists of episodes. A filtered list also counts the turns or hits that it was chosen by, as the overview does."""

from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import fields
from sqlalchemy import ColumnElement, Connection, FromClause, Select, bindparam, func, literal, select

from terret.store.aggregates import period_of
from terret.store.column_text import label
from terret.store.episodes import SUCCESS
from terret.store.search import NEWEST, episodes_saying
from terret.store.tables import episode_tallies, episode_totals, episodes, tallies, totals
from terret.store.turn_totals import Figure

PAGE = 50

_LARGEST_ID = 2**63 - 1


class Filter(Struct, frozen=True):
    """An episode must meet all that are set."""

    since: float = 0
    until: float = 0
    """The period in which it was active, or had the turns and hits below. Those are known to the minute."""
    client: str = ""
    text: str = ""
    """Its name, its task, or words that one of its turns has."""
    task: str = ""
    result: Literal["", "success", "failure", "rewarded", "unrewarded"] = ""

    # It has a turn that meets these three.
    figure: Figure | None = None
    model: str | None = None
    ending: str = ""

    # It has a hit, which is one intervention, that meets these four.
    layer: str = ""
    kind: str = ""
    rule: str | None = None
    tool: str = ""


class Summary(Struct, frozen=True):
    id: int
    name: str
    owner: str
    task: str
    parent: str
    title: str
    """The start of the first thing that the user said."""
    model: str
    started: float
    updated: float
    turns: int
    interventions: int
    reward: float | None
    held_out: bool | None
    imported: bool
    counted: int = 0
    shadowed: int = 0
    """Its share of the page's."""


class Page(Struct, frozen=True):
    episodes: tuple[Summary, ...]
    offset: int
    size: int
    total: int
    """How many episodes match, on all pages."""
    unit: Literal["", "turns", "extra_calls", "hits"]
    counted: int
    """How many of the unit they have that match."""
    shadowed: int
    """Hits besides, which were not acted on."""
    gone: int
    """How many more the overview counts, since its counts outlive the episodes."""
    searched: int | None
    """If the search stopped before the oldest turns, after how many that match."""


_COLUMNS = [episodes.c[column.name] for column in fields(Summary) if column.name in episodes.c]


def listing(connection: Connection, wanted: Filter, offset: int, size: int) -> Page:
    """The most recently active first. An offset past the end gives the last page."""
    row, said = episodes.c, episodes_saying(connection, wanted.text)
    conditions = list(_of_episodes(connection, wanted, said))
    of_hits, of_turns = _counts_hits(wanted), bool(wanted.figure or wanted.ending or wanted.model is not None)
    source: FromClause = episodes
    counts: list[ColumnElement[int]] = [literal(0), literal(0)]
    if of_hits or of_turns:
        found = _by_episode(wanted, of_hits).subquery()
        source, counts = found.join(episodes, found.c.episode == row.id), [found.c.counted, found.c.shadowed]
        if of_hits and (wanted.figure or wanted.ending):
            conditions.append(row.id.in_(select(_by_episode(wanted, of_hits=False).subquery().c.episode)))
    else:
        conditions += [row.updated >= wanted.since] * bool(wanted.since)
        conditions += [row.started < wanted.until] * bool(wanted.until)

    sums = select(func.count(), *map(func.sum, counts)).select_from(source).where(*conditions)
    total, counted, shadowed = (int(value or 0) for value in connection.execute(sums).one())
    offset = max(0, min(offset, (total - 1) // size * size))
    query = select(*_COLUMNS, *counts).select_from(source).where(*conditions)
    rows = connection.execute(
        query.order_by(row.updated.desc(), row.id.desc()).offset(offset).limit(size * (total > 0))
    )
    unit: Any = "hits" if of_hits else "extra_calls" if wanted.figure == "extra_calls" else "turns" * of_turns
    return Page(
        episodes=tuple(Summary(*each[:-2], *map(int, each[-2:])) for each in rows),
        offset=offset,
        size=size,
        total=total,
        unit=unit,
        counted=counted,
        shadowed=shadowed,
        gone=max(0, _ever_counted(connection, wanted, of_hits) - counted - shadowed) if unit else 0,
        searched=NEWEST if len(said) == NEWEST else None,
    )


def begun(connection: Connection, client: str, before: int | None) -> tuple[list[Summary], int | None]:
    """The latest to begin first, so that new turns move none to another page. Also gives the next page's `before`."""
    query = select(*_COLUMNS).where(*_equal(episodes, owner=client or None))
    if before is not None:
        query = query.where(episodes.c.id < max(0, min(before, _LARGEST_ID)))
    found = [Summary(*row) for row in connection.execute(query.order_by(episodes.c.id.desc()).limit(PAGE + 1))]
    return found[:PAGE], found[PAGE - 1].id if len(found) > PAGE else None


def summary(connection: Connection, name: str, owner: str) -> Summary | None:
    row = connection.execute(select(*_COLUMNS).where(*_equal(episodes, name=name, owner=owner))).first()
    return Summary(*row) if row else None


def _counts_hits(wanted: Filter) -> bool:
    return bool(wanted.layer or wanted.kind or wanted.tool or wanted.rule is not None)


def _counting(table: FromClause, wanted: Filter, of_hits: bool) -> Select[Any]:
    """The filter's counts from a table of totals, or of tallies. Those by episode and by period are alike."""
    row = table.c
    if of_hits:
        named = {"layer": wanted.layer or None, "kind": wanted.kind or None, "tool": wanted.tool or None}
        query = select(func.sum(row.acted).label("counted"), func.sum(row.shadowed).label("shadowed"))
        return query.where(*_equal(table, **named, rule=wanted.rule, model=wanted.model))
    figure = row[wanted.figure or "turns"]
    query = select(func.sum(figure).label("counted"), literal(0).label("shadowed"))
    return query.where(figure > 0, *_equal(table, model=wanted.model, ending=wanted.ending or None))


def _by_episode(wanted: Filter, of_hits: bool) -> Select[Any]:
    table = episode_tallies if of_hits else episode_totals
    query = _counting(table, wanted, of_hits).add_columns(table.c.episode).group_by(table.c.episode)
    return query.where(table.c.start >= int(wanted.since), table.c.start < (int(wanted.until) or _LARGEST_ID))


def _ever_counted(connection: Connection, wanted: Filter, of_hits: bool) -> int:
    """What the counts by period have for this filter, or 0 if they cannot tell."""
    if wanted.text.strip() or wanted.task or wanted.result or wanted.ending or (of_hits and wanted.figure):
        return 0

    def counted_since(start: float) -> int:
        period = period_of(tallies if of_hits else totals, start, wanted.client)
        return sum(int(value or 0) for value in connection.execute(_counting(period, wanted, of_hits)).one())

    return counted_since(wanted.since) - (counted_since(wanted.until) if wanted.until else 0)


def _of_episodes(connection: Connection, wanted: Filter, said: list[int]) -> Iterator[ColumnElement[bool]]:
    row = episodes.c
    if text := wanted.text.strip():
        named = select(row.id).where((row.name == label(text)) | (row.task == label(text))).limit(NEWEST)
        ids = list({*connection.scalars(named), *said})
        yield row.id.in_(bindparam("ids", ids, expanding=True, literal_execute=True))
    yield from _equal(episodes, owner=wanted.client or None, task=wanted.task or None)
    results = {
        "success": row.reward >= SUCCESS,
        "failure": row.reward < SUCCESS,
        "rewarded": row.reward.is_not(None),
        "unrewarded": row.reward.is_(None),
    }
    if wanted.result in results:
        yield results[wanted.result]


def _equal(table: FromClause, **values: str | None) -> list[ColumnElement[bool]]:
    return [table.c[name] == label(value) for name, value in values.items() if value is not None]
