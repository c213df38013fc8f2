"""What `--controller auto` has learned, and the rewarded episodes that it learns from."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select

from terret.store import bulk
from terret.store.episodes import StoredEpisode
from terret.store.reading import EpisodeLoader
from terret.store.tables import auto_state, episodes

_ROW = 1


class Rewarded(NamedTuple):
    """It changes whenever training would see the episode differently."""

    id: int
    reward: float
    turns: int
    title: str


def read_state(connection: Connection, known: int = -1) -> tuple[int, bytes | None]:
    """Its revision, which is 0 before the first write, and its data unless that revision is `known`."""
    revision = connection.scalar(select(auto_state.c.revision)) or 0
    return revision, None if revision == known else connection.scalar(select(auto_state.c.data))


def write_state(connection: Connection, data: bytes, read_at: int) -> bool:
    """False, with nothing written, if another process has written since that revision was read."""
    unless_newer = (
        "ON CONFLICT (id) DO UPDATE SET revision = excluded.revision, data = excluded.data "
        "WHERE auto_state.revision = excluded.revision - 1 RETURNING revision"
    )
    return bool(bulk.insert(connection, auto_state, [(_ROW, read_at + 1, data)], unless_newer))


def newest_rewarded(connection: Connection, limit: int) -> list[Rewarded]:
    row = episodes.c
    query = select(*(row[name] for name in Rewarded._fields))
    query = query.where(row.reward.is_not(None), row.turns > 0, ~row.imported, ~row.subagent)
    return [Rewarded(*found) for found in connection.execute(query.order_by(row.updated.desc()).limit(limit))]


def without_requests(connection: Connection, ids: Sequence[int]) -> dict[int, StoredEpisode]:
    rows = connection.execute(select(episodes).where(episodes.c.id.in_(ids))).all()
    return {
        row.id: episode for row, episode in zip(rows, EpisodeLoader(connection, rows, None).episodes(), strict=True)
    }
