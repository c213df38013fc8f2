"""Encoding a turn for the database, as a delta against the previous turn of its segment."""

from collections.abc import Mapping, Sequence

from msgspec import Raw, Struct, field

from terret.core.jsontext import JsonObject, dumps
from terret.core.messages import Message
from terret.store.episodes import StoredEdit, StoredTurn
from terret.store.fingerprint import extended
from terret.store.history import shared_length
from terret.store.options import StorageOptions
from terret.store.pieces import Pieces
from terret.store.redaction import Redactor
from terret.store.searched_text import searched_text
from terret.store.turn_json import detail_of, reworded
from terret.store.turn_totals import Intervention, figures_of, interventions

STAMP_BYTES = 48

_SMALL_FIELD = 256


class DeltaBase(Struct):
    """A written turn, as the base against which the next one is stored."""

    parts: Sequence[Raw] = ()
    history: Sequence[Message] = ()
    weight: int = 0
    """The bytes in `parts`, roughly."""
    fingerprint: bytes = b""
    fields: Mapping[str, Raw] = field(default_factory=dict)
    envelope: str = ""
    edits: Mapping[StoredEdit, str] = field(default_factory=dict)
    """Each with its piece. A contract makes the same edits on every turn."""
    episode: int | None = None
    """With `number`, the turn's row, once that is known."""
    number: int | None = None
    stamp: bytes = b""
    """The start of that row's detail, which has the turn's time. It tells the row from another with the same number."""


class PackedTurn(Struct, frozen=True):
    turn: StoredTurn
    base: DeltaBase
    next_base: DeltaBase
    detail: bytes
    pieces: Pieces
    words: str
    title: str
    fingerprint: bytes
    interventions: list[Intervention]
    figures: tuple[float, ...]


class Packer:
    def __init__(self, storage: StorageOptions) -> None:
        self.content = storage.content != "none"
        self.redactor = Redactor(storage)

    def pack(self, turn: StoredTurn, base: DeltaBase) -> PackedTurn:
        found = list(interventions(turn))
        figures = figures_of(turn, changed=not all(intervention.shadow for intervention in found))
        shared = shared_length(base.parts, turn.parts)
        next_base = DeltaBase(turn.parts, turn.history, base.weight, _fingerprint(turn, base, shared))
        next_base.weight += sum(map(len, turn.parts[shared:])) - sum(map(len, base.parts[shared:]))
        fingerprint = extended(next_base.fingerprint, [turn.released] if turn.released else [])

        pieces, words, title = Pieces(), "", ""
        request: JsonObject = {}
        if self.content:
            request = self._request(turn, base, next_base, shared, pieces)
            title, words = searched_text(turn.history[shared:], base.history[shared:], turn.released, self.redactor)
        if not self.content or self.redactor.patterns:
            turn = reworded(turn, self.redactor.matches if self.content else lambda _: "")
        edits = [base.edits.get(edit) or pieces.add(self.redactor.keys(dumps(edit))) for edit in turn.edits]
        next_base.edits = dict(zip(turn.edits, edits, strict=True))
        detail = self.redactor.keys(dumps({**detail_of(turn), **request, "edits": edits}))
        next_base.stamp = detail[:STAMP_BYTES]
        return PackedTurn(turn, base, next_base, detail, pieces, words, title, fingerprint, found, figures)

    def _request(
        self, turn: StoredTurn, base: DeltaBase, next_base: DeltaBase, shared: int, pieces: Pieces
    ) -> JsonObject:
        if base.envelope and turn.fields == base.fields:
            next_base.fields, next_base.envelope = base.fields, base.envelope
        else:
            next_base.fields = {name: raw.copy() for name, raw in turn.fields.items()}  # not to keep the body alive
            members = (self._member(name, raw, pieces) for name, raw in turn.fields.items())
            next_base.envelope = pieces.add(b"{%b}" % b",".join(members))
        added = [pieces.add(self._cut(bytes(part), pieces)) for part in turn.parts[shared:]]
        return {"envelope": next_base.envelope, "shared": shared, "added": added}

    def _member(self, name: str, raw: Raw, pieces: Pieces) -> bytes:
        """Redacted with its name, which may be what tells that it is a secret."""
        member = self._cut(b"{%b:%b}" % (dumps(name), raw), pieces)[1:-1]
        return member if len(member) < _SMALL_FIELD else pieces.link(member)

    def _cut(self, document: bytes, pieces: Pieces) -> bytes:
        return pieces.without_media(self.redactor.matches_in(document), self.redactor.keys)


def _fingerprint(turn: StoredTurn, base: DeltaBase, shared: int) -> bytes:
    """The history's fingerprint. It extends the base's, even if the client has moved its cache breakpoints."""
    if turn.history[shared : len(base.history)] == base.history[shared:]:
        return extended(base.fingerprint, turn.history[len(base.history) :])
    return extended(b"", turn.history)
