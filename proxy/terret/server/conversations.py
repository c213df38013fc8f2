"""Placing each request in its episode, under its pin."""

import secrets
from dataclasses import dataclass, replace
from hashlib import sha256

from terret.core.jsontext import utf8
from terret.core.messages import Draft
from terret.core.record import Episode, Pin
from terret.core.transcript import Transcript
from terret.engine.episodes import Episodes, Standing, chain_key, named_key, prefix_keys
from terret.policy.snapshot import Snapshot
from terret.server.metrics import Metrics
from terret.server.pins import Pins


@dataclass(frozen=True, slots=True)
class Naming:
    """What the client says of its conversation."""

    owner: str
    name: str = ""
    task: str = ""


@dataclass(frozen=True, slots=True)
class Place:
    standing: Standing
    snapshot: Snapshot
    named: bool
    claimed: str = ""
    """The point at which an unnamed episode was waiting."""


def share_of(episode: Episode, trial: str) -> float:
    """A number from 0 to 1 for the episode, the same on every replica, and unrelated between trials."""
    return int.from_bytes(sha256(utf8(f"{trial}\0{episode.owner}\0{episode.name}")).digest()[:6]) / 2**48


class Conversations:
    def __init__(self, pins: Pins, metrics: Metrics, holdout: float) -> None:
        self._episodes = Episodes()
        self._pins, self._metrics, self._holdout = pins, metrics, holdout

    async def place(self, naming: Naming, transcript: Transcript, live: Snapshot) -> Place:
        standing, claimed = await (self._named(naming) if naming.name else self._unnamed(naming, transcript))
        snapshot = await self._pins.snapshot(standing.pin.snapshot if standing else live.digest, live)
        if transcript.begun and not (standing and snapshot):
            self._metrics.prefix_breaks("no-snapshot" if standing else "no-pin").inc()
        episode = standing.episode if standing else self._begin(naming)
        if naming.task and naming.task != episode.task:
            episode = replace(episode, task=naming.task)
        joined = transcript.tail if transcript.begun else 0
        # A history that was compacted is shorter than it was when Terret joined.
        pin = (
            Pin(snapshot.digest, min(standing.pin.joined, joined))
            if standing and snapshot
            else Pin(live.digest, joined)
        )
        place = Place(Standing(episode, pin), snapshot or live, bool(naming.name), claimed)
        if naming.name and place.standing != standing:
            key = named_key(naming.owner, naming.name)
            self._episodes.mark(key, place.standing)
            self._pins.put(key, place.standing, place.snapshot, prompt=True)
        return place

    def leave(self, place: Place, transcript: Transcript, released: Draft | None) -> None:
        """Note where an unnamed episode now stands, so that its next request finds it."""
        if place.named:
            return
        standing, owner = place.standing, place.standing.episode.owner
        self._episodes.mark(chain_key(owner, transcript.chain), standing)
        if released:
            key = chain_key(owner, transcript.chain_after(released.text, released.calls))
            self._episodes.mark(key, standing, waiting=True)
            self._pins.put(key, standing, place.snapshot, prompt=False)
        elif place.claimed:  # the client will try this request again
            self._episodes.mark(place.claimed, standing, waiting=True)

    async def _named(self, naming: Naming) -> tuple[Standing | None, str]:
        key = named_key(naming.owner, naming.name)
        if self._episodes.latest(key) is None:
            found = await self._pins.find([key])
            if found and self._episodes.latest(key) is None:
                self._episodes.mark(key, found[1])
        return self._episodes.latest(key), ""

    async def _unnamed(self, naming: Naming, transcript: Transcript) -> tuple[Standing | None, str]:
        if not transcript.begun:
            return None, ""
        end = chain_key(naming.owner, transcript.reply_chains[-1])
        if standing := self._episodes.claim(end):
            return standing, end
        keys = list(prefix_keys(naming.owner, transcript))
        known = next((at for at, key in enumerate(keys) if self._episodes.latest(key)), len(keys))
        # Another replica, or this one before a restart, may know a longer prefix.
        found = await self._pins.find(keys[:known]) if known > 1 else None
        if found and found[0] == end:
            self._episodes.mark(end, found[1])
            return found[1], end
        parent = found[1] if found else self._episodes.latest(keys[known]) if known < len(keys) else None
        if parent is None:
            return None, ""
        fork = replace(parent.episode, name=_new_name(), parent=parent.episode.name)
        return Standing(fork, parent.pin), ""

    def _begin(self, naming: Naming) -> Episode:
        episode = Episode(naming.name or _new_name(), naming.owner, naming.task)
        return replace(episode, held_out=share_of(episode, "holdout") < self._holdout) if self._holdout else episode


def _new_name() -> str:
    return f"ep-{secrets.token_hex(8)}"
