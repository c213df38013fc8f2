"""Which actions are allowed. Controllers and exploration choose only among these, so safety is decided here alone."""

from terret.control.situation import Situation, forbids_release
from terret.core.decisions import Action
from terret.core.findings import CUT_OFF, Finding


def is_fault(finding: Finding) -> bool:
    """The draft is invalid, as opposed to valid but flagged."""
    return finding.layer == "realization" and finding.effect != "check"


def allowed_actions(situation: Situation) -> tuple[Action, ...]:
    """Empty only when attempts have run out on a draft that no path may release."""
    own = own_actions(situation)
    if not situation.expert or own in ((), ("call",)):
        return own
    if situation.expert == "optional":
        return (*own, "escalate")
    return ("call", "escalate") if situation.expert == "last" and "call" in own else ("escalate",)


def own_actions(situation: Situation) -> tuple[Action, ...]:
    """What would be allowed with no expert."""
    if not situation.attempts_remain:
        return () if any(map(forbids_release, situation.findings)) else ("call",)
    findings = situation.standing()
    withheld = bool(situation.draft.calls) or situation.holds_prose
    checkable = withheld and not any(is_fault(finding) or finding.kind == CUT_OFF for finding in findings)
    if findings:
        return ("retry", "check") if checkable else ("retry",)
    return ("call", "check") if checkable else ("call",)
