"""Which episode a request belongs to, and so which pin it runs under.

The store finds pins by these keys, so how they are made is part of its format.
"""

from collections.abc import Iterator
from hashlib import blake2b

from msgspec import Struct, field

from terret.core.jsontext import utf8
from terret.core.lru import Lru
from terret.core.record import Episode, Pin
from terret.core.transcript import Transcript

_TURNS_SEARCHED = 50
_MOST_WAITING = 1000


class PinnedEpisode(Struct, frozen=True):
    episode: Episode
    pin: Pin


class _Point(Struct):
    """A point in a conversation. Runs of one task can pass the same point, each in an episode of its own."""

    latest: PinnedEpisode
    waiting: list[PinnedEpisode] = field(default_factory=list)


def named_key(owner: str, *words: object) -> str:
    """From an episode's name, and whatever picks out a part of it. A name is never empty."""
    return blake2b(utf8("\0".join(map(str, (owner, *words)))), digest_size=16).hexdigest()


def chain_key(owner: str, chain: bytes) -> str:
    return blake2b(utf8(owner) + b"\1" + chain, digest_size=16).hexdigest()


def prefix_keys(owner: str, transcript: Transcript) -> Iterator[str]:
    """The keys of a history's prefixes, longest first: after each reply, and before it."""
    turns = zip(
        reversed(transcript.reply_chains), reversed(transcript.request_chains), range(_TURNS_SEARCHED), strict=False
    )
    return (chain_key(owner, chain) for after, before, _ in turns for chain in (after, before))


class Episodes:
    def __init__(self, capacity: int = 30_000) -> None:
        self._points: Lru[str, _Point] = Lru(capacity)

    def latest(self, key: str) -> PinnedEpisode | None:
        point = self._points.get(key)
        return point.latest if point else None

    def claim(self, key: str) -> PinnedEpisode | None:
        """An episode that stopped at this point. Once claimed, another history that passes here is a fork."""
        point = self._points.get(key)
        return point.waiting.pop() if point and point.waiting else None

    def mark(self, key: str, pinned: PinnedEpisode, *, waiting: bool = False) -> None:
        if (point := self._points.get(key)) is None:
            self._points.put(key, point := _Point(pinned))
        point.latest = pinned
        if waiting:
            point.waiting.append(pinned)
            del point.waiting[:-_MOST_WAITING]
