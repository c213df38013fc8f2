"""Writing a batch of turns: one transaction, and one statement for each table.

Rows are written in the order of their keys, so that replicas cannot deadlock.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from msgspec import Struct, field
from sqlalchemy import Connection, select

from terret.core.lru import Lru
from terret.core.record import Episode
from terret.store import bulk, tables
from terret.store.column_text import label
from terret.store.costs import write_costs
from terret.store.counting import write_counts
from terret.store.database import Database
from terret.store.episodes import StoredTurn
from terret.store.options import StorageOptions
from terret.store.packing import STAMP_BYTES, DeltaBase, PackedTurn, Packer

Key = tuple[str, str]
"""An episode's name and owner."""

Preparing = Callable[[Connection], None]
Finishing = Callable[[Connection, dict[Key, int]], None]
"""More to do in the same transaction: before the turns are written, and after, given each episode's id."""

_BASES_BYTES, _BYTES_PER_BASE = 24_000_000, 2_000
_BYTES_PER_ROW = 150  # keys, indexes and slack, for retention by size

_EPISODE_COLUMNS = (
    *("name", "owner", "task", "parent", "subagent", "held_out", "started", "updated"),
    *("turns", "interventions", "size", "model", "title", "fingerprint"),
    *("cost", "priced_calls", "unpriced_calls"),
)
_MERGE_EPISODE = """ON CONFLICT (name, owner) DO UPDATE SET
    task = CASE WHEN episodes.task = '' THEN excluded.task ELSE episodes.task END,
    title = CASE WHEN episodes.title = '' THEN excluded.title ELSE episodes.title END,
    parent = CASE WHEN episodes.turns = 0 THEN excluded.parent ELSE episodes.parent END,
    subagent = CASE WHEN episodes.turns = 0 THEN excluded.subagent ELSE episodes.subagent END,
    held_out = coalesce(episodes.held_out, excluded.held_out),
    started = CASE WHEN excluded.started < episodes.started OR episodes.turns = 0
        THEN excluded.started ELSE episodes.started END,
    updated = CASE WHEN excluded.updated > episodes.updated THEN excluded.updated ELSE episodes.updated END,
    fingerprint = CASE WHEN excluded.updated >= episodes.updated OR episodes.turns = 0
        THEN coalesce(excluded.fingerprint, episodes.fingerprint) ELSE episodes.fingerprint END,
    model = CASE WHEN episodes.model = '' THEN excluded.model ELSE episodes.model END,
    turns = episodes.turns + excluded.turns,
    interventions = episodes.interventions + excluded.interventions,
    cost = episodes.cost + excluded.cost,
    priced_calls = episodes.priced_calls + excluded.priced_calls,
    unpriced_calls = episodes.unpriced_calls + excluded.unpriced_calls,
    size = episodes.size + excluded.size
RETURNING name, owner, id, turns"""


class _MissingBaseError(Exception):
    """A turn builds on one that is gone: it was deleted, or the database was restored to an earlier moment."""


class _EpisodeBatch(Struct):
    """One episode's part of a batch."""

    episode: Episode
    task: str = ""
    brought: int = 0
    """The bytes of the pieces that the store did not have yet."""
    turns: list[PackedTurn] = field(default_factory=list)


def key_of(name: str, owner: str) -> Key:
    return label(name), label(owner)


class Writer:
    """For one thread at a time."""

    def __init__(self, database: Database, storage: StorageOptions) -> None:
        self._database = database
        self.packer = Packer(storage)
        self._bases: Lru[tuple[Key, int], DeltaBase] = Lru(_BASES_BYTES)
        self._in_doubt: tuple[Sequence[object], PackedTurn] | None = None

    def write(
        self,
        batch: Sequence[tuple[Episode, StoredTurn]],
        preparing: Preparing | None = None,
        finishing: Finishing | None = None,
        *,
        alone: bool = False,
    ) -> None:
        """All or nothing. After a failure the same batch may be given again, and is not written twice."""
        if self._was_written(batch):
            return
        try:
            groups = self._packed(batch)
            turns = [packed for group in groups.values() for packed in group.turns]
            with self._database.writing(alone=alone, durable=finishing is not None) as connection:
                if preparing:
                    preparing(connection)
                _check_bases(connection, turns)
                _write_pieces(connection, groups.values())
                ids = _write_episodes(connection, groups)
                _write_turns(connection, turns)
                write_counts(connection, ((key[1], packed) for key, group in groups.items() for packed in group.turns))
                write_costs(connection, ((key[1], each.turn) for key, group in groups.items() for each in group.turns))
                if finishing:
                    finishing(connection, ids)
                self._in_doubt = (batch, turns[-1]) if turns else None
            self._in_doubt = None
        except BaseException as error:
            self._bases = Lru(_BASES_BYTES)
            if not isinstance(error, _MissingBaseError):
                raise
            self.write(batch, preparing, finishing, alone=alone)

    def _was_written(self, batch: Sequence[object]) -> bool:
        """A connection that breaks during a commit leaves its outcome unknown."""
        if self._in_doubt is None or self._in_doubt[0] is not batch:
            return False
        last, row = self._in_doubt[1], tables.turns.c
        with self._database.reading() as connection:
            query = select(row.detail).where(row.episode == last.next_base.episode, row.number == last.next_base.number)
            written: bool = connection.scalar(query) == last.detail
        self._in_doubt = None
        return written

    def _packed(self, batch: Iterable[tuple[Episode, StoredTurn]]) -> dict[Key, _EpisodeBatch]:
        groups: dict[Key, _EpisodeBatch] = {}
        for episode, turn in batch:
            key = key_of(episode.name, episode.owner)
            group = groups.get(key) or groups.setdefault(key, _EpisodeBatch(episode))
            if episode.task and not group.task:
                group.task = label(self.packer.redactor.text(episode.task))
            packed = self.packer.pack(turn, self._bases.get((key, turn.segment)) or DeltaBase())
            next_base = packed.next_base
            weight = 2 * next_base.weight + sum(map(len, next_base.fields.values())) + _BYTES_PER_BASE
            weight += sum(len(edit.text) for edit in next_base.edits)
            # However large a history is, its next turn should not pay for it again.
            self._bases.put((key, turn.segment), next_base, min(weight, _BASES_BYTES // 2))
            group.turns.append(packed)
        return groups


def _check_bases(connection: Connection, turns: Sequence[PackedTurn]) -> None:
    bases = [packed.base for packed in turns if packed.base.episode is not None]
    if not bases:
        return
    rows = ",".join(f"({base.episode:d},{base.number:d})" for base in bases)
    found = bulk.execute(
        connection,
        f"SELECT episode, number, substr(detail, 1, {STAMP_BYTES}) FROM (VALUES {rows}) AS base "
        "JOIN turns ON episode = base.column1 AND number = base.column2",
    )
    if set(map(tuple, found)) != {(base.episode, base.number, base.stamp) for base in bases}:
        raise _MissingBaseError


def _write_pieces(connection: Connection, groups: Iterable[_EpisodeBatch]) -> None:
    pieces: dict[bytes, tuple[bytes, _EpisodeBatch]] = {}
    for group in groups:
        for packed in group.turns:
            pieces.update({digest: (data, group) for digest, data in packed.pieces.items()})
    for digest in bulk.present(connection, tables.pieces.c.digest, list(pieces)):
        del pieces[digest]
    for data, group in pieces.values():
        group.brought += len(data)
    bulk.insert(connection, tables.pieces, [(digest, pieces[digest][0]) for digest in sorted(pieces)], bulk.SKIP)


def _write_episodes(connection: Connection, groups: dict[Key, _EpisodeBatch]) -> dict[Key, int]:
    """This also numbers the turns, under the lock on their episode's row."""
    keys = groups if connection.dialect.name == "sqlite" else sorted(groups)  # with one writer, ids can follow arrival
    rows = [_episode_row(key, groups[key]) for key in keys]
    ids = {}
    for name, owner, episode, count in bulk.insert(connection, tables.episodes, rows, _MERGE_EPISODE, _EPISODE_COLUMNS):
        ids[name, owner] = episode
        turns = groups[name, owner].turns
        for number, packed in enumerate(turns, count - len(turns)):
            if packed.base.episode not in (None, episode):
                raise _MissingBaseError
            packed.next_base.episode, packed.next_base.number = episode, number
    return ids


def _episode_row(key: Key, group: _EpisodeBatch) -> tuple[Any, ...]:
    episode, turns = group.episode, group.turns
    parent = label(episode.parent) if episode.parent != episode.name else ""
    main = [packed for packed in turns if packed.turn.segment_kind != "side"]
    answered = [packed for packed in main if packed.turn.released]
    costs = [call.usage.cost for packed in turns for call in packed.turn.model_calls()]
    times = [float(packed.turn.time) for packed in turns]
    return (
        *key,
        group.task,
        parent,
        bool(parent) and episode.segment_kind == "subagent",
        episode.held_out,
        min(times),
        max(times),
        len(turns),
        sum(len(packed.interventions) for packed in turns),
        group.brought + sum(map(_size, turns)),
        label(main[0].turn.model) if main else "",
        next((packed.title for packed in main if packed.title), ""),
        answered[-1].fingerprint if answered else None,
        float(sum(filter(None, costs))),
        len(costs) - costs.count(None),
        costs.count(None),
    )


def _size(packed: PackedTurn) -> int:
    return len(packed.detail) + 2 * len(packed.words) + _BYTES_PER_ROW * (1 + len(packed.pieces))


def _write_turns(connection: Connection, turns: Sequence[PackedTurn]) -> None:
    rows, uses = [], set()
    for packed in turns:
        episode = packed.next_base.episode
        rows.append((episode, packed.next_base.number, packed.base.number, packed.detail, packed.words))
        uses.update([(episode, digest) for digest in packed.pieces])
    bulk.insert(connection, tables.turns, rows, names=("episode", "number", "base", "detail", "words"))
    bulk.insert(connection, tables.uses, list(uses), bulk.SKIP)
