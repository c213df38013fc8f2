"""What the client gets, once no more attempts will be made.

Two rules hold here.
1. The first row of `_CASES` that fits decides, so the rows that withhold a call stand above those that release one.
2. The client gets the first attempt's prose, which may have streamed already, and then the last attempt's calls.
   A reply that is held whole is the last attempt alone.

`delivery.py` turns the result into bytes.
"""

from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from terret.core.findings import CUT_OFF, Finding, Realized
from terret.core.messages import Draft
from terret.core.record import Ending
from terret.engine.layers import Layers
from terret.layers.realization.intent import UNCLEAR


class Look(Struct, frozen=True):
    """A draft as it was written, and what the layers made of it."""

    written: Draft
    realized: Realized

    def standing(self) -> list[Finding]:
        return [finding for finding in self.realized.findings if not finding.shadow]

    def faults(self) -> list[Finding]:
        """What makes it invalid, as opposed to valid but flagged."""
        return [finding for finding in self.standing() if finding.layer == "realization" and not finding.once]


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


class Candidate:
    """The attempt that a turn has settled on, with all that the cases ask about it."""

    def __init__(self, first: Look, last: Look, layers: Layers) -> None:
        self.first, self.last, self.whole = first, last, layers.holds_whole
        self.findings, self.faults = last.standing(), last.faults()
        self.repairs = layers.acts("realization")
        self.complained = last.written.complaint is not None
        """The model server sent an error, because it could not parse the model's call."""
        mended = last.realized.draft if self.repairs else last.written
        as_written = self.faults and (self.has(UNCLEAR) or not layers.scene.emulating)
        self.draft = last.written if as_written else mended
        """Repaired, unless it is invalid all the same."""
        self.prose = "" if self.whole else (first.realized.draft if self.repairs else first.written).text
        denied = tuple(finding for finding in self.findings if finding.effect == "deny")
        # The guards judged the repaired draft. One that goes out as written is another, so they judge that too.
        self.late = () if denied or self.draft is mended else tuple(layers.denials(self.draft))
        self.denials = denied or self.late

    def has(self, kind: str) -> bool:
        return any(finding.kind == kind for finding in self.findings)

    def reply(self) -> Draft:
        """The draft, after the first attempt's prose."""
        draft, prose = self.draft, self.prose
        # A call written as text goes out with the prose that it came in, which need not be said twice.
        call_as_text = bool(self.faults and self.last.realized.draft.calls) and not draft.calls
        if self.first is self.last or self.whole or (call_as_text and draft.text.startswith(prose)):
            return draft
        return replace(draft, text=prose if draft.calls else _joined(prose, draft.text))

    def refusal(self) -> Draft:
        """A plain reply that tells the person why the call was stopped."""
        reasons = dict.fromkeys(finding.reply or finding.say for finding in self.denials)
        return Draft(_joined(self.prose, "\n\n".join(reasons)))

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
    (lambda it: it.complained and (it.faults or not it.repairs), lambda it: Release("error")),
    # A call is denied: a plain reply.
    (lambda it: it.denials, lambda it: Release("denied", it.refusal(), it.late)),
    # The draft is invalid or flagged, but nothing forbids it: it goes out.
    (lambda it: it.is_flagged(), lambda it: Release("unmended", it.reply())),
    # The first draft was healthy.
    (lambda it: it.reply() is it.first.written, lambda it: Release("untouched", it.reply())),
    # A repair or a later attempt made it so.
    (lambda it: True, lambda it: Release("mended", it.reply())),
)


def release(first: Look, last: Look, layers: Layers) -> Release:
    candidate = Candidate(first, last, layers)
    return next(outcome(candidate) for fits, outcome in _CASES if fits(candidate))


def settled_on(looks: Sequence[Look]) -> int:
    """The attempt to release: the last, unless Terret's own asking left the agent worse off than it was."""
    at = len(looks) - 1
    if not looks[at].realized.draft.calls and any(finding.kind == UNCLEAR for finding in looks[0].standing()):
        return 0  # the model was asked whether it meant a call, and made none
    while at and any(fault.kind == "empty" for fault in looks[at].faults()):
        at -= 1
    if looks[at].faults():
        return next((earlier for earlier in reversed(range(at)) if not looks[earlier].standing()), at)
    return at


def _joined(prose: str, later: str) -> str:
    return f"{prose}\n\n{later}" if prose.strip() and later else prose + later
