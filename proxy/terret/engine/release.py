"""What the client gets, once no more attempts will be made."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from terret.core.findings import CUT_OFF, Finding, Realized
from terret.core.messages import Draft
from terret.core.record import Ending
from terret.engine.layers import Layers


class Look(Struct, frozen=True):
    """A draft as it was written, and what the layers made of it."""

    written: Draft
    realized: Realized

    def standing(self) -> list[Finding]:
        return [finding for finding in self.realized.findings if not finding.shadow]

    def faults(self) -> list[Finding]:
        """What makes it invalid, as opposed to valid but flagged."""
        return [finding for finding in self.standing() if finding.layer == "realization" and not finding.once]


class Release(Struct, frozen=True):
    ending: Ending
    draft: Draft | None = None
    denials: tuple[Finding, ...] = ()
    """Found only now, against a draft that was to go out as written."""


def settled_on(looks: Sequence[Look]) -> int:
    """The attempt to release: the last, unless Terret's own asking left the agent worse off than it was."""
    at = len(looks) - 1
    while at and any(fault.kind == "empty" for fault in looks[at].faults()):
        at -= 1
    if looks[at].faults():
        return next((earlier for earlier in reversed(range(at)) if not looks[earlier].standing()), at)
    return at


def release(first: Look, last: Look, layers: Layers) -> Release:
    """The first attempt's prose, then the last attempt's calls. A reply that is held whole is the last alone."""
    findings, faults, whole = last.standing(), last.faults(), layers.holds_whole
    if any(finding.kind == CUT_OFF for finding in faults) and last.written.complaint is None:
        return Release("cut-off")
    if last.written.complaint is not None and (faults or not layers.acts("realization")):
        return Release("error")
    mended = last.realized.draft if layers.acts("realization") else last.written
    draft = last.written if faults and not layers.scene.emulating else mended
    denied = [finding for finding in findings if finding.effect == "deny"]
    late = () if denied or draft is mended else tuple(layers.denials(draft))
    prose = "" if whole else (first.realized.draft if layers.acts("realization") else first.written).text
    if denied or late:
        return Release("denied", Draft(_joined(prose, _refusal(denied or late))), late)
    # A call written as text goes out with the prose that it came in, which need not be said twice.
    repeats_prose = bool(faults and last.realized.draft.calls) and not draft.calls and draft.text.startswith(prose)
    if first is not last and not whole and not repeats_prose:
        draft = replace(draft, text=prose if draft.calls else _joined(prose, draft.text))
    if any(finding.effect == "retry" and not finding.once for finding in findings):
        return Release("unmended", draft)
    return Release("untouched" if draft is first.written else "mended", draft)


def _refusal(denials: Sequence[Finding]) -> str:
    return "\n\n".join(dict.fromkeys(finding.reply or finding.say for finding in denials))


def _joined(prose: str, later: str) -> str:
    return f"{prose}\n\n{later}" if prose.strip() and later else prose + later
