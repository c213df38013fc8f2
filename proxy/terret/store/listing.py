"""The list of episodes, newest first, a page at a time."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import fields
from sqlalchemy import ColumnElement, Connection, bindparam, exists, select

from terret.store.column_text import label
from terret.store.episodes import SUCCESS
from terret.store.search import NEWEST, episodes_saying
from terret.store.tables import episodes, marks

LONGEST_PAGE = 200

_MARKS = ("rule", "tool", "kind", "ending", "layer", "model")  # likely the rarest first
_LARGEST_ID = 2**63 - 1


class Filter(Struct, frozen=True):
    """An episode must meet all that are set."""

    text: str = ""
    """Its name, its task, or words that one of its turns has."""
    owner: str = ""
    task: str = ""
    model: str = ""
    layer: str = ""
    kind: str = ""
    rule: str = ""
    tool: str = ""
    """A tool on which Terret stepped in."""
    ending: str = ""
    result: Literal["", "success", "failure", "unrewarded"] = ""
    intervened: bool = False


class Summary(Struct, frozen=True):
    id: int
    name: str
    owner: str
    task: str
    parent: str
    title: str
    """The start of the first user message."""
    model: str
    started: float
    updated: float
    turns: int
    interventions: int
    reward: float | None
    held_out: bool | None
    imported: bool


class Page(Struct, frozen=True):
    episodes: tuple[Summary, ...]
    next: int | None
    """The `before` of the next page, if there is one."""


def listing(connection: Connection, wanted: Filter, before: int | None, limit: int) -> Page:
    limit = max(1, min(limit, LONGEST_PAGE))
    query = select(*(episodes.c[column.name] for column in fields(Summary))).where(*_conditions(connection, wanted))
    order = episodes.c.id
    if marked := [label(f"{name}:{value}") for name in _MARKS if (value := getattr(wanted, name))]:
        # Walk the first mark's own index, so that a rare one does not cost a pass over every episode.
        first = marks.alias()
        query = query.join_from(first, episodes, first.c.episode == episodes.c.id).where(first.c.mark == marked[0])
        query = query.where(*(exists().where(marks.c.mark == mark, marks.c.episode == order) for mark in marked[1:]))
        order = first.c.episode
    if before is not None:
        query = query.where(order < max(0, min(before, _LARGEST_ID)))
    found = [Summary(*row) for row in connection.execute(query.order_by(order.desc()).limit(limit + 1))]
    return Page(tuple(found[:limit]), found[limit - 1].id if len(found) > limit else None)


def _conditions(connection: Connection, wanted: Filter) -> Iterator[ColumnElement[bool]]:
    row = episodes.c
    if text := wanted.text.strip():
        named = select(row.id).where((row.name == label(text)) | (row.task == label(text))).limit(NEWEST)
        ids = [*connection.scalars(named), *episodes_saying(connection, text)]
        yield row.id.in_(bindparam("ids", ids, expanding=True, literal_execute=True))
    if wanted.owner:
        yield row.owner == label(wanted.owner)
    if wanted.task:
        yield row.task == label(wanted.task)
    if wanted.intervened:
        yield row.interventions > 0
    results = {"success": row.reward >= SUCCESS, "failure": row.reward < SUCCESS, "unrewarded": row.reward.is_(None)}
    if wanted.result in results:
        yield results[wanted.result]
