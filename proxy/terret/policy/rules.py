"""The policies that match a request, combined."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from msgspec import Struct

from terret.core.wording import Wording
from terret.policy.binding import combined
from terret.policy.document import Policy, SharedSections, ToolClass
from terret.policy.sections.actions import Actions
from terret.policy.sections.contract import Contract
from terret.policy.sections.expert import Expert
from terret.policy.sections.guards import Guard
from terret.policy.sections.layers import LayerModes
from terret.policy.sections.realization import Realization
from terret.policy.sections.regulation import OutcomeRule, Regulation
from terret.policy.sections.rewrites import Rewrite
from terret.policy.sections.skills import Skills


class HistorySettings(Struct, frozen=True, cache_hash=True):
    """All that policies can change about how a conversation is read."""

    client_tags: tuple[str, ...] = ()
    outcomes: tuple[OutcomeRule, ...] = ()
    syntax: Actions | None = None

    @staticmethod
    def of(shared: SharedSections, client_tags: tuple[str, ...], syntax: Actions | None) -> "HistorySettings":
        return HistorySettings(client_tags, shared.regulation.outcomes, syntax)


@dataclass(frozen=True, eq=False)
class PolicyScope:
    """A guard's own policy, and how it reads the history. Other policies that match a request change neither."""

    policy: Policy
    history: HistorySettings
    """From the policy itself, and from the policies that have no `match`. The syntax is the request's."""


@dataclass(frozen=True, eq=False)
class Rules:
    """Compared and hashed by identity: a snapshot gives the same object for the same set of policies."""

    names: tuple[str, ...] = ()
    layers: LayerModes = field(default_factory=LayerModes)
    wording: Wording = field(default_factory=Wording)
    realization: Realization = field(default_factory=Realization)
    regulation: Regulation = field(default_factory=Regulation)
    skills: Skills = field(default_factory=Skills)
    hold_prose: bool = False
    """Replies are held whole, so a final answer can be checked and prose before a rejected call is never read."""
    extra_calls: int = 2
    expert: Expert = field(default_factory=Expert)
    contract: Contract = field(default_factory=Contract)
    tool_classes: Mapping[str, ToolClass] = field(default_factory=dict)
    history: HistorySettings = field(default_factory=HistorySettings)
    scopes: tuple[PolicyScope, ...] = ()
    """Of the policies that match."""
    guards: tuple[tuple[Guard, PolicyScope], ...] = ()
    """Those of the policies that match, and the `deny` and `approve` guards of all the others."""

    @property
    def syntax(self) -> Actions | None:
        """How the request's agent writes its actions, if it offers no tools and a policy declares that."""
        return self.history.syntax

    @cached_property
    def answer_guards(self) -> tuple[tuple[Guard, PolicyScope], ...]:
        """Those on the answer, unless they are in shadow."""
        return tuple((guard, scope) for guard, scope in self.guards if guard.before == "answer" and not guard.shadow)

    @cached_property
    def rewrites(self) -> tuple[tuple[Rewrite, PolicyScope], ...]:
        return tuple((rule, scope) for scope in self.scopes for rule in scope.policy.sections.rewrites)

    @cached_property
    def expert_guards(self) -> frozenset[str]:
        return frozenset(guard.name for guard, _ in self.guards if guard.expert)

    @cached_property
    def steers(self) -> bool:
        return any(scope.policy.sections.steering for scope in self.scopes)

    @cached_property
    def blocks(self) -> bool:
        """One of its `block` guards is enforced."""
        return any(guard.effect == "block" and not guard.shadow for guard, _ in self.guards)


def shared_by(policies: Sequence[Policy]) -> SharedSections:
    written = [(_shared(policy), policy.tree) for policy in policies]
    return combined(written) if written else SharedSections()


def _shared(policy: Policy) -> SharedSections:
    return SharedSections(**{name: getattr(policy.sections, name) for name in SharedSections.__struct_fields__})
