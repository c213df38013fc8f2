"""Entries that a client sends as an id alone, for the model server to look up."""

from collections.abc import Sequence

from msgspec import Raw, Struct

from terret.core.jsontext import JsonObject, dumps, loads
from terret.core.lru import Lru
from terret.core.messages import Message
from terret.core.request import Document
from terret.core.transcript import Entry
from terret.dialects.parsing import ParsedRequest, document_of
from terret.dialects.server_history import ServerHistory
from terret.dialects.untyped_json import mapping, string

_BYTES_PER_ENTRY = 400
_EMPTY = Message("assistant")


class Resolved(Struct, frozen=True):
    seen: bytes
    """The request with every entry that Terret knows written out."""
    sent: Document
    """The request with those written out that the server has in another form, or not at all."""


class _EmptyEntries:
    """The model's entries with no text or call, which may be references. Each is read once, to find its id."""

    def __init__(self) -> None:
        self.places: list[int] = []
        self.names: list[str] = []

    def feed(self, entry: Entry) -> None:
        if entry.message == _EMPTY:
            self.places.append(entry.at)


class References:
    def __init__(self, capacity: int) -> None:
        self._entries: Lru[tuple[str, str], tuple[Raw, bool]] = Lru(capacity)

    def keep(self, entries: Sequence[JsonObject], parts: Sequence[Raw], owner: str, *, changed: bool) -> None:
        for entry, part in zip(entries, parts, strict=True):
            if name := string(entry.get("id")):
                self._entries.put((owner, name), (part, changed), len(part) + _BYTES_PER_ENTRY)

    def resolve(self, parsed: ParsedRequest, server_history: ServerHistory, owner: str) -> Resolved | None:
        """None if the request refers to nothing that Terret knows."""
        document, referent = parsed.document, server_history.referent
        if referent is None:
            return None
        empty = parsed.request.transcript.follow("references", None, _EmptyEntries)
        for at in empty.places[len(empty.names) :]:
            empty.names.append(referent(mapping(loads(document.parts[at]))))
        named = zip(empty.places, empty.names, strict=True)
        known = {at: found for at, name in named if (found := self._entries.get((owner, name)))}
        if not known:
            return None
        differing = {at: part for at, (part, changed) in known.items() if changed}
        sent = document_of(parsed.dialect, _with(document, differing)) if differing else document
        return Resolved(_with(document, {at: part for at, (part, _) in known.items()}), sent)


def _with(document: Document, entries: dict[int, Raw]) -> bytes:
    history = [entries.get(at, part) for at, part in enumerate(document.parts)]
    return dumps({**document.fields, document.history_key: history})
