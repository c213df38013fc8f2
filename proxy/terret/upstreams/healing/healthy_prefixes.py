"""The starts of histories that needed no mending, so that the next turn need look only at what follows."""

from collections.abc import Sequence
from zlib import crc32

from msgspec import Raw, Struct

from terret.core.lru import Lru
from terret.core.request import Document
from terret.upstreams.transport import Outgoing

_SEARCHED = 64
_CHECKSUMS: Lru[tuple[object, ...], int] = Lru(10_000)


class HistoryPrefix(Struct, frozen=True):
    length: int = 0
    text: bytes = b""
    checksum: int = 0


class HealthyPrefixes:
    """Each ends just before a turn of the model's. A false match would only leave an owner's own request unhealed."""

    def __init__(self, outgoing: Outgoing, document: Document) -> None:
        self._scope = hash((outgoing.owner, outgoing.upstream.demands, outgoing.destination.route, *document.fields))
        self._parts = document.parts

    def longest(self) -> HistoryPrefix:
        for length in range(len(self._parts) - 1, max(0, len(self._parts) - _SEARCHED), -1):
            if (checksum := _CHECKSUMS.get(self._key(length))) is not None:
                text = b"".join(self._parts[:length])
                return HistoryPrefix(length, text, checksum) if crc32(text) == checksum else HistoryPrefix()
        return HistoryPrefix()

    def extend(self, prefix: HistoryPrefix, parts: Sequence[Raw]) -> None:
        if parts:
            _CHECKSUMS.put(self._key(prefix.length + len(parts)), crc32(b"".join(parts), prefix.checksum))

    def _key(self, length: int) -> tuple[object, ...]:
        return self._scope, length, crc32(self._parts[length - 1]), crc32(self._parts[length])
