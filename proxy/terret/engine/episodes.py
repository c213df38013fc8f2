"""Which episode a request belongs to, and so which pin it runs under.

The store finds pins by these keys, so how they are made is part of its format.
"""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from hashlib import blake2b

from msgspec import Struct, field

from terret.core.jsontext import dumps, utf8
from terret.core.lru import Lru
from terret.core.messages import Call
from terret.core.record import Episode, Pin
from terret.core.transcript import Transcript

_TURNS_SEARCHED = 50
_MOST_WAITING = 1000
_RETRY_SECONDS = 120.0
"""The SDKs wait a minute at most before they try a request again."""


class PinnedEpisode(Struct, frozen=True):
    episode: Episode
    pin: Pin


class _Point(Struct):
    """A point in a conversation. Runs of one task can pass the same point, each in an episode of its own."""

    latest: PinnedEpisode
    waiting: list[tuple[PinnedEpisode, str]] = field(default_factory=list)
    """Each with the `arguments_mark` of the reply that brought it here."""


def named_key(owner: str, *words: object) -> str:
    """From an episode's name, and whatever picks out a part of it. A name is never empty."""
    return blake2b(utf8("\0".join(map(str, (owner, *words)))), digest_size=16).hexdigest()


def chain_key(owner: str, chain: bytes) -> str:
    return blake2b(utf8(owner) + b"\1" + chain, digest_size=16).hexdigest()


def arguments_mark(calls: Iterable[Call]) -> str:
    """What tells two replies apart that have one chain hash, as they do where a server's call ids are not random."""
    written = [call.arguments if (parsed := call.parsed()) is None else parsed for call in calls]
    return blake2b(dumps(written, sort=True), digest_size=8).hexdigest()


def last_calls(transcript: Transcript) -> list[Call]:
    """Those of the model's latest turn."""
    entries, start = transcript.entries, transcript.tail
    while start and entries[start - 1].turn == transcript.turns and entries[start - 1].message.role == "assistant":
        start -= 1
    return [call for entry in entries[start : transcript.tail] for call in entry.message.calls]


def prefix_keys(owner: str, transcript: Transcript) -> Iterator[str]:
    """The keys of a history's prefixes, longest first: after each reply, and before it."""
    turns = zip(
        reversed(transcript.reply_chains), reversed(transcript.request_chains), range(_TURNS_SEARCHED), strict=False
    )
    return (chain_key(owner, chain) for after, before, _ in turns for chain in (after, before))


class Episodes:
    def __init__(self, capacity: int = 30_000) -> None:
        self._points: Lru[str, _Point] = Lru(capacity)
        self._failed: Lru[tuple[str, bytes], deque[tuple[PinnedEpisode, float]]] = Lru(capacity // 10)

    def latest(self, key: str) -> PinnedEpisode | None:
        point = self._points.get(key)
        return point.latest if point else None

    def claim(self, key: str, transcript: Transcript) -> PinnedEpisode | None:
        """An episode that stopped at this point. Once claimed, another history that passes here is a fork."""
        point = self._points.get(key)
        if not (point and (waiting := point.waiting)):
            return None
        if len(waiting) == 1:
            return waiting.pop()[0]
        mark = arguments_mark(last_calls(transcript))
        return waiting.pop(next((at for at in reversed(range(len(waiting))) if waiting[at][1] == mark), -1))[0]

    def mark_failed(self, pinned: PinnedEpisode, transcript: Transcript) -> None:
        """A request that began an episode has failed. If its client tries again, that is the same episode."""
        key = pinned.episode.owner, transcript.chain
        failed = self._failed.get(key) or deque(maxlen=_MOST_WAITING)
        failed.append((pinned, time.monotonic()))
        self._failed.put(key, failed, len(failed))

    def claim_failed(self, owner: str, transcript: Transcript) -> PinnedEpisode | None:
        failed = self._failed.get((owner, transcript.chain))
        while failed:
            pinned, at = failed.popleft()
            if time.monotonic() - at < _RETRY_SECONDS:
                return pinned
        return None

    def mark(self, key: str, pinned: PinnedEpisode, *, waiting: bool = False, arguments: str = "") -> None:
        if (point := self._points.get(key)) is None:
            self._points.put(key, point := _Point(pinned))
        point.latest = pinned
        if waiting:
            point.waiting.append((pinned, arguments))
            del point.waiting[:-_MOST_WAITING]
