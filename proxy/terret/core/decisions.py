"""The controller's choice on a draft."""

from typing import Literal

from msgspec import Struct, field

Action = Literal["call", "retry", "check", "escalate"]
ACTIONS: tuple[Action, ...] = ("call", "retry", "check", "escalate")

Mode = Literal["on", "shadow", "off"]


class Decision(Struct, frozen=True):
    action: Action
    allowed: tuple[Action, ...]
    """The mask. Empty when attempts have run out on a draft that may not be called."""
    probability: float = 1.0
    """The chance that this action had, after masking and exploration."""
    controller: str = "rules"
    features: dict[str, float] = field(default_factory=dict)
    """By name, zeros left out."""
    feature_version: int = 1
    advice: Action | None = None
    """What a controller running in shadow would have done."""
    chances: tuple[float, ...] = ()
    """The chance of each allowed action, if there were more than two."""
    trial: int = 0
    """The number of the trial between two controllers that `--controller auto` was running, if any."""
