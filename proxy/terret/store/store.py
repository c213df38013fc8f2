"""The store, for commands and the console. Every method blocks, and may raise StoreUnavailable."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Self

from sqlalchemy import ColumnElement, Connection, exists, func, select

from terret.core.record import DEFAULT_OWNER, Episode
from terret.store import aggregates, bulk, listing, pins, retention, rewards, snapshots, tables
from terret.store.column_text import label
from terret.store.costs import Costs, read_costs
from terret.store.database import Database
from terret.store.episodes import StoredEpisode
from terret.store.errors import StaleImportError, StoreUnavailable
from terret.store.feedback import Feedback
from terret.store.listing import PAGE, Filter, Page, Summary
from terret.store.options import StorageOptions
from terret.store.questions import ExpertAnswer, ReviewQuestion, read_questions, write_answer, write_questions
from terret.store.reading import EpisodeLoader, MessageReader, with_subagents
from terret.store.settings import increment, read_settings, write_settings
from terret.store.stored_holds import delete_holds
from terret.store.turn_totals import Totals
from terret.store.writing import Key, Writer, key_of

_READ_TOGETHER = 50
_RUNS_KEPT = 10
_IMPORTS = "imports"  # the setting that counts batches of imported episodes
_LAST_DELETION = "last_deletion"


class KnownEpisode(NamedTuple):
    """What an import needs to know of a stored episode."""

    id: int
    name: str
    owner: str
    task: str
    turns: int
    started: float
    reward: float | None
    fingerprint: bytes | None
    source: bytes | None


class Score(NamedTuple):
    """An episode that has a reward, or was part of a holdout trial."""

    task: str
    model: str
    held_out: bool | None
    reward: float | None


class Store:
    def __init__(
        self,
        database: Database,
        read_message: MessageReader,
        storage: StorageOptions,
        on_damage: Callable[[str], None] = lambda _: None,
    ) -> None:
        """`on_damage` is told of each episode that could not be read whole."""
        self._on_damage, self._opened = on_damage, time.time()
        self.address = database.address
        self._database = database
        self._read_message = read_message
        self._writer = Writer(database, storage)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def episode(self, name: str, owner: str = DEFAULT_OWNER) -> StoredEpisode | None:
        with self._database.reading() as connection:
            loader = EpisodeLoader(connection, _named(connection, name, owner), self._read_message)
        return next(iter(self._read(loader)), None)

    def episodes(
        self,
        *,
        rewarded: bool = False,
        owner: str | None = None,
        since: float | None = None,
        newest: bool = False,
        requests: bool = True,
    ) -> Iterator[StoredEpisode]:
        """The episodes that have turns, oldest first unless `newest`. A subagent comes inside its parent.

        Without `requests`, turns have no fields, history or edits, and are quicker to read.
        """
        read_message = self._read_message if requests else None
        row, parent = tables.episodes.c, tables.episodes.alias().c
        above = exists().where(parent.name == row.parent, parent.owner == row.owner, *_chosen(parent, rewarded, since))
        query = select(row.id).where(*_chosen(row, rewarded, since), ~(row.subagent & above))
        order = (row.started.desc(), row.id.desc()) if newest else (row.started, row.id)
        with self._database.reading() as connection:
            query = query if owner is None else query.where(row.owner == label(owner))
            ids = connection.scalars(query.order_by(*order)).all()
        for at in range(0, len(ids), _READ_TOGETHER):
            with self._database.reading() as connection:
                some = select(tables.episodes).where(row.id.in_(ids[at : at + _READ_TOGETHER])).order_by(*order)
                loader = EpisodeLoader(connection, connection.execute(some).all(), read_message)
            yield from (episode for episode in self._read(loader) if episode.turns)

    def _read(self, loader: EpisodeLoader) -> list[StoredEpisode]:
        read = loader.episodes()
        for damage in loader.damage:
            self._on_damage(damage)
        return read

    def listing(self, wanted: Filter, offset: int = 0, size: int = PAGE) -> Page:
        return self._database.read(listing.listing, wanted, offset, size)

    def begun(self, client: str = "", before: int | None = None) -> tuple[list[Summary], int | None]:
        return self._database.read(listing.begun, client, before)

    def summary(self, name: str, owner: str = DEFAULT_OWNER) -> Summary | None:
        return self._database.read(listing.summary, name, owner)

    def owners(self, name: str) -> list[str]:
        """The clients that have an episode of this name."""
        row = tables.episodes.c
        with self._database.reading() as connection:
            return list(connection.scalars(select(row.owner).where(row.name == label(name)).order_by(row.owner)))

    def overview(self, since: float | None = None, client: str = "") -> aggregates.Overview:
        return self._database.read(aggregates.overview, since, client)

    def costs(self, since: float | None = None, client: str = "") -> Costs:
        return self._database.read(read_costs, since, client)

    def series(self, since: float | None, step: int, client: str = "") -> list[tuple[int, Totals]]:
        return self._database.read(aggregates.series, since, step, client)

    def interventions(
        self, by: Sequence[aggregates.Dimension], since: float | None = None, client: str = ""
    ) -> list[aggregates.Tally]:
        return self._database.read(aggregates.interventions, by, since, client)

    def scores(self, since: float | None = None, client: str = "") -> list[Score]:
        row = tables.episodes.c
        scored = row.reward.is_not(None) | (row.held_out.is_not(None) & ~row.subagent)
        query = select(*(row[name] for name in Score._fields)).where(*_chosen(row, False, since), scored)
        query = query.where(*aggregates.of_client(row.owner, client))
        with self._database.reading() as connection:
            return [Score(*found) for found in connection.execute(query.order_by(row.id))]

    def snapshot(self, digest: str) -> bytes | None:
        return self._database.read(snapshots.find_snapshot, digest)

    def revision(self, revision: str) -> bytes | None:
        """The snapshot whose digest begins so."""
        return self._database.read(snapshots.find_revision, revision)

    def rejections(self) -> set[str]:
        """The names of the edits that an operator has rejected."""
        with self._database.reading() as connection:
            return set(connection.scalars(select(tables.rejections.c.edit)))

    def reject(self, edit: str, rejected: bool = True) -> None:
        with self._database.writing(durable=True) as connection:
            connection.execute(tables.rejections.delete().where(tables.rejections.c.edit == label(edit)))
            bulk.insert(connection, tables.rejections, [(label(edit),)] * rejected, bulk.SKIP)

    def runs(self) -> list[bytes]:
        """The records that `evolve` and `review` left, newest first."""
        with self._database.reading() as connection:
            return list(connection.scalars(select(tables.runs.c.data).order_by(tables.runs.c.id.desc())))

    def add_run(self, record: bytes, began: float | None = None) -> bool:
        """False if an episode, which it may quote, was deleted since it began: by default, since this was opened."""
        runs = tables.runs
        with self._database.writing(durable=True) as connection:
            if read_settings(connection).get(_LAST_DELETION, 0) > (began or self._opened):
                return False
            last = connection.scalar(select(func.max(tables.episodes.c.id))) or 0
            connection.execute(runs.insert().values(data=record, last_episode=last))
            newest = select(runs.c.id).order_by(runs.c.id.desc()).limit(_RUNS_KEPT)
            connection.execute(runs.delete().where(runs.c.id.not_in(newest)))
        return True

    def imports(self) -> int:
        """How many batches have been imported. Ask before reading what the store has, and give it to `save`."""
        return int(self._database.read(read_settings).get(_IMPORTS, 0))

    def known(self) -> list[KnownEpisode]:
        row = tables.episodes.c
        query = select(*(row[name] for name in KnownEpisode._fields)).order_by(row.id)
        with self._database.reading() as connection:
            return [KnownEpisode(*found) for found in connection.execute(query)]

    def feedback(self, feedback: Feedback) -> None:
        with self._database.writing(durable=True) as connection:
            rewards.write_feedback(connection, feedback, self._writer.packer)

    def replace_reward(self, name: str, owner: str, reward: float | None) -> list[float | None]:
        with self._database.writing(durable=True) as connection:
            return rewards.replace_reward(connection, name, owner, reward)

    def save(
        self,
        episodes: Iterable[StoredEpisode],
        sources: Mapping[Key, bytes] | None = None,
        *,
        replaced: Sequence[int] = (),
        matches: Sequence[tuple[int, StoredEpisode, bytes]] = (),
        imports: int | None = None,
    ) -> None:
        """Add episodes' turns, in one transaction. `sources` tells which transcript each came from.

        The episodes whose ids are in `replaced` first lose their turns, and nothing else. Each of `matches` gives a
        stored episode, by its id, the task and reward of a transcript, and notes its source. Raises StaleImportError
        if `imports` is given, and another import has written since it was read.
        """
        family = [(member, member is not episode) for episode in episodes for member in episode.family()]
        batch = [
            (
                Episode(e.name, e.owner, e.task, e.parent, 0, "subagent" if inner else turn.segment_kind, e.held_out),
                turn,
            )
            for e, inner in family
            for turn in e.turns
        ]

        def prepare(connection: Connection) -> None:
            if imports is not None and increment(connection, _IMPORTS) != imports + 1:
                raise StaleImportError
            if replaced:
                retention.delete_turns(connection, replaced)

        def finish(connection: Connection, ids: dict[Key, int]) -> None:
            for episode, _ in family:
                if (key := key_of(episode.name, episode.owner)) in ids:
                    columns = {"imported": episode.imported, "source": (sources or {}).get(key)}
                    given = {name: value for name, value in columns.items() if value}
                    rewards.annotate(connection, ids[key], episode, self._writer.packer, **given)
            for row, transcript, source in matches:
                rewards.annotate(connection, row, transcript, self._writer.packer, source=source)

        # Matches lock their rows in no set order, which could deadlock with another writer.
        self._writer.write(batch, prepare, finish, alone=bool(replaced or matches))

    def questions(self) -> list[ReviewQuestion]:
        """The review queue: open questions first, the most informative at the top."""
        return self._database.read(read_questions)

    def ask(self, questions: Sequence[ReviewQuestion]) -> None:
        with self._database.writing(durable=True) as connection:
            write_questions(connection, questions)

    def answer(self, question_id: str, answer: ExpertAnswer | None) -> bool:
        """The last answer wins, and None opens the question again. False if there is no such question."""
        with self._database.writing(durable=True) as connection:
            return write_answer(connection, label(question_id), answer)

    def deleted_with(self, name: str, owner: str = DEFAULT_OWNER) -> retention.Losses | None:
        """What would go with this episode. None if there is no such episode."""
        with self._database.reading() as connection:
            family = with_subagents(connection, _named(connection, name, owner))
            return retention.deleted_with(connection, [row.id for row in family]) if family else None

    def delete(self, name: str, owner: str = DEFAULT_OWNER) -> bool:
        """Delete an episode and its subagents. False if there is no such episode."""
        with self._database.writing(alone=True, durable=True) as connection:
            family = with_subagents(connection, _named(connection, name, owner))
            retention.delete_episodes(connection, ids := [row.id for row in family])
            write_settings(connection, {_LAST_DELETION: time.time()} if ids else {})
            for member in {label(name), *(row.name for row in family)}:  # an expired episode may still have pins
                pins.delete_pins(connection, member, owner)
                delete_holds(connection, member, owner)
        if ids:
            with suppress(StoreUnavailable):  # it is deleted all the same
                self._database.wipe_deleted()
        return bool(ids)


def _named(connection: Connection, name: str, owner: str) -> Sequence[Any]:
    row = tables.episodes.c
    return connection.execute(select(tables.episodes).where(row.name == label(name), row.owner == label(owner))).all()


def _chosen(row: Any, rewarded: bool, since: float | None) -> list[ColumnElement[bool]]:
    return [row.turns > 0, *([row.reward.is_not(None)] if rewarded else []), *([row.updated >= since] if since else [])]
