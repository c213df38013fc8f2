"""Deleting episodes: one on request, or those with no reward once they are too old or too many."""

from collections.abc import Iterator, Sequence

from sqlalchemy import ColumnElement, Connection, delete, exists, func, select

from terret.store.counting import DAY, MINUTE
from terret.store.database import Database
from terret.store.figures import MINUTES_KEPT
from terret.store.grants import expire_grants
from terret.store.keeping import Keeping
from terret.store.pins import expire_pins
from terret.store.reading import with_subagents
from terret.store.tables import episodes, marks, pieces, tallies, totals, turns, uses

_EPISODES_A_STEP, _PINS_A_STEP = 50, 5000


def delete_episodes(connection: Connection, ids: Sequence[int]) -> None:
    """With the pieces that no other episode uses. No other writer may be at work."""
    other = uses.alias()
    shared = exists().where(other.c.digest == uses.c.digest, other.c.episode.not_in(ids))
    own = select(uses.c.digest).where(uses.c.episode.in_(ids), ~shared)
    connection.execute(delete(pieces).where(pieces.c.digest.in_(own)))
    for table in (uses, marks, turns):
        connection.execute(delete(table).where(table.c.episode.in_(ids)))
    connection.execute(delete(episodes).where(episodes.c.id.in_(ids)))


def sweep(database: Database, keeping: Keeping, now: float) -> Iterator[None]:
    """Each step is one short transaction, so that turns can be written in between."""
    with database.reading() as connection:
        expired = episodes.c.updated <= _cutoff(connection, keeping, now)
        ids = list(connection.scalars(select(episodes.c.id).where(expired, _expendable()).order_by(episodes.c.updated)))
    for at in range(0, len(ids), _EPISODES_A_STEP):
        with database.writing(alone=True) as connection:
            # A turn or a reward may have come since.
            still = select(episodes).where(episodes.c.id.in_(ids[at : at + _EPISODES_A_STEP]), expired, _expendable())
            family = with_subagents(connection, connection.execute(still).all())
            delete_episodes(connection, [row.id for row in family if row.reward is None and not row.imported])
        yield
    more = True
    while more:
        with database.writing() as connection:
            more = expire_pins(connection, now, _PINS_A_STEP) == _PINS_A_STEP
            more |= expire_grants(connection, now, _PINS_A_STEP) == _PINS_A_STEP
            for table in (totals, tallies):
                connection.execute(delete(table).where(table.c.span == MINUTE, table.c.start < now - MINUTES_KEPT - 60))
        yield


def _expendable() -> ColumnElement[bool]:
    """A subagent stays as long as an episode above it does."""
    row, parent = episodes.c, episodes.alias().c
    lasting = parent.reward.is_not(None) | parent.imported | parent.subagent
    sheltered = row.subagent & exists().where(parent.name == row.parent, parent.owner == row.owner, lasting)
    return row.reward.is_(None) & ~row.imported & ~sheltered


def _cutoff(connection: Connection, keeping: Keeping, now: float) -> float:
    """The latest time at which an episode that must go was last active."""
    row = episodes.c
    by_age = now - keeping.days * DAY if keeping.days else -1.0
    if not keeping.size or (connection.scalar(select(func.sum(row.size)).where(_expendable())) or 0) <= keeping.size:
        return by_age
    taken = func.sum(row.size).over(order_by=row.updated.desc()).label("taken")
    newest = select(row.updated, taken).where(_expendable()).subquery()
    by_size: float = connection.scalar(select(func.max(newest.c.updated)).where(newest.c.taken > keeping.size)) or 0.0
    return max(by_age, by_size)
