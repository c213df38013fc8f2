"""What layers did to a draft, and what they hold against it."""

from typing import Literal

from msgspec import Struct

from terret.core.messages import Draft

Effect = Literal["deny", "retry", "check", "approve"]

CUT_OFF = "cut-off"
"""The kind of finding on a call that ends early. No path releases such a call."""

GUARD_ERROR = "guard-error"
"""The kind of finding of a guard that could not be evaluated."""

GUARDED_ASIDE = "guard-aside"
"""The kind of finding on what a reply holds besides its prose and calls, such as its reasoning."""

REWRITE = "rewrite"
"""The kind of repair that a policy's rewrite makes."""


class Repair(Struct, frozen=True):
    kind: str
    """From a short fixed list, since it labels a metric: `rescue`, `json`, `type`, `name` and so on."""
    detail: str = ""
    """For people: the format, or the field and what became of it."""
    call: int | None = None
    """Which of the repaired draft's calls."""
    rule: str = ""
    """The policy's rewrite behind it."""

    @property
    def layer(self) -> str:
        return "rewrites" if self.kind == REWRITE else "realization"


class Finding(Struct, frozen=True):
    layer: str
    kind: str
    """From a short fixed list, since it labels a metric."""
    effect: Effect
    say: str
    """For the model."""
    call: int | None = None
    """Which of the draft's calls, or None for the draft as a whole."""
    rule: str = ""
    """The guard or detector behind it."""
    reply: str = ""
    """For the person, if the draft is denied in the end."""
    once: bool = False
    """It is worth one more attempt in a turn, and no more."""
    shadow: bool = False
    """Recorded and counted, but not acted on."""

    @property
    def blocks(self) -> bool:
        """It stops the call for good: whatever the model says next, and whether or not it can be asked again."""
        return self.effect == "deny"

    @property
    def objects(self) -> bool:
        """It is held against the draft. One that asks for approval is not: that waits until nothing else objects."""
        return not self.shadow and self.effect != "approve"


class Realized(Struct, frozen=True):
    draft: Draft
    repairs: tuple[Repair, ...] = ()
    findings: tuple[Finding, ...] = ()


class Signs(Struct, frozen=True):
    """How the conversation has gone so far, as regulation sees it."""

    steps: int = 0
    errors: int = 0
    error_streak: int = 0
    """Failed steps in a row, up to the latest."""
    empty_streak: int = 0
    repeats: int = 0
    """How often the latest step has been seen before, with the same result."""
    loop: int = 0
    """0 for none, 1 once hinted at, 2 once told to stop."""
    step_budget: float = 0.0
    """The share used, or 0 with no budget."""
    token_budget: float = 0.0
