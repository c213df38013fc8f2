"""Adding records to the store: as new episodes, or as the task and reward of episodes that it has.

Records are written in batches, each in one transaction. A batch is planned against what the store had when it was last
read, and is planned again if another import has written since.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from hashlib import sha256
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple
from msgspec.structs import replace as replace_fields

from terret.core.errors import UserError
from terret.core.jsontext import JsonError, JsonObject, loads, members
from terret.core.record import DEFAULT_OWNER
from terret.offline.exporting import MARKER, restored
from terret.offline.importing import tau2
from terret.offline.importing.event_logs import Reader, reader_of
from terret.offline.importing.files import Record, records
from terret.offline.importing.formats import Fields, as_transcript
from terret.offline.importing.transcripts import Imported, read_transcript
from terret.store.column_text import label
from terret.store.episodes import StoredEpisode
from terret.store.errors import StaleImportError
from terret.store.store import KnownEpisode, Store
from terret.store.writing import Key, key_of

_TURNS_A_BATCH = 500  # a running server waits for the lock no longer than one batch takes


class Counts(Struct):
    added: int = 0
    turns: int = 0
    matched: int = 0
    """Stored episodes that were given a task or a reward."""
    repeated: int = 0
    toolless: int = 0
    """Added with calls, but with no list of tools."""
    bad: int = 0


class _Parsed(Struct, frozen=True):
    place: str
    episode: StoredEpisode
    transcript: Imported | None = None
    """None for an export. Its `source` tells it from the runs of its file that went exactly alike."""


class Importer:
    def __init__(
        self, store: Store, tools: list[Any] | None, on_problem: Callable[[str], None], fields: Fields | None = None
    ) -> None:
        self.counts, self._fields = Counts(), fields or Fields()
        self._store, self._tools, self._on_problem = store, tools, on_problem
        self._seen: Counter[bytes] = Counter()
        self._done: set[bytes] = set()
        self._claimed: set[int] = set()
        """Stored episodes that an earlier batch's transcripts have matched."""
        self._index = _Index(store)

    def read(self, name: str, file: Iterable[bytes]) -> None:
        self._seen.clear()
        found, turns, batch = 0, 0, []
        for place, step in self._steps(file):
            found += 1
            try:
                if parsed := self._parsed(f"{name}, {place}", step()):
                    batch.append(parsed)
                    turns += len(parsed.episode.turns)
            except (UserError, JsonError) as error:
                self._refuse(f"{name}, {place}: {str(error).rstrip('.')}.")
            if turns >= _TURNS_A_BATCH:
                self._write(batch)
                turns, batch = 0, []
        if batch:
            self._write(batch)
        if not found:
            self._refuse(f"{name} holds no transcript.")

    def _refuse(self, problem: str) -> None:
        self.counts.bad += 1
        self._on_problem(problem)

    def _steps(self, file: Iterable[bytes]) -> Iterator[tuple[str, Callable[[], Imported | StoredEpisode]]]:
        """One for each episode in the file, so that each can fail alone."""
        events, broken = defaultdict[Reader, list[JsonObject]](list), ""
        for record in records(file):
            value = None if record.problem else loads(record.text)
            if isinstance(value, dict) and isinstance(value.get("simulations"), list):
                for number, run in enumerate(tau2.simulations(value), 1):
                    yield f"simulation {number}", partial(self._transcript, run)
            elif isinstance(value, dict) and not self._fields.messages and (reader := reader_of(value, events)):
                events[reader].append(value)
            else:
                broken = broken or record.place * bool(record.problem)
                yield record.place, partial(self._single, record, value)
        for reader, listed in events.items():
            try:
                if broken:
                    raise UserError(f"{broken} cannot be read, and may hold a call")
                for number, transcript in enumerate(list(reader(listed)), 1):
                    yield f"conversation {number}", partial(self._transcript, transcript)
            except (UserError, JsonError, RecursionError) as error:
                yield "its conversations", partial(self._transcript, UserError(str(error)))

    def _single(self, record: Record, value: Any) -> Imported | StoredEpisode:
        if not isinstance(value, dict):
            raise UserError(record.problem or "expected a transcript: an object with a list of `messages`")
        if MARKER in value:
            return restored(members(record.text))
        return self._transcript(value)

    def _transcript(self, record: JsonObject | UserError) -> Imported:
        if isinstance(record, UserError):
            raise record
        return read_transcript(as_transcript(record) | self._fields.of(record), self._tools, time.time())

    def _parsed(self, place: str, read: Imported | StoredEpisode) -> _Parsed | None:
        """None for a transcript that an earlier file of this import had."""
        if isinstance(read, StoredEpisode):
            return _Parsed(place, read)
        # Runs that went exactly alike are still so many runs.
        self._seen[read.source] += 1
        source = sha256(read.source + b"%d" % self._seen[read.source]).digest()[:16]
        if source in self._done:
            self.counts.repeated += 1
            return None
        self._done.add(source)
        return _Parsed(place, read.episode, replace_fields(read, source=source))

    def _write(self, batch: list[_Parsed]) -> None:
        while True:
            plan = _Plan(self._store, self._index, self._claimed, has_tools=bool(self._tools))
            for parsed in batch:
                plan.take(parsed)
            try:
                plan.save()
                break
            except StaleImportError:
                self._index = _Index(self._store)
                # What this import has added is in the index now, and is not to be matched with its later runs.
                self._claimed.update(one.id for source, one in self._index.sources.items() if source in self._done)
        self._claimed |= plan.claimed
        self.counts = Counts(*map(sum, zip(astuple(self.counts), astuple(plan.counts), strict=True)))
        for problem in plan.problems:
            self._refuse(problem)


class _Index:
    """The episodes that the store had at one moment."""

    def __init__(self, store: Store) -> None:
        self.imports = store.imports()
        known = store.known()
        self.named = {(one.name, one.owner): (one.started, one.turns) for one in known if one.turns}
        self.sources = {one.source: one for one in known if one.source}
        self.by_fingerprint: dict[bytes | None, list[KnownEpisode]] = defaultdict(list)
        for one in known:
            self.by_fingerprint[one.fingerprint].append(one)


class _Plan:
    """What one batch would change. If it cannot be saved, its index is of no more use."""

    def __init__(self, store: Store, index: _Index, claimed_before: set[int], *, has_tools: bool) -> None:
        self._store, self._index, self._claimed_before, self._has_tools = store, index, claimed_before, has_tools
        self.counts = Counts()
        self.problems: list[str] = []
        self.claimed: set[int] = set()
        self._new: list[StoredEpisode] = []
        self._sources: dict[Key, bytes] = {}
        self._replaced: list[int] = []
        self._matches: list[tuple[int, StoredEpisode, bytes]] = []

    def take(self, parsed: _Parsed) -> None:
        if parsed.transcript:
            self._transcript(parsed.transcript)
        else:
            self._export(parsed.episode, parsed.place)

    def save(self) -> None:
        if self._new or self._matches:
            imports = self._index.imports
            self._store.save(self._new, self._sources, replaced=self._replaced, matches=self._matches, imports=imports)
            self._index.imports += 1

    def _export(self, episode: StoredEpisode, place: str) -> None:
        key, began = key_of(episode.name, episode.owner), min(turn.time for turn in episode.turns)
        started, count = self._index.named.get(key, (began, 0))
        if count and started != began:
            step = "Import it into another store."
            self.problems.append(f"{place}: the store has another episode named {episode.name!r}. {step}")
        elif count >= len(episode.turns):
            self.counts.repeated += 1
        else:
            self._add(replace(episode, turns=episode.turns[count:]))
            self._index.named[key] = began, len(episode.turns)

    def _transcript(self, read: Imported) -> None:
        episode, source = read.episode, read.source
        known = self._index.sources.get(source) or self._served(read) or self._imported(read)
        if known:
            self.claimed.add(known.id)
        if known is None:
            taken = not episode.name or key_of(episode.name, episode.owner) in self._index.named
            name = f"{episode.name or 'import'}-{source.hex()[:12]}" if taken else episode.name
            self._add(replace(episode, name=name), source)
        elif self._has_tools and known.id not in self._replaced and self._lacks_tools(known):
            # Only the turns are written again, so the episode keeps its feedback and its subagents.
            turns = tuple(replace_fields(turn, time=known.started) for turn in episode.turns)
            self._replaced.append(known.id)
            self._add(replace(episode, name=known.name, owner=known.owner, turns=turns), known.source)
        elif known.source and episode.reward in (None, known.reward):
            self.counts.repeated += 1
        else:
            self._matches.append((known.id, episode, source))
            self.counts.matched += 1

    def _served(self, read: Imported) -> KnownEpisode | None:
        """The served episode that this is the transcript of. Among equals: by name, by task, unrewarded, oldest."""
        name, task = label(read.episode.name), label(read.episode.task)
        equals = (one for one in self._equals(read) if not one.source)
        return max(equals, key=lambda one: (one.name == name, one.task == task, one.reward is None), default=None)

    def _imported(self, read: Imported) -> KnownEpisode | None:
        """The same run, imported before it was graded, or after."""
        task, graded = label(read.episode.task), read.episode.reward is not None
        others = (one for one in self._equals(read) if (one.reward is not None) != graded)
        return next((one for one in others if one.task == task or not (one.task and task)), None)

    def _equals(self, read: Imported) -> Iterator[KnownEpisode]:
        for one in self._index.by_fingerprint.get(read.fingerprint, ()):
            free = one.id not in self.claimed and one.id not in self._claimed_before
            if free and read.episode.owner in (DEFAULT_OWNER, one.owner):
                yield one

    def _lacks_tools(self, known: KnownEpisode) -> bool:
        """It was first imported without --tools."""
        stored = self._store.episode(known.name, known.owner) if known.source else None
        return stored is not None and all(not t.status and t.fields and "tools" not in t.fields for t in stored.turns)

    def _add(self, episode: StoredEpisode, source: bytes | None = None) -> None:
        if source:
            self._sources[key_of(episode.name, episode.owner)] = source
        self._new.append(episode)
        self._index.named[key_of(episode.name, episode.owner)] = episode.turns[0].time, len(episode.turns)
        self.counts.added += 1
        self.counts.turns += len(episode.turns)
        calls = any(turn.released and turn.released.calls for turn in episode.turns)
        self.counts.toolless += calls and "tools" not in episode.turns[-1].fields
