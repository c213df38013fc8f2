"""Whether a turn's asks go to the expert, a stronger model.

    OWN MODEL ── routed, or ESCALATE ──► AWAITED ── it gives a draft ──► the rest of the turn is the expert's
        ▲                                   │
        └─────── it fails: no expert for the rest of the turn

Either way in spends one credit of the same budget.
"""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from terret.control.masks import allowed_actions
from terret.control.routing import Budget
from terret.control.situation import Situation
from terret.core.findings import Finding
from terret.policy.rules import Rules


class ExpertOffer(Struct, frozen=True):
    """A stronger model that this turn can move to."""

    model: str
    budget: Budget
    routed: bool = False
    """It is asked first, in place of the request's own. That has been paid for."""
    last_attempt: bool = True
    """What holds where no policy says."""


class Escalation:
    def __init__(self, offer: ExpertOffer | None) -> None:
        self._offer = offer
        self.model = offer.model if offer and offer.routed else ""
        """Who is asked next: the expert's name, or empty for the request's own model."""
        self.result: Literal["", "awaited", "answered", "failed", "over-budget"] = "awaited" if self.model else ""

    def offered_in(self, situation: Situation, rules: Rules) -> Situation:
        """The situation, with the expert among its options if this turn can still move to it."""
        offer = self._offer
        if offer is None or self.model:
            return situation
        takes_last = offer.last_attempt if rules.expert.last_attempt is None else rules.expert.last_attempt
        is_last = takes_last and len(situation.earlier) == situation.extra_calls - 1
        offered = replace(situation, expert="due" if _is_due(situation, rules) else "last" if is_last else "optional")
        if offer.budget.has_room():
            return offered
        if allowed_actions(offered) == ("escalate",):
            self.result = "over-budget"
        return situation

    def begin(self) -> None:
        assert self._offer
        self._offer.budget.spend()
        self.model, self.result = self._offer.model, "awaited"

    def on_draft(self) -> None:
        if self.model:
            self.result = "answered"

    def give_up(self) -> None:
        self._offer, self.model, self.result = None, "", "failed"


def concerns_task(findings: Sequence[Finding]) -> bool:
    """A fault of form is one model's own. The expert is not shown such a draft, which could only lead it astray."""
    return any(finding.layer != "realization" and finding.kind != "guard-error" for finding in findings)


def _is_due(situation: Situation, rules: Rules) -> bool:
    """Whether a policy sends this draft to the expert."""
    findings = situation.standing()
    if rules.expert.answers and not situation.draft.calls and all(found.layer != "realization" for found in findings):
        return True
    return any(
        (found.kind == "loop" and rules.expert.loops) or (found.layer == "guards" and found.rule in rules.expert_guards)
        for found in findings
    )
