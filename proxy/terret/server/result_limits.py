"""Remembering how far results were shortened, so that every later turn shows the model the same text.

A limit is stored as a pin with a key of its own: the hash of the history up to the results that it holds for. Such a
pin is read only here, and its one number, `joined`, is the limit.
"""

from collections.abc import Mapping

from msgspec.structs import replace

from terret.core.lru import Lru
from terret.core.request import Request
from terret.engine.episodes import named_key
from terret.layers.shortening import Limits, turns_with_long_results
from terret.server.conversations import Placement
from terret.server.pins import Pins

_Point = tuple[str, str, bytes]
"""An owner, a model and a chain hash."""


class ResultLimits:
    def __init__(self, pins: Pins, capacity: int = 50_000) -> None:
        self._pins = pins
        self._known: Lru[_Point, int] = Lru(capacity)
        """0 for results that were not shortened. Caching that too spares a read of the store on most turns."""

    async def find(self, owner: str, request: Request) -> Limits:
        """The limits of results that the model has already seen. New results are always tried whole."""
        if not (points := _points(owner, request)):
            return {}
        points.pop(request.transcript.turns, None)
        known = {turn: self._known.get(point) for turn, point in points.items()}
        missing = {_key(points[turn]): turn for turn, limit in known.items() if limit is None}
        unknown = list(missing.values())
        while found := await self._pins.find(list(missing)):
            known[missing.pop(found[0])] = found[1].pin.joined
        for turn in unknown:
            self._known.put(points[turn], known[turn] or 0)
        return {turn: limit for turn, limit in known.items() if limit}

    def keep(self, place: Placement, request: Request, limits: Mapping[int, int] | None) -> None:
        """Note the limits of a turn. After one that failed, which has none, the store is asked afresh."""
        standing = place.standing
        for turn, point in _points(standing.episode.owner, request).items():
            known = self._known.get(point)
            if limits is None:
                if known == 0:
                    self._known.pop(point)
            elif known != (limit := limits.get(turn, 0)):
                self._known.put(point, limit)
                if limit:
                    pinned = replace(standing, pin=replace(standing.pin, joined=limit))
                    self._pins.put(_key(point), pinned, place.snapshot, prompt=True)


def _points(owner: str, request: Request) -> dict[int, _Point]:
    transcript = request.transcript
    chains = transcript.request_chains
    return {
        turn: (owner, request.model, chains[turn] if turn < len(chains) else transcript.chain)
        for turn in turns_with_long_results(transcript)
    }


def _key(point: _Point) -> str:
    owner, model, chain = point
    return named_key(owner, "", "result-limit", model, chain.hex())
