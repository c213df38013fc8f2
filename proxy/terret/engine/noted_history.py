"""Keeps history entries with their steering notes written in, so that each note is written once.

Steering may add a note to every step. Parsing and writing all of those entries again would slow each turn more than the
one before. This only saves time: the request's bytes are the same without it.
"""

from itertools import takewhile

from msgspec import Raw
from msgspec.structs import replace

from terret.core.edits import Edit, Note, ReplaceEntry
from terret.core.jsontext import items, members
from terret.core.request import Document
from terret.dialects.dialect import Dialect

_LATEST = 4
"""So many notes are written anew each turn, since clients move cache breakpoints among their latest entries."""


class NotedHistory:
    def __init__(self) -> None:
        self._clear()

    def _clear(self) -> None:
        self._notes: list[Edit] = []
        self._by_entry: dict[int, Note] = {}
        self._original: list[Raw] = []
        self._noted: list[Raw] = []
        self._apart: set[int] = set()
        """Entries whose note becomes an entry of its own."""

    def feed(self, entry: object) -> None:
        """It is kept with the transcript, but follows the edits."""

    def write_request(self, dialect: Dialect, document: Document, edits: list[Edit]) -> bytes:
        start = next((at for at, edit in enumerate(edits) if _steers(edit)), len(edits))
        known = edits[start : start + len(self._notes)] == self._notes
        if not (known and document.parts[: len(self._original)] == self._original):
            self._clear()
        for note in list(takewhile(_steers, edits[start + len(self._notes) :]))[:-_LATEST]:
            assert isinstance(note, Note)
            self._keep(note, dialect, document)
        before, after = edits[:start], edits[start + len(self._notes) :]
        if not (self._notes and after):
            return dialect.write_request(document, edits)
        # On an entry with other edits, the order of the edits counts.
        edited = self._apart | {edit.at for edit in (*before, *after) if isinstance(edit, Note | ReplaceEntry)}
        again = sorted(at for at in edited if at in self._by_entry)
        parts = self._noted + document.parts[len(self._noted) :]
        for at in again:
            parts[at] = document.parts[at]
        return dialect.write_request(
            replace(document, parts=parts), [*before, *map(self._by_entry.__getitem__, again), *after]
        )

    def _keep(self, note: Note, dialect: Dialect, document: Document) -> None:
        new = document.parts[len(self._original) : note.at + 1]
        self._original += new
        self._noted += new
        alone = Document(b"", {}, document.history_key, [document.parts[note.at]])
        written = items(members(dialect.write_request(alone, [replace(note, at=0)]))[document.history_key])
        if len(written) == 1:
            self._noted[note.at] = written[0]
        else:
            self._apart.add(note.at)
        self._notes.append(note)
        self._by_entry[note.at] = note


def _steers(edit: Edit) -> bool:
    return isinstance(edit, Note) and edit.layer == "steering"
