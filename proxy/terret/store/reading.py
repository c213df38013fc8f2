"""Loading episodes: from their rows and pieces back to `StoredEpisode`s."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from msgspec import Raw, ValidationError, convert
from sqlalchemy import Connection, select

from terret.core.jsontext import JsonObject, dumps, loads, members
from terret.core.messages import Message
from terret.store.episodes import StoredEpisode, StoredTurn
from terret.store.history import SharedHistory
from terret.store.pieces import joined
from terret.store.tables import episodes, pieces, turns, uses
from terret.store.turn_json import turn_of

MessageReader = Callable[[str, Any], Message]
"""From a dialect's name and a history entry. The store itself knows no dialect."""

_Histories = tuple[SharedHistory[Raw], SharedHistory[Message]]
_DAMAGE = (LookupError, ValueError, TypeError, AttributeError, RecursionError, ValidationError)


def with_subagents(connection: Connection, rows: Sequence[Any]) -> list[Any]:
    """The rows of these episodes, then those of their subagents at any depth."""
    family, level = {row.id: row for row in rows}, rows
    while level:
        parents = {(row.name, row.owner) for row in level}
        query = select(episodes).where(episodes.c.subagent, episodes.c.parent.in_({name for name, _ in parents}))
        found = connection.execute(query.order_by(episodes.c.id))
        level = [row for row in found if (row.parent, row.owner) in parents and row.id not in family]
        family.update({row.id: row for row in level})
    return list(family.values())


class EpisodeLoader:
    """Some episodes, fetched together. What they share is parsed once, and is the same object in each."""

    def __init__(self, connection: Connection, rows: Sequence[Any], read_message: MessageReader | None) -> None:
        """Without `read_message`, turns come without their requests and edits."""
        self._rows, self._read_message = rows, read_message
        self._subagents: dict[tuple[str, str], list[Any]] = defaultdict(list)
        family = with_subagents(connection, rows)
        for row in family[len(rows) :]:
            self._subagents[row.parent, row.owner].append(row)
        ids = [row.id for row in family]
        self._turns: dict[int, list[Any]] = defaultdict(list)
        query = select(turns.c.episode, turns.c.number, turns.c.base, turns.c.detail).where(turns.c.episode.in_(ids))
        for row in connection.execute(query.order_by(turns.c.episode, turns.c.number)):
            self._turns[row.episode].append(row)
        used = select(pieces).where(pieces.c.digest.in_(select(uses.c.digest).where(uses.c.episode.in_(ids))))
        self._pieces = {row.digest: row.data for row in connection.execute(used)} if read_message else {}
        self._entries: dict[tuple[str, str], tuple[Raw, Message]] = {}
        self._envelopes: dict[str, dict[str, Raw]] = {}
        self.damage: list[str] = []
        """A sentence for each episode that could not be read whole."""

    def episodes(self) -> list[StoredEpisode]:
        return [self._episode(row) for row in self._rows]

    def _episode(self, row: Any) -> StoredEpisode:
        """What cannot be read is left out and counted, so that one damaged row costs no more than itself."""
        histories: dict[int | None, _Histories] = {None: (SharedHistory(), SharedHistory())}
        read = []
        for written in (rows := self._turns[row.id]):
            with suppress(*_DAMAGE):
                turn, histories[written.number] = self._turn(loads(written.detail), histories[written.base])
                read.append(turn)
        episode = StoredEpisode(
            name=row.name,
            owner=row.owner,
            task=row.task,
            parent=row.parent,
            held_out=row.held_out,
            imported=row.imported,
            reward=row.reward,
            turns=tuple(sorted(read, key=lambda turn: turn.time)),
            subagents=tuple(map(self._episode, self._subagents[row.name, row.owner])),
        )
        if lost := max(len(rows), row.turns) - len(read):
            self.damage.append(f"Episode {row.name!r} is damaged: {lost:,} of its turns cannot be read.")
        try:
            verdict, appendix = loads(row.verdict or b"{}"), loads(row.appendix or b"{}")
            return replace(
                episode,
                outcome=verdict.get("outcome", ""),
                progress=tuple(verdict.get("progress", ())),
                answer_key=appendix.get("answer_key"),
                closing=convert(appendix.get("closing", ()), tuple[Message, ...]),
                tail=tuple(Raw(dumps(entry)) for entry in appendix.get("tail", ())),
            )
        except _DAMAGE:
            self.damage.append(f"Episode {row.name!r} is damaged: its outcome and last messages cannot be read.")
            return episode

    def _turn(self, detail: JsonObject, base: _Histories) -> tuple[StoredTurn, _Histories]:
        if self._read_message is None:
            return turn_of({**detail, "edits": ()}), base
        detail["edits"] = [loads(joined(digest, self._pieces)) for digest in detail["edits"]]
        if "envelope" not in detail:
            return turn_of(detail), base
        added = [self._entry(self._read_message, detail.get("dialect", "chat"), digest) for digest in detail["added"]]
        parts = base[0].continued(detail["shared"], (part for part, _ in added))
        history = base[1].continued(detail["shared"], (message for _, message in added))
        fields = self._envelope(detail["envelope"])
        return turn_of(detail, fields=fields, parts=parts, history=history), (parts, history)

    def _entry(self, read_message: MessageReader, dialect: str, digest: str) -> tuple[Raw, Message]:
        if (dialect, digest) not in self._entries:
            data = joined(digest, self._pieces)
            self._entries[dialect, digest] = Raw(data), read_message(dialect, loads(data))
        return self._entries[dialect, digest]

    def _envelope(self, digest: str) -> dict[str, Raw]:
        if digest not in self._envelopes:
            self._envelopes[digest] = members(joined(digest, self._pieces))
        return self._envelopes[digest]
