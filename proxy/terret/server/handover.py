"""What a turn leaves in the store for the conversation's next turn, which may reach another replica at once."""

from collections.abc import Sequence

from terret.core.jsontext import dumps_text, loads
from terret.dialects.healing import ReasoningCache
from terret.dialects.parsing import ParsedRequest
from terret.engine.episodes import named_key
from terret.engine.server_history.cache import ServerHistoryCache
from terret.server.conversations import Placement
from terret.server.pins import Pins


class Handover:
    def __init__(self, pins: Pins, reasoning: ReasoningCache) -> None:
        self._pins, self._reasoning = pins, reasoning

    async def recall_reasoning(self, digests: Sequence[bytes]) -> bool:
        """Fetch dropped reasoning into the cache. Whether any was found."""
        keys = {_reasoning_key(digest): digest for digest in digests}
        found = await self._pins.memos(list(keys))
        for key, digest in keys.items():
            self._reasoning.keep(digest, found.get(key, "{}").encode())
        return bool(found)

    def keep_reasoning(self, place: Placement, digest: bytes) -> None:
        if thought := self._reasoning.by_history.get(digest):
            self._pins.put_memo(_reasoning_key(digest), thought.decode(), place.standing, place.snapshot, quotes=True)

    async def recall_mismatch(self, histories: ServerHistoryCache, parsed: ParsedRequest, owner: str) -> None:
        """Learn what the model server is owed, for a request that follows a reply which this replica does not know."""
        if (name := histories.unknown_link(parsed, owner)) and (series := await self._pins.series(_kept(owner, name))):
            histories.restore(owner, name, loads(series[-1]), len(series))

    def keep_mismatches(self, histories: ServerHistoryCache, place: Placement, names: Sequence[str]) -> bool:
        """Whether there was any to keep."""
        owner = place.standing.episode.owner
        news = [(name, *new) for name in names if (new := histories.unsaved(owner, name))]
        for name, number, mismatch in news:
            self._pins.extend_series(_kept(owner, name), number, dumps_text(mismatch), place.standing, place.snapshot)
        return bool(news)

    async def written(self) -> None:
        await self._pins.written()


def _reasoning_key(digest: bytes) -> str:
    return named_key("", "", "reasoning", digest.hex())  # the digest covers whose conversation it is


def _kept(owner: str, name: str) -> str:
    return named_key(owner, "", "mismatch", name)
