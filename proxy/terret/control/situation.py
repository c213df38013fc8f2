"""Everything that a decision may depend on."""

from typing import Literal

from msgspec import Struct, field

from terret.core.findings import CUT_OFF, Finding, Signs
from terret.core.messages import Draft
from terret.core.record import Attempt, SegmentKind
from terret.core.request import Request
from terret.policy.rules import HistorySettings


class Situation(Struct, frozen=True):
    request: Request
    draft: Draft
    """After rescue and repair."""
    findings: tuple[Finding, ...] = ()
    """The enforced ones: none in shadow."""
    earlier: tuple[Attempt, ...] = ()
    """This turn's attempts before this one."""
    extra_calls: int = 2
    """The turn's whole budget of model calls after the first."""
    signs: Signs = field(default_factory=Signs)
    segment_kind: SegmentKind = "work"
    holds_prose: bool = False
    """The client has seen none of the reply, so a final answer can still be taken back."""
    history_settings: HistorySettings = field(default_factory=HistorySettings)
    expert: Literal["", "optional", "last", "due"] = ""
    """If a stronger model can take a second look: it may, only it may, or a policy says that it must."""
    by_expert: bool = False
    """That model wrote the draft."""

    @property
    def attempts_remain(self) -> bool:
        return len(self.earlier) < self.extra_calls

    def standing(self) -> tuple[Finding, ...]:
        """The findings that still call for action. A CHECK meets every `check` finding for the rest of its turn."""
        if not self.earlier:
            return self.findings
        checked = any(attempt.second_look == "check" for attempt in self.earlier)
        spent = {(f.layer, f.kind) for attempt in self.earlier for f in attempt.findings if f.once and not f.shadow}
        return tuple(
            finding
            for finding in self.findings
            if not (checked and finding.effect == "check")
            and not (finding.once and (finding.layer, finding.kind) in spent and not forbids_release(finding))
        )


def forbids_release(finding: Finding) -> bool:
    return finding.blocks or finding.kind == CUT_OFF
