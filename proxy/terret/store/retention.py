"""Deleting episodes: one on request, or those with no reward once they are too old or too many."""

import time
from collections.abc import Iterator, Sequence

from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, delete, exists, false, func, or_, select, update

from terret.store.aggregates import MINUTES_KEPT
from terret.store.database import Database
from terret.store.grants import expire_grants
from terret.store.options import DEFAULT_DAYS, DEFAULT_SIZE, StorageOptions
from terret.store.pins import expire_pins
from terret.store.questions import delete_questions, questions_quoting
from terret.store.reading import with_subagents
from terret.store.settings import read_settings, write_settings
from terret.store.stored_holds import expire_holds
from terret.store.tables import (
    costs,
    episode_tallies,
    episode_totals,
    episodes,
    marks,
    pieces,
    runs,
    tallies,
    totals,
    turns,
    uses,
)
from terret.store.turn_totals import DAY, MINUTE

_EPISODES_A_STEP, _PINS_A_STEP = 50, 5000


class Losses(Struct, frozen=True):
    subagents: int
    questions: int
    answers: tuple[str, ...]
    """The rules that were given in answer to those questions."""
    runs: int


def delete_turns(connection: Connection, ids: Sequence[int]) -> None:
    """Delete these episodes' turns, and the pieces that only they use. No other writer may be at work."""
    other = uses.alias()
    shared = exists().where(other.c.digest == uses.c.digest, other.c.episode.not_in(ids))
    own = select(uses.c.digest).where(uses.c.episode.in_(ids), ~shared)
    connection.execute(delete(pieces).where(pieces.c.digest.in_(own)))
    for table in (uses, turns, episode_totals, episode_tallies):
        connection.execute(delete(table).where(table.c.episode.in_(ids)))
    sums = dict.fromkeys(("turns", "interventions", "size", "cost", "priced_calls", "unpriced_calls"), 0)
    connection.execute(update(episodes).where(episodes.c.id.in_(ids)).values(sums))


def delete_episodes(connection: Connection, ids: Sequence[int], runs_expire: float = 0) -> None:
    """Also deletes what may quote them. Such runs of `evolve` and `review` stay until `runs_expire`."""
    if not ids:
        return
    delete_questions(connection, ids)
    delete_turns(connection, ids)
    connection.execute(delete(marks).where(marks.c.episode.in_(ids)))
    connection.execute(delete(episodes).where(episodes.c.id.in_(ids)))
    later = or_(runs.c.expires.is_(None), runs.c.expires > runs_expire)
    connection.execute(update(runs).where(_may_quote(ids), later).values(expires=runs_expire))
    connection.execute(delete(runs).where(runs.c.expires <= time.time()))


def deleted_with(connection: Connection, ids: Sequence[int]) -> Losses:
    """What `delete_episodes` would take besides the first of these episodes."""
    questions = questions_quoting(connection, ids)
    answers = tuple(question.answer.rule for question in questions if question.answer and question.answer.rule)
    quoting = connection.scalar(select(func.count()).select_from(runs).where(_may_quote(ids))) or 0
    return Losses(len(ids) - 1, len(questions), answers, quoting)


def _may_quote(ids: Sequence[int]) -> ColumnElement[bool]:
    return or_(runs.c.last_episode.is_(None), runs.c.last_episode >= min(ids))


def remember_limits(database: Database, storage: StorageOptions) -> None:
    """Store the retention flags, so that a later start without them keeps the same limits."""
    if given := _given(storage):
        with database.writing() as connection:
            write_settings(connection, given)


def sweep(database: Database, storage: StorageOptions, now: float) -> Iterator[None]:
    """Each step is one short transaction, so that turns can be written in between."""
    with database.reading() as connection:
        expired = _expired(connection, read_settings(connection) | _given(storage), now)
        ids = list(connection.scalars(select(episodes.c.id).where(expired, _expendable()).order_by(episodes.c.updated)))
    for at in range(0, len(ids), _EPISODES_A_STEP):
        with database.writing(alone=True) as connection:
            # A turn or a reward may have come since.
            still = select(episodes).where(episodes.c.id.in_(ids[at : at + _EPISODES_A_STEP]), expired, _expendable())
            family = with_subagents(connection, connection.execute(still).all())
            # Something expires all the time, so without a day's grace nobody would get to read a run.
            gone = [row.id for row in family if row.reward is None and not row.imported]
            delete_episodes(connection, gone, runs_expire=now + DAY)
        yield
    more = True
    while more:
        with database.writing() as connection:
            more = expire_pins(connection, now, _PINS_A_STEP) == _PINS_A_STEP
            more |= expire_grants(connection, now, _PINS_A_STEP) == _PINS_A_STEP
            expire_holds(connection, now)
            connection.execute(delete(runs).where(runs.c.expires <= now))
            for table in (totals, tallies, costs):
                connection.execute(delete(table).where(table.c.span == MINUTE, table.c.start < now - MINUTES_KEPT - 60))
        yield


def _expendable() -> ColumnElement[bool]:
    """True of an episode that retention may delete. A subagent stays as long as an episode above it does."""
    row, parent = episodes.c, episodes.alias().c
    lasting = parent.reward.is_not(None) | parent.imported | parent.subagent
    sheltered = row.subagent & exists().where(parent.name == row.parent, parent.owner == row.owner, lasting)
    return row.reward.is_(None) & ~row.imported & ~sheltered


def _given(storage: StorageOptions) -> dict[str, float]:
    limits = {"keep_days": storage.days, "keep_size": storage.size}
    return {name: limit for name, limit in limits.items() if limit is not None}


def _expired(connection: Connection, settings: dict[str, float], now: float) -> ColumnElement[bool]:
    """True of an episode that is past either limit."""
    row = episodes.c

    def subject_to(limit: str) -> ColumnElement[bool]:
        """Nobody knows how long the episodes of revision 0001 were to be kept, so only a given limit takes them."""
        return row.id > (0 if limit in settings else int(settings.get("last_inherited_episode", 0)))

    expired: ColumnElement[bool] = false()
    if days := settings.get("keep_days", DEFAULT_DAYS):
        expired |= subject_to("keep_days") & (row.updated <= now - days * DAY)
    size, counted = settings.get("keep_size", DEFAULT_SIZE), subject_to("keep_size") & _expendable()
    if size and (connection.scalar(select(func.sum(row.size)).where(counted)) or 0) > size:
        taken = func.sum(row.size).over(order_by=row.updated.desc()).label("taken")
        newest = select(row.updated, taken).where(counted).subquery()
        cutoff = connection.scalar(select(func.max(newest.c.updated)).where(newest.c.taken > size))
        expired |= subject_to("keep_size") & (row.updated <= cutoff)
    return expired
