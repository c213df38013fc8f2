"""Adding records to the store: as new episodes, or as the task and reward of episodes that it has."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from hashlib import sha256
from typing import Any, BinaryIO

from msgspec import Struct

from terret.core.errors import UserError
from terret.core.jsontext import JsonError, JsonObject, loads, members
from terret.core.record import DEFAULT_OWNER
from terret.offline.exporting import MARKER, restored
from terret.offline.importing import tau2
from terret.offline.importing.files import Record, records
from terret.offline.importing.transcripts import Imported, read_transcript
from terret.store.episodes import StoredEpisode
from terret.store.labels import label
from terret.store.store import Known, Store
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


class Importer:
    def __init__(self, store: Store, tools: list[Any] | None, on_problem: Callable[[str], None]) -> None:
        self.counts = Counts()
        self._store, self._tools, self._on_problem = store, tools, on_problem
        known = store.known()
        self._named = {(one.name, one.owner): (one.started, one.turns) for one in known if one.turns}
        self._sources = {one.source: one for one in known if one.source}
        self._by_fingerprint: dict[bytes | None, list[Known]] = defaultdict(list)
        for one in known:
            self._by_fingerprint[one.fingerprint].append(one)
        self._claimed: set[int] = set()
        self._done: set[bytes] = set()
        self._seen: Counter[bytes] = Counter()
        self._new: list[StoredEpisode] = []
        self._new_sources: dict[Key, bytes] = {}
        self._matches: list[tuple[int, StoredEpisode, bytes]] = []

    def read(self, name: str, file: BinaryIO) -> None:
        self._seen.clear()
        found = 0
        for place, step in (step for record in records(file) for step in self._steps(record)):
            found += 1
            try:
                step()
            except (UserError, JsonError) as error:
                self._refuse(f"{name}, {place}: {str(error).rstrip('.')}.")
            if sum(len(episode.turns) for episode in self._new) + len(self._matches) >= _TURNS_A_BATCH:
                self._flush()
        self._flush()
        if not found:
            self._refuse(f"{name} holds no transcript.")

    def _refuse(self, problem: str) -> None:
        self.counts.bad += 1
        self._on_problem(problem)

    def _steps(self, record: Record) -> Iterator[tuple[str, Callable[[], None]]]:
        """One for each episode in the record, so that each can fail alone."""
        value = None if record.problem else loads(record.text)
        if isinstance(value, dict) and isinstance(value.get("simulations"), list):
            for number, run in enumerate(tau2.simulations(value), 1):
                yield f"simulation {number}", partial(self._transcript, run)
        else:
            yield record.place, partial(self._single, record, value)

    def _single(self, record: Record, value: Any) -> None:
        if not isinstance(value, dict):
            raise UserError(record.problem or "expected a transcript: an object with a list of `messages`")
        if MARKER in value:
            self._export(restored(members(record.text)))
        else:
            self._transcript(tau2.simulation(value) if "termination_reason" in value else value)

    def _export(self, episode: StoredEpisode) -> None:
        key, began = key_of(episode.name, episode.owner), min(turn.time for turn in episode.turns)
        started, count = self._named.get(key, (began, 0))
        if count and started != began:
            raise UserError(f"the store has another episode named {episode.name!r}. Import it into another store")
        if count >= len(episode.turns):
            self.counts.repeated += 1
        else:
            self._add(replace(episode, turns=episode.turns[count:]))
            self._named[key] = began, len(episode.turns)

    def _transcript(self, record: JsonObject) -> None:
        read = read_transcript(record, self._tools, time.time())
        # Runs that went exactly alike are still so many runs.
        self._seen[read.source] += 1
        source = sha256(read.source + b"%d" % self._seen[read.source]).digest()[:16]
        if source in self._done:
            self.counts.repeated += 1
            return
        self._done.add(source)
        episode, known = read.episode, self._sources.get(source) or self._served(read) or self._imported(read)
        if known:
            self._claimed.add(known.id)
        if known is None:
            taken = not episode.name or key_of(episode.name, episode.owner) in self._named
            name = f"{episode.name or 'import'}-{source.hex()[:12]}" if taken else episode.name
            self._add(replace(episode, name=name), source)
        elif self._tools and self._lacks_tools(known):
            self._store.delete(known.name, known.owner)
            reward = known.reward if episode.reward is None else episode.reward
            kept = replace(episode, name=known.name, owner=known.owner, task=episode.task or known.task, reward=reward)
            self._add(kept, known.source)
        elif known.source and episode.reward in (None, known.reward):
            self.counts.repeated += 1
        else:
            self._matches.append((known.id, episode, source))
            self.counts.matched += 1

    def _served(self, read: Imported) -> Known | None:
        """The served episode that this is the transcript of. Among equals: by name, by task, unrewarded, oldest."""
        name, task = label(read.episode.name), label(read.episode.task)
        equals = (one for one in self._equals(read) if not one.source)
        return max(equals, key=lambda one: (one.name == name, one.task == task, one.reward is None), default=None)

    def _imported(self, read: Imported) -> Known | None:
        """The same run, imported before it was graded, or after."""
        task, graded = label(read.episode.task), read.episode.reward is not None
        others = (one for one in self._equals(read) if (one.reward is not None) != graded)
        return next((one for one in others if one.task == task or not (one.task and task)), None)

    def _equals(self, read: Imported) -> Iterator[Known]:
        alike = self._by_fingerprint.get(read.fingerprint, ())
        return (
            one for one in alike if one.id not in self._claimed and read.episode.owner in (DEFAULT_OWNER, one.owner)
        )

    def _lacks_tools(self, known: Known) -> bool:
        """It was first imported without --tools."""
        stored = self._store.episode(known.name, known.owner) if known.source else None
        return stored is not None and all(not t.status and t.fields and "tools" not in t.fields for t in stored.turns)

    def _add(self, episode: StoredEpisode, source: bytes | None = None) -> None:
        if source:
            self._new_sources[key_of(episode.name, episode.owner)] = source
        self._new.append(episode)
        self._named[key_of(episode.name, episode.owner)] = episode.turns[0].time, len(episode.turns)
        self.counts.added += 1
        self.counts.turns += len(episode.turns)
        last = episode.turns[-1]
        self.counts.toolless += "tools" not in last.fields and any(message.calls for message in last.history)

    def _flush(self) -> None:
        self._store.save(self._new, self._new_sources)
        if self._matches:
            self._store.annotate(self._matches)
        self._new, self._new_sources, self._matches = [], {}, []
