"""Finding the episode that a request belongs to, and the policy snapshot that the episode is pinned to."""

import secrets
from collections.abc import Sequence
from hashlib import sha256

from msgspec import Struct
from msgspec.structs import replace

from terret.core.jsontext import utf8
from terret.core.lru import Lru
from terret.core.messages import Draft
from terret.core.record import Episode, Pin
from terret.core.request import Request
from terret.core.transcript import Transcript
from terret.engine.episodes import (
    Episodes,
    PinnedEpisode,
    arguments_mark,
    chain_key,
    last_calls,
    named_key,
    prefix_keys,
)
from terret.engine.fingerprints import drops_turn, is_flattened, opening_marks, summary_mark
from terret.policy.snapshot import Snapshot
from terret.server.episode_names import EpisodeNaming
from terret.server.metrics import Metrics
from terret.server.pins import Pins
from terret.server.segments import Segments


class Placement(Struct, frozen=True):
    standing: PinnedEpisode
    snapshot: Snapshot
    named: bool
    claimed: str = ""
    """The history key by which an unnamed episode was found, to put back if the request fails."""

    def memo_key(self, *words: object) -> str:
        """For something that is decided once in this conversation. Its forks have the same key."""
        episode, pin = self.standing.episode, self.standing.pin
        conversation = pin.origin or episode.name, episode.segment, episode.segment_kind, pin.snapshot
        return named_key(episode.owner, "", "memo", *conversation, *words)


def share_of(episode: Episode, trial: str) -> float:
    """A number from 0 to 1 for the episode, the same on every replica, and unrelated between trials."""
    return int.from_bytes(sha256(utf8(f"{trial}\0{episode.owner}\0{episode.name}")).digest()[:6]) / 2**48


def rewarded_as(episode: Episode) -> Episode:
    """A subagent shares its parent's reward, so it must share its parent's draws."""
    return Episode(episode.parent, episode.owner) if episode.parent and episode.segment_kind == "subagent" else episode


class Conversations:
    def __init__(self, pins: Pins, metrics: Metrics, holdout: float) -> None:
        self._episodes, self._segments = Episodes(), Segments(pins)
        self._summaries: Lru[tuple[str, bytes], Episode] = Lru(5_000)
        self._noted: Lru[str, bool] = Lru(30_000)
        self._pins, self._metrics, self._holdout = pins, metrics, holdout

    async def place(self, naming: EpisodeNaming, request: Request, live: Snapshot, follows: str = "") -> Placement:
        """`follows` is the model server's id for the earlier turns, if it keeps them."""
        transcript, claimed = request.transcript, ""
        if naming.name:
            standing = await self._segments.find(naming, request)
        elif follows and request.remote_history:
            standing = await self._linked(naming.owner, follows)
        elif retried := self._episodes.claim_failed(naming.owner, transcript):
            standing = retried if transcript.begun else replace(retried, pin=Pin(live.digest, 0))
        else:
            standing, claimed = await self._unnamed(naming, transcript)
        snapshot = await self._pins.snapshot(standing.pin.snapshot if standing else live.digest, live)
        if transcript.begun and not (standing and snapshot):
            self._metrics.prefix_breaks(naming.owner, "no-snapshot" if standing else "no-pin").inc()
        episode = standing.episode if standing else await self._begin(naming, transcript)
        if naming.task and naming.task != episode.task:
            episode = replace(episode, task=naming.task)
        pin = _pin(standing.pin if standing and snapshot else None, live, transcript)
        place = Placement(PinnedEpisode(episode, pin), snapshot or live, bool(naming.name), claimed)
        if naming.name:
            self._segments.note(place.standing, place.snapshot, request)
        return place

    async def peek(self, naming: EpisodeNaming, request: Request, live: Snapshot) -> Placement:
        """Where a request would belong, for one that is no turn. Nothing is recorded."""
        transcript, standing = request.transcript, None
        if naming.name:
            standing = await self._segments.find(naming, request)
        elif transcript.begun:
            keys = list(prefix_keys(naming.owner, transcript))
            found = None if self._episodes.latest(keys[0]) else await self._pins.find(keys)
            standing = found[1] if found else next(filter(None, map(self._episodes.latest, keys)), None)
        snapshot = await self._pins.snapshot(standing.pin.snapshot, live) if standing else None
        episode = standing.episode if standing else await self._begin(naming, Transcript())
        pin = _pin(standing.pin if standing and snapshot else None, live, transcript)
        return Placement(PinnedEpisode(episode, pin), snapshot or live, bool(naming.name))

    def is_first_note(self, place: Placement) -> bool:
        """Called when a turn has added to the history. From then on, a replica without the pin would undo that."""
        if place.named or self._noted.get(key := place.memo_key()):
            return False
        self._noted.put(key, True)
        return True

    def leave(
        self, place: Placement, transcript: Transcript, released: Draft | None, links: Sequence[str] = ()
    ) -> None:
        """Record an unnamed episode's new history and reply ids, so that its next request finds it."""
        if place.named:
            return
        standing, owner = place.standing, place.standing.episode.owner
        asked = chain_key(owner, transcript.chain)
        self._episodes.mark(asked, standing, waiting=released is not None)
        if released is None:
            if place.claimed:  # the client will try this request again
                arguments = arguments_mark(last_calls(transcript))
                self._episodes.mark(place.claimed, standing, waiting=True, arguments=arguments)
            else:
                self._episodes.mark_failed(standing, transcript)
            return
        answered = chain_key(owner, transcript.chain_after(released.text, released.calls))
        self._episodes.mark(answered, standing, waiting=True, arguments=arguments_mark(released.calls))
        self._pins.put(asked if is_flattened(transcript) else answered, standing, place.snapshot, prompt=False)
        if transcript.turns and is_flattened(transcript):
            self._episodes.mark(chain_key(owner, transcript.reply_chains[-1]), standing)
        for link in links:
            self._episodes.mark(key := named_key(owner, "", link), standing)
            self._pins.put(key, standing, place.snapshot, prompt=False)
        if not released.calls and (mark := summary_mark(transcript, released.text)):
            self._summaries.put((owner, mark), standing.episode)

    async def _linked(self, owner: str, link: str) -> PinnedEpisode | None:
        if standing := self._episodes.latest(key := named_key(owner, "", link)):
            return standing
        return found[1] if (found := await self._pins.find([key])) else None

    async def _unnamed(self, naming: EpisodeNaming, transcript: Transcript) -> tuple[PinnedEpisode | None, str]:
        if not transcript.begun:
            return None, ""
        end = chain_key(naming.owner, transcript.reply_chains[-1])
        ends = [end, chain_key(naming.owner, transcript.request_chains[-1])] if is_flattened(transcript) else [end]
        for key in ends:
            if standing := self._episodes.claim(key, transcript):
                return standing, key
        if drops_turn(transcript) and (standing := self._episodes.latest(end)):
            return standing, ""
        keys = list(prefix_keys(naming.owner, transcript))
        known = next((at for at, key in enumerate(keys) if self._episodes.latest(key)), len(keys))
        # Another replica, or this one before a restart, may know a longer prefix.
        found = await self._pins.find(keys[:known]) if known > 1 else None
        if found and found[0] in ends:
            self._episodes.mark(*found)
            return found[1], found[0]
        parent = found[1] if found else self._episodes.latest(keys[known]) if known < len(keys) else None
        if parent is None:
            return None, ""
        fork = replace(parent.episode, name=_new_name(), parent=parent.episode.name)
        return PinnedEpisode(fork, replace(parent.pin, origin=parent.pin.origin or parent.episode.name)), ""

    async def _begin(self, naming: EpisodeNaming, transcript: Transcript) -> Episode:
        """A new episode. A subagent's or a compaction's inherits its parent's task and holdout group."""
        episode = Episode(naming.name or _new_name(), naming.owner, naming.task, naming.parent, 0, naming.kind)
        if naming.parent and (above := await self._segments.newest(naming.owner, naming.parent)):
            return replace(episode, task=above.episode.task, held_out=above.episode.held_out)
        if not naming.name and (earlier := self._summarized(naming.owner, transcript)):
            return replace(earlier, name=episode.name, parent=earlier.name, segment_kind="compacted")
        return replace(episode, held_out=share_of(episode, "holdout") < self._holdout) if self._holdout else episode

    def _summarized(self, owner: str, transcript: Transcript) -> Episode | None:
        marks = opening_marks(transcript) if len(self._summaries) else ()
        return next(filter(None, (self._summaries.pop((owner, mark)) for mark in marks)), None)


def _pin(known: Pin | None, live: Snapshot, transcript: Transcript) -> Pin:
    """A history that was compacted is shorter than it was when Terret joined."""
    joined = transcript.tail if transcript.begun else 0
    return replace(known, joined=min(known.joined, joined)) if known else Pin(live.digest, joined)


def _new_name() -> str:
    return f"ep-{secrets.token_hex(8)}"
