"""The segments of a named episode: its work, what follows each compaction, its subagents and its side requests.

A segment is known by its history's opening. A key in the store cannot be overwritten, so each fact that another
replica needs has a key of its own, written once: a segment's number, its opening, and who has worked in the episode.
"""

from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from terret.core.lru import Lru
from terret.core.record import SegmentKind
from terret.core.request import Request
from terret.engine.episodes import PinnedEpisode, named_key
from terret.engine.fingerprints import agent_of, openings, shrank
from terret.policy.snapshot import Snapshot
from terret.server.episode_names import EpisodeNaming
from terret.server.pins import Pins

_SEARCHED = 32
"""How many segments one read of the store covers."""
_SHORT = 3
"""With no earlier length to go by, a history of more turns than this is not taken for a compaction's."""


class _SegmentState(Struct):
    standing: PinnedEpisode
    turns: int | None = None
    """How long its history was when this replica last saw it."""

    def goes_on(self, turns: int) -> bool:
        return self.turns is None or not shrank(turns, self.turns)


class Segments:
    def __init__(self, pins: Pins, capacity: int = 30_000) -> None:
        self._pins = pins
        self._states: Lru[str, _SegmentState] = Lru(capacity)

    async def newest(self, owner: str, name: str) -> PinnedEpisode | None:
        """Where the episode's latest segment stands, on any replica."""
        key = partial(named_key, owner, name)
        while True:
            start = state.standing.episode.segment + 1 if (state := self._states.get(key())) else 0
            found = await self._pins.find([key("segment", at) for at in reversed(range(start, start + _SEARCHED))])
            if found:
                self._advance(found[1])
            if not found or found[1].episode.segment < start + _SEARCHED - 1:
                return state.standing if (state := self._states.get(key())) else None

    async def find(self, naming: EpisodeNaming, request: Request) -> PinnedEpisode | None:
        """The request's segment, which may be a new one. None if the episode is new."""
        key, transcript = partial(named_key, naming.owner, naming.name), request.transcript
        roots = openings(transcript)
        state = next(filter(None, (self._states.get(key("opening", root)) for root in roots)), None)
        if state and state.goes_on(transcript.turns):
            return _aside(state.standing) if naming.kind == "side" else state.standing
        newest = await self.newest(naming.owner, naming.name)
        if newest is None or naming.kind == "side":
            return newest and _aside(newest)
        last, passed = newest.episode.segment, state.standing.episode.segment if state else -1
        numbers = range(last, max(passed, last - _SEARCHED), -1)
        if found := await self._pins.find([key("opening", root, at) for at in numbers for root in roots]):
            return found[1]
        return await self._after(newest, naming, request, restarted=state is not None)

    def note(self, standing: PinnedEpisode, snapshot: Snapshot, request: Request) -> None:
        """Record that the request belongs to this segment."""
        episode, transcript = standing.episode, request.transcript
        if episode.segment_kind == "side":
            return
        key, roots = partial(named_key, episode.owner, episode.name), openings(transcript)
        state, agent = _SegmentState(standing, transcript.turns), agent_of(request)
        facts = [key("agent", agent), *([key("tools")] if request.tools else [])]
        if transcript.begun:
            facts.append(key("worked", agent))
        unwritten = [fact for fact in facts if self._states.get(fact) is None]
        if self._advance(standing):
            unwritten += [key("segment", episode.segment), key("opening", roots[0], episode.segment)]
        for fact in unwritten:
            self._pins.put(fact, standing, snapshot, prompt=True)
        for fact in (*facts, *(key("opening", root) for root in roots)):
            self._states.put(fact, state)

    async def _after(
        self, newest: PinnedEpisode, naming: EpisodeNaming, request: Request, *, restarted: bool
    ) -> PinnedEpisode:
        """Choose the segment for a history that continues none of the episode's."""
        key, transcript = partial(named_key, naming.owner, naming.name), request.transcript
        agent = agent_of(request)
        own = await self._recall(key("agent", agent))
        inner = naming.kind == "subagent" and not naming.parent
        if request.remote_history and not inner:
            return own.standing if own and own.turns is not None else newest
        if own is None and not restarted:
            tooled = await self._recall(key("tools")) is not None
            if tooled and not request.tools and not inner:
                return _aside(newest)
            return self._next(newest, "subagent" if tooled or inner else "work")
        own = own or _SegmentState(newest)
        if not restarted and transcript.begun:  # a window that slides has a new opening on every turn
            if own.turns is None and transcript.turns > _SHORT:
                return newest
            if own.turns is not None and transcript.turns + 1 >= own.turns:
                return own.standing
        if inner or (own.standing.episode.segment_kind == "subagent" and not naming.parent):
            return self._next(newest, "subagent")
        if restarted or await self._recall(key("worked", agent)):
            return self._next(newest, "compacted")
        return own.standing  # one question after another, with nothing to compact

    def _next(self, newest: PinnedEpisode, kind: SegmentKind) -> PinnedEpisode:
        """Another request may have opened a segment while this one waited for the store."""
        state = self._states.get(named_key(newest.episode.owner, newest.episode.name))
        number = (state.standing if state else newest).episode.segment + 1
        return replace(newest, episode=replace(newest.episode, segment=number, segment_kind=kind))

    def _advance(self, standing: PinnedEpisode) -> bool:
        """Whether the segment is later than any that this replica knew."""
        key = named_key(standing.episode.owner, standing.episode.name)
        known = state.standing.episode.segment if (state := self._states.get(key)) else -1
        if standing.episode.segment >= known:
            self._states.put(key, _SegmentState(standing))
        return standing.episode.segment > known

    async def _recall(self, key: str) -> _SegmentState | None:
        if state := self._states.get(key):
            return state
        return _SegmentState(found[1]) if (found := await self._pins.find([key])) else None


def _aside(standing: PinnedEpisode) -> PinnedEpisode:
    return replace(standing, episode=replace(standing.episode, segment_kind="side"))
