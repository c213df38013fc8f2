"""The fixed controllers. A controller sees only features and the mask, so it can be replayed on stored decisions."""

from typing import Protocol

from terret.control.features import Features
from terret.core.decisions import Action


class Controller(Protocol):
    @property
    def name(self) -> str: ...

    def choose(self, features: Features, allowed: tuple[Action, ...]) -> Action:
        """One of `allowed`, which is never empty."""
        ...


class _Rules:
    """Spends a model call only when a finding demands one."""

    name = "rules"

    def choose(self, features: Features, allowed: tuple[Action, ...]) -> Action:
        if "call" in allowed or len(allowed) == 1:
            return allowed[0]
        return "check" if "check" in allowed and "objections" not in features else "retry"


class _AlwaysCheck:
    """The rules, and one CHECK in every turn that allows it."""

    name = "always-check"

    def choose(self, features: Features, allowed: tuple[Action, ...]) -> Action:
        if len(allowed) > 1 and "call" in allowed and "checks" not in features:
            return allowed[1]  # a CHECK, unless this attempt is the expert's
        return RULES.choose(features, allowed)


RULES: Controller = _Rules()
ALWAYS_CHECK: Controller = _AlwaysCheck()
FIXED = {controller.name: controller for controller in (RULES, ALWAYS_CHECK)}
