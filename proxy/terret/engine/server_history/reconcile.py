"""Finds where the reply that a model server kept differs from the client's, and fits the next request to it."""

from collections.abc import Sequence

from msgspec import Raw, Struct
from msgspec.structs import replace

from terret.core.edits import Branch, Edit, Note, ReplaceEntry, SystemNote
from terret.core.jsontext import JsonObject, dumps
from terret.core.messages import Call, Draft
from terret.core.request import Document
from terret.core.wording import Wording
from terret.dialects.dialect import Dialect, Reply
from terret.dialects.parsing import document_of
from terret.dialects.server_history import Mismatch, ServerHistory
from terret.dialects.splice import Splice
from terret.dialects.untyped_json import mapping, string
from terret.engine.release import Release

_NAMING_KEYS = ("type", "id", "call_id", "name", "namespace", "toolset_name", "execution", "caller")


class TurnOutcome(Struct, frozen=True):
    """A turn as each side saw it."""

    release: Release
    given: JsonObject | None
    """The reply that the client got, if it got one."""
    settled: Reply | None
    """The attempt that was released, if the server took it for a reply and not for an error."""
    latest: Reply | None
    """The last such attempt."""
    wording: Wording


def mismatch_of(outcome: TurnOutcome, server_history: ServerHistory, *, linear: bool) -> Mismatch | None:
    """None if the server has no reply of this turn."""
    kept = outcome.latest if linear else outcome.settled or outcome.latest
    if kept is None:
        return None
    release, say, written = outcome.release, outcome.wording.say, kept.drafts[0].calls
    draft = release.draft or Draft()
    answered = {call.origin: call for call in draft.calls if call.origin is not None and kept is outcome.settled}
    withheld = say("kept.denied", reply=draft.text) if release.ending == "denied" else say("kept.withheld")
    return Mismatch(
        reply=string(kept.body.get("id")),
        calls=server_history.calls(kept.body),
        unrun={at: withheld for at in range(len(written)) if at not in answered},
        moved={call.id: at for at, call in answered.items() if _identity(call) != _identity(written[at])},
        unknown={
            call.id: say("kept.result", tool=call.name, arguments=call.arguments[:300])
            for call in draft.calls
            if call.origin not in answered
        },
        remark=withheld if release.ending == "denied" and not written else "",
    )


def without_content(mismatch: Mismatch, wording: Wording) -> Mismatch:
    """Enough for the model server to take the next request, and nothing that the user or the model said."""
    withheld, ran = wording.say("kept.withheld"), wording.say("kept.result", tool="a tool", arguments="its arguments")
    return replace(
        mismatch,
        calls=[{key: call[key] for key in _NAMING_KEYS if key in call} for call in mismatch.calls],
        unrun=dict.fromkeys(mismatch.unrun, withheld),
        unknown=dict.fromkeys(mismatch.unknown, ran),
        remark=mismatch.remark and withheld,
    )


def _identity(call: Call) -> tuple[str, str, bool]:
    return call.id, call.name, call.freeform


class TailWriter(Struct, frozen=True):
    """Layers edit the whole conversation. This writes only its end, which the server does not have yet."""

    dialect: Dialect
    server_history: ServerHistory
    own: Document
    """The request as the client sent it."""
    whole: list[Raw]
    """The conversation's entries, which end with those of `own`."""
    earlier: int
    """How many entries the server has before it."""
    mismatch: Mismatch | None
    linear: bool
    prompted: bool
    """The system prompt is among the earlier entries, with what was added to it then."""

    def write(self, whole: Document, edits: Sequence[Edit]) -> bytes:
        own = [shifted for edit in edits if (shifted := self._shifted(edit))]
        drafts = [edit for edit in own if isinstance(edit, Branch) and self._is_kept(mapping(edit.reply))]
        if not (self.linear and drafts):
            return self._reconciled(self.dialect.write_request(self._own_in(whole), own), self.mismatch)
        # The server now has the client's entries and the withheld draft, and waits for the answer to that draft.
        later = own[next(at for at, edit in enumerate(own) if edit is drafts[-1]) + 1 :]
        lasting = [edit for edit in own if not isinstance(edit, Note | ReplaceEntry | Branch)]
        bare = document_of(self.dialect, dumps({**self.own.fields, self.own.history_key: []}))
        return self._reconciled(self.dialect.write_request(bare, [*lasting, *later]), self._unanswered(drafts[-1]))

    def _own_in(self, whole: Document) -> Document:
        """The client's request, with those of its entries that have been exchanged in the whole, as by masking."""
        places = range(self.earlier, len(whole.parts))
        exchanged = {at - self.earlier: whole.parts[at] for at in places if whole.parts[at] is not self.whole[at]}
        if not exchanged:
            return self.own
        parts = [exchanged.get(at, part) for at, part in enumerate(self.own.parts)]
        return replace(self.own, parts=parts, body=dumps({**self.own.fields, self.own.history_key: parts}))

    def _shifted(self, edit: Edit) -> Edit | None:
        if isinstance(edit, Note | ReplaceEntry):
            return replace(edit, at=edit.at - self.earlier) if edit.at >= self.earlier else None
        return None if self.prompted and isinstance(edit, SystemNote) else edit

    def _is_kept(self, reply: JsonObject) -> bool:
        """An attempt that came as an error has a blank reply, and the server has nothing of it."""
        drafts = self.dialect.read_reply(reply).drafts
        return bool(drafts) and drafts[0].finish != "other"

    def _unanswered(self, branch: Branch) -> Mismatch:
        reply = mapping(branch.reply)
        calls = self.server_history.calls(reply)
        origins = [call.origin for call in branch.draft.calls] or [None]
        answers = dict(zip(origins, branch.answers, strict=True))
        loose = [answer for origin, answer in zip(origins, branch.answers, strict=True) if origin is None]
        unrun = {at: answers.get(at, branch.answers[0]) for at in range(len(calls))}
        return Mismatch(string(reply.get("id")), calls, unrun, remark="\n\n".join(loose))

    def _reconciled(self, body: bytes, mismatch: Mismatch | None) -> bytes:
        if mismatch is None:
            return body
        splice = Splice(document_of(self.dialect, body))
        self.server_history.reconcile(splice, mismatch)
        return splice.body()
