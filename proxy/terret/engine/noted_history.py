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


class NotedHistory:
    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._notes: list[Edit] = []
        self._by_entry: dict[int, Note] = {}
        self._original: list[Raw] = []
        self._noted: list[Raw] = []
        self._apart: set[int] = set()
        """Entries whose note becomes an entry of its own, and so cannot be kept here."""

    def feed(self, entry: object) -> None:
        """It is kept with the transcript, but follows the edits."""

    def write_request(self, document: Document, edits: list[Edit]) -> bytes:
        start = next((at for at, edit in enumerate(edits) if _steers(edit)), len(edits))
        if edits[start : start + len(self._notes)] != self._notes:
            self._notes, self._by_entry, self._original, self._noted, self._apart = [], {}, [], [], set()
        self._follow(document.parts)
        # The latest note is left to the dialect, which sends a request that has no edit as it came.
        for note in list(takewhile(_steers, edits[start + len(self._notes) :]))[:-1]:
            assert isinstance(note, Note)
            self._notes.append(note)
            self._by_entry[note.at] = note
            self._write_in(note.at)
        before, after = edits[:start], edits[start + len(self._notes) :]
        if not (self._notes and after):
            return self._dialect.write_request(document, edits)
        # On an entry with other edits, the order of the edits counts.
        edited = self._apart | {edit.at for edit in (*before, *after) if isinstance(edit, Note | ReplaceEntry)}
        again = [self._by_entry[at] for at in sorted(edited) if at in self._by_entry]
        parts = self._noted.copy() if again else self._noted
        for note in again:
            parts[note.at] = document.parts[note.at]
        return self._dialect.write_request(replace(document, parts=parts), [*before, *again, *after])

    def _follow(self, parts: list[Raw]) -> None:
        new = parts[len(self._original) :]
        self._original += new
        self._noted += new
        if self._original != parts:  # clients move their cache breakpoints
            changed = [at for at, part in enumerate(parts) if part != self._original[at]]
            self._original = parts.copy()
            for at in changed:
                self._write_in(at)

    def _write_in(self, at: int) -> None:
        part = self._noted[at] = self._original[at]
        if note := self._by_entry.get(at):
            key = self._dialect.history_key
            before = self._original[max(0, at - 1) : at]  # where a note may stand can depend on the calls it answers
            body = self._dialect.write_request(Document(b"", {}, key, [*before, part]), [replace(note, at=len(before))])
            written = items(members(body)[key])[len(before) :]
            if len(written) == 1:
                self._noted[at] = written[0]
            else:
                self._apart.add(at)


def _steers(edit: Edit) -> bool:
    return isinstance(edit, Note) and edit.layer == "steering"
