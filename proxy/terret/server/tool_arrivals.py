"""Remembering at which entry each of a conversation's late tools arrived (`engine/late_tools.py`)."""

from terret.core.jsontext import dumps_text, loads
from terret.core.lru import Lru
from terret.core.request import Request
from terret.server.conversations import Placement
from terret.server.pins import Pins


class ToolArrivals:
    def __init__(self, pins: Pins, capacity: int = 500_000) -> None:
        self._pins = pins
        self._known: Lru[str, dict[str, int]] = Lru(capacity)

    async def find(self, place: Placement, request: Request, *, recall_only: bool = False) -> dict[str, int]:
        """Of the tools that were not there from the start. One that is new has arrived with this request."""
        if not (place.snapshot.policies or place.snapshot.library.skills):
            return {}
        late, key = request.tools.late, place.memo_key("tools")
        if not late <= (known := self._known.get(key) or {}).keys():
            stored = await self._pins.series(key) if request.transcript.begun else []
            known = {name: at for at, names in map(loads, reversed(stored)) for name in names} | known
            tail = request.transcript.tail
            at, new = tail if request.transcript.begun and tail > place.standing.pin.joined else 0, late - known.keys()
            known |= dict.fromkeys(new, at)
            if not recall_only:
                self._known.put(key, known, len(known) + 10)
                if new:
                    memo = dumps_text([at, sorted(new)])
                    self._pins.extend_series(key, len(stored), memo, place.standing, place.snapshot)
        return {name: known[name] for name in late if known[name]}
