"""What the client gets, once no more attempts will be made.

Two rules hold here.
1. The first row of `_CASES` that fits decides, so the rows that withhold a call stand above those that release one.
2. The client gets the first attempt's prose, which may have streamed already, and then the last attempt's calls.
   But prose that was held whole, or was itself rejected, gives way to the last attempt's unless it has streamed.

An agent that writes its actions as text gets one attempt's text and no calls, and no refusal that it could run.
`delivery.py` turns the result into bytes.
"""

from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from terret.core.findings import CUT_OFF, GUARDED_ASIDE, Finding
from terret.core.messages import Call, Draft
from terret.core.record import Ending
from terret.engine.layers import CheckedDraft, Layers
from terret.layers.actions.syntax import refusal_in
from terret.layers.history import History
from terret.layers.realization.intent import UNCLEAR
from terret.layers.realization.invented_values import INVENTED
from terret.layers.realization.missing_call import CLAIMED, SILENT, does_again
from terret.layers.realization.runaway import RUNAWAY, before_repetition


class Failure(Struct, frozen=True):
    """An error of Terret's own, sent in place of a reply. The client is told not to retry it."""

    status: int
    code: str
    message: str


class Release(Struct, frozen=True):
    ending: Ending
    draft: Draft | None = None
    """None if the client gets an error: the `failure`, or else the model server's own."""
    denials: tuple[Finding, ...] = ()
    """Found only now, against a draft that was to go out as written."""
    failure: Failure | None = None
    approvals: tuple[tuple[Finding, Call | None], ...] = ()
    """What a person must approve before the draft goes out. With no call, it is the draft's text."""


class Candidate:
    """The attempt that a turn has settled on, with all that the cases ask about it."""

    def __init__(self, first: CheckedDraft, last: CheckedDraft, layers: Layers, streamed: int | None) -> None:
        """`streamed` is how many characters of the first attempt's text the client has had, or None for all."""
        self.first, self.last = first, last
        self.findings, self.faults = last.enforced(), last.faults()
        self.repairs = layers.acts("realization")
        self.complained = last.written.complaint is not None
        """The model server sent an error, because it could not parse the model's call."""
        as_written = self.faults and (self.has(UNCLEAR) or not layers.context.emulating)
        self.draft = last.written if as_written else last.applied
        """Repaired, unless it is invalid all the same."""
        self.replaced = layers.holds_whole or _is_rejected_answer(first, layers)
        """The last attempt's prose takes the place of the first's."""
        opening = first.applied.text
        self.prose = "" if layers.holds_whole else opening[:streamed] if self.replaced else opening
        """What stays of the first attempt's."""
        if self.has(RUNAWAY) and (start := before_repetition(last.applied.text)) != last.applied.text:
            self.draft = replace(last.applied, text=self.prose if self.prose.startswith(start) else start)
        denied = tuple(finding for finding in self.findings if finding.blocks)
        # The guards judged the repaired draft. One that goes out as written is another, so they judge that too.
        self.late = () if denied or self.draft is last.applied else tuple(layers.denials(self.draft))
        self.denials = denied or tuple(finding for finding in self.late if finding.blocks)
        judged = last.realized.findings if self.draft is last.applied else self.late
        self.approvals = tuple(
            (finding, None if finding.call is None else layers.as_read(self.draft).calls[finding.call])
            for finding in judged
            if finding.effect == "approve" and not finding.shadow
        )

    def has(self, kind: str) -> bool:
        return self.last.has(kind)

    def reply(self) -> Draft:
        """The draft, after the first attempt's prose."""
        draft, prose = self.draft, self.prose
        # A call written as text goes out with the prose that it came in, which need not be said twice.
        call_as_text = bool(self.faults and self.last.realized.draft.calls) and not draft.calls
        if self.first is self.last or ((self.replaced or call_as_text) and draft.text.startswith(prose)):
            return draft
        return replace(draft, text=prose if draft.calls and not self.replaced else _joined(prose, draft.text))

    def refusal(self, findings: Iterable[Finding]) -> Draft:
        """A plain reply that tells the person why the call was stopped."""
        reasons = dict.fromkeys(finding.reply or finding.say for finding in findings)
        return Draft(_joined(self.prose, "\n\n".join(reasons)))

    def is_unchanged(self) -> bool:
        """The client gets what the model first wrote, even if a second look wrote it again."""
        first = self.first
        if first is self.last:
            return self.draft is first.written
        return first.applied is first.written and not first.faults() and self.draft.says_same(first.applied)

    def is_flagged(self) -> bool:
        """A finding still asks for a retry, and none is left."""
        return any(finding.effect == "retry" and not finding.once for finding in self.findings)


_CUT_OFF = Failure(
    422,
    "tool_call_cut_off",
    "The model's tool call was cut off before its end, so it was withheld. Raise the limit on output tokens.",
)

_CASES: tuple[tuple[Callable[[Candidate], object], Callable[[Candidate], Release]], ...] = (
    # A call is cut off: Terret's error.
    (lambda it: it.has(CUT_OFF) and not it.complained, lambda it: Release("cut-off", failure=_CUT_OFF)),
    # The server could not parse the call, and neither could Terret: the server's error.
    # That error quotes the model, so it is withheld if a guard objects to the quotation.
    (
        lambda it: it.complained and (it.faults or not it.repairs) and not it.has(GUARDED_ASIDE),
        lambda it: Release("error"),
    ),
    # A call is denied: a plain reply.
    (lambda it: it.denials, lambda it: Release("denied", it.refusal(it.denials), it.late)),
    # A retry made a value up, and no earlier draft can stand in: a plain reply that asks for the value.
    (lambda it: it.has(INVENTED), lambda it: Release("denied", it.refusal(f for f in it.faults if f.kind == INVENTED))),
    # The draft is invalid or flagged, but nothing forbids it: it goes out.
    (lambda it: it.is_flagged(), lambda it: Release("unmended", it.reply())),
    # The model goes on with a loop that it was told to leave: the call goes out.
    (lambda it: it.has("loop"), lambda it: Release("unmended", it.reply())),
    # The first draft was healthy, or a second look left it as it was.
    (lambda it: it.is_unchanged(), lambda it: Release("untouched", it.reply())),
    # A repair or a later attempt made it so.
    (lambda it: True, lambda it: Release("mended", it.reply())),
)


def release(first: CheckedDraft, last: CheckedDraft, layers: Layers, streamed: int | None = None) -> Release:
    unchanged = last.applied is last.written
    unopposed = first is last and not last.realized.findings and last.written.complaint is None
    if unopposed and (unchanged or not layers.context.syntax):  # most turns, for which no row need be tried
        return Release("untouched" if unchanged else "mended", last.applied)
    candidate = Candidate(first, last, layers, streamed)
    released = next(outcome(candidate) for fits, outcome in _CASES if fits(candidate))
    released = _as_text(released, candidate, layers)
    if candidate.approvals and released.ending != "denied":
        return replace(released, denials=candidate.late, approvals=candidate.approvals)
    return released


def _as_text(released: Release, candidate: Candidate, layers: Layers) -> Release:
    draft, written, context = released.draft, candidate.last.written, layers.context
    if context.syntax is None or draft is None or draft is written:
        return released
    if released.ending == "denied":
        if (text := refusal_in(draft.text, context.syntax, context.live.wording)) is None:
            return replace(released, draft=None, failure=Failure(422, "action_refused", draft.text))
        return replace(released, draft=Draft(text))
    if draft.text != written.text or (written.calls and candidate.repairs):
        finish = "stop" if draft.finish == "calls" else draft.finish
        return replace(released, draft=replace(draft, calls=(), finish=finish))
    untouched = released.ending == "mended" and candidate.first is candidate.last
    return Release("untouched" if untouched else released.ending, written)


def settled_on(attempts: Sequence[CheckedDraft], history: History) -> int:
    """The attempt to release: the last, unless Terret's own asking left the agent worse off than it was."""
    at = len(attempts) - 1
    if not attempts[at].realized.draft.calls and attempts[0].has(UNCLEAR):
        return 0  # the model was asked whether it meant a call, and made none
    if attempts[0].has(SILENT) and does_again(attempts[at].realized.draft, history):
        return 0  # the model meant its silence, and asking has only made it do the last thing twice
    while at and _is_worse(attempts[at], attempts[:at]):
        at -= 1
    if attempts[at].faults():
        return next((earlier for earlier in reversed(range(at)) if not attempts[earlier].enforced()), at)
    return at


def _is_worse(attempt: CheckedDraft, earlier: Sequence[CheckedDraft]) -> bool:
    """An empty attempt is worse than any other, and one that made a value up is worse than one that would fail.

    It is not worse than a valid call that was flagged: that would run, though the model has given it up.
    """
    if not attempt.has(INVENTED):
        return any(fault.kind == "empty" for fault in attempt.faults())
    return not any(not each.faults() and any(not found.once for found in each.enforced()) for each in earlier)


def _is_rejected_answer(attempt: CheckedDraft, layers: Layers) -> bool:
    """The objection is to its prose, and not to a call or the lack of one. With no tools, there is only prose."""
    objections = (finding.layer == "guards" or finding.kind in (RUNAWAY, CLAIMED) for finding in attempt.enforced())
    return not attempt.realized.draft.calls and (any(objections) or not layers.context.tools)


def _joined(prose: str, later: str) -> str:
    return f"{prose}\n\n{later}" if prose.strip() and later else prose + later
