"""The simulated models. Every figure is a probability, chosen by us and fitted to no real model."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace


@dataclass(frozen=True, slots=True)
class Profile:
    gaps: Mapping[str, float] = field(default_factory=dict)
    """For each lesson, the share of tasks on which the model lacks it. On such a task it lacks it in every run."""
    garbles: Mapping[str, float] = field(default_factory=dict)
    """For each way of miswriting a call, how often it happens."""
    slips: float = 0
    """A call has a wrong digit."""
    clutter: float = 0
    """Added to `slips` for each 1,000 characters of system prompt and descriptions past the first 400."""
    forgets: float = 0
    """A summary lists as done a thing that is not."""
    loops: float = 0
    """A failed call is repeated unchanged, its error unread."""
    heeds_prompt: float = 0.6
    """A relevant passage is acted on, when it is in the system prompt or the user's words;"""
    heeds_tool: float = 0.7
    """in the description of the tool concerned, or in an earlier result;"""
    heeds_latest: float = 0.85
    """in the last message."""
    rechecks: float = 0.6
    """Asked to check a draft, with nothing specific, it thinks afresh and does not just repeat itself."""
    doubts: float = 0.06
    """Asked to check a draft that it finds right, it spoils it."""
    yields: float = 0.4
    """Refused a call that it finds right, it gives up and does not insist."""


SMALL = Profile(
    gaps={
        "order-id": 0.7,
        "look-up-order": 0.45,
        "refund-cents": 0.3,
        "final-sale": 0.8,
        "refund-window": 0.6,
        "shipped-address": 0.8,
        "reason-code": 0.8,
        "read-schema": 0.6,
        "column-names": 0.25,
        "invoice-cents": 0.8,
        "voided": 0.85,
        "country-code": 0.6,
        "bare-number": 0.1,
        "submit": 0.15,
        "damaged": 0.5,
        "case-size": 0.4,
        "review": 0.7,
    },
    garbles={"as-text": 0.02, "quoted-number": 0.06, "trailing-comma": 0.03, "dropped-argument": 0.02},
    slips=0.03,
    clutter=0.01,
    forgets=0.15,
    loops=0.25,
)

OTHER = Profile(
    gaps={
        "order-id": 0.2,
        "look-up-order": 0.7,
        "refund-cents": 0.1,
        "final-sale": 0.5,
        "refund-window": 0.9,
        "shipped-address": 0.6,
        "reason-code": 0.4,
        "read-schema": 0.4,
        "column-names": 0.6,
        "invoice-cents": 0.5,
        "voided": 0.95,
        "country-code": 0.9,
        "bare-number": 0.25,
        "submit": 0.3,
        "damaged": 0.2,
        "case-size": 0.7,
        "review": 0.9,
    },
    garbles={"python-literal": 0.06, "camel-case": 0.05, "prefixed-name": 0.04},
    slips=0.015,
    clutter=0.01,
    forgets=0.25,
    loops=0.45,
    heeds_prompt=0.7,
    heeds_tool=0.55,
    heeds_latest=0.75,
    rechecks=0.35,
    doubts=0.12,
    yields=0.6,
)

STRONG = Profile(
    slips=0.003, heeds_prompt=0.95, heeds_tool=0.95, heeds_latest=0.98, rechecks=0.95, doubts=0, yields=0.1
)

PROFILES = {
    "small": SMALL,
    "other": OTHER,
    "strong": STRONG,
    # As able as the strong one, until the prompt grows beyond what it is used to.
    "sensitive": replace(STRONG, clutter=0.3),
    # The others fail for want of knowledge, which no second look supplies. This one fails by slips.
    "careless": replace(SMALL, gaps={}, garbles={}, slips=0.12, rechecks=0.9, doubts=0.03),
}
