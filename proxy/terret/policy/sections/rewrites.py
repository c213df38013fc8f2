"""The `rewrites` section of a policy: arguments that the operator changes before guards judge a call."""

from terret.policy.patterns import Glob, SourceError
from terret.policy.sections.guards import GuardExpression
from terret.policy.sections.section import Section


class Rewrite(Section, frozen=True, kw_only=True):
    name: str
    tool: tuple[Glob, ...]
    """The tools whose calls it changes. `*` stands for any text."""
    when: GuardExpression | None = None
    """CEL. The call is changed only if this is true."""
    set: dict[str, GuardExpression]
    """CEL for each argument's new value, by its name or a dotted path. All of them see the call as it was."""

    def __post_init__(self) -> None:
        if not (self.tool and self.set):
            fix = "Give it `tool: NAME` and `set: {ARGUMENT: EXPRESSION}`."
            raise SourceError(f"The rewrite `{self.name}` changes nothing.", fix)
