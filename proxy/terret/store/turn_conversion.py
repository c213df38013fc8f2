"""From the engine's record of a turn to the store's."""

from collections.abc import Sequence
from typing import Any

from msgspec import Raw

from terret.core.edits import Branch, Edit, Narrowing, Note, ReplaceEntry, Retool, SystemNote
from terret.core.jsontext import dumps_text
from terret.core.messages import Message
from terret.core.record import TurnRecord
from terret.core.tools import Toolset
from terret.core.transcript import Entry
from terret.core.weak_cache import weak_cache
from terret.store.episodes import StoredEdit, StoredTurn

_NULL = Raw(b"null")


class _Messages(Sequence[Message]):
    """The start of a transcript that may since have grown, without the cost of copying it."""

    def __init__(self, entries: Sequence[Entry], length: int) -> None:
        self._entries, self._places = entries, range(min(length, len(entries)))

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice):
            return tuple([self._entries[place].message for place in self._places[at]])
        return self._entries[self._places[at]].message


def stored(record: TurnRecord) -> StoredTurn:
    document = record.document
    return StoredTurn(
        time=record.time,
        dialect=record.dialect,
        model=record.model,
        mode=record.mode,
        snapshot=record.snapshot,
        policies=record.policies,
        segment=record.episode.segment,
        segment_kind=record.episode.segment_kind,
        fields={**document.fields, document.history_key: _NULL} if document.parts else document.fields,
        history_key=document.history_key,
        parts=document.parts,
        history=_Messages(record.entries, len(document.parts)),
        edits=(*map(_stored_edit, record.edits), *(StoredEdit("healing", kind) for kind in record.healed)),
        attempts=record.attempts,
        released=record.released,
        ending=record.ending,
        status=record.status,
        faults=record.faults,
        shadowed=record.shadowed,
        seconds=record.seconds,
        own_seconds=record.own_seconds,
        extra_seconds=record.extra_seconds,
        answers=record.answers,
        revision=record.revision,
        error=record.error,
    )


@weak_cache(1)
def _listed(tools: Toolset) -> str:
    return dumps_text(list(tools.values()))


def _stored_edit(edit: Edit) -> StoredEdit:
    match edit:
        case Note():
            return StoredEdit(edit.layer, edit.kind, edit.rule, edit.text, edit.at, edit.result)
        case SystemNote():
            return StoredEdit(edit.layer, "system", edit.rule, edit.text)
        case Retool():
            return StoredEdit(edit.layer, "tools", text=_listed(edit.tools))
        case ReplaceEntry():
            return StoredEdit("emulation", "rewrite", text=edit.text or "", at=edit.at)
        case Narrowing():
            return StoredEdit(edit.layer, "narrow", edit.rule, edit.described())
        case Branch():
            return StoredEdit("control", "branch", text="\n\n".join(edit.answers))
    raise ValueError(f"a turn's record holds only edits of the prompt, not {type(edit).__name__}")
