"""The `match` section of a policy: the requests that it applies to."""

from collections.abc import Mapping

from msgspec import field

from terret.core.request import Request
from terret.core.tools import Toolset
from terret.policy.patterns import Glob, Pattern
from terret.policy.sections.actions import Actions
from terret.policy.sections.section import Section


class Match(Section, frozen=True):
    """Every condition that is given must hold."""

    clients: tuple[str, ...] | None = None
    """The request has the key of one of these clients. For any other, the policy is as if it were not loaded."""
    tools: tuple[Glob, ...] = ()
    """All of these are on offer."""
    any_tool: tuple[Glob, ...] = ()
    """At least one of these is on offer."""
    actions: tuple[str, ...] = ()
    """The agent writes its actions as text, in the syntax of one of these names."""
    model: tuple[Glob, ...] = ()
    """The request names one of these models."""
    system: Pattern | None = None
    """This RE2 pattern is found in the system prompt."""
    headers: dict[str, Glob] = field(default_factory=dict)
    """Each header has this value."""
    named_only: bool = False
    """It applies only where `x-terret-policy` names it."""

    @property
    def general(self) -> bool:
        """It fits every request of the clients that it is for."""
        return self == Match(self.clients)

    def fits_client(self, client: str) -> bool:
        return self.clients is None or client in self.clients

    def fits(self, request: Request, headers: Mapping[str, str]) -> bool:
        """`headers` has lower-case names."""
        return self.fits_tools(request.tools) and self.fits_rest(request, headers)

    def fits_tools(self, tools: Toolset) -> bool:
        return all(_offered(glob, tools) for glob in self.tools) and (
            not self.any_tool or any(_offered(glob, tools) for glob in self.any_tool)
        )

    def fits_syntax(self, syntax: Actions | None) -> bool:
        return not self.actions or (syntax is not None and syntax.name in self.actions)

    def fits_rest(self, request: Request, headers: Mapping[str, str]) -> bool:
        return (
            not self.named_only
            and (not self.model or any(glob.matches(request.model) for glob in self.model))
            and all(key.lower() in headers and glob.matches(headers[key.lower()]) for key, glob in self.headers.items())
            and (self.system is None or self.system.search(request.system))
        )


def _offered(glob: Glob, tools: Toolset) -> bool:
    return any(map(glob.covers, tools))
