"""The `guards` section of a policy, and what its expressions can see."""

from typing import Literal

from terret.policy.cel.functions import Function
from terret.policy.expressions import Expression, Template
from terret.policy.patterns import Glob, SourceError
from terret.policy.sections.section import Section

OF_A_CALL = frozenset({"tool", "args"})
REPLACEABLE = frozenset({"first_user", "headers"})
"""A `let` value may take one of these names, and then stands in the variable's place."""
VARIABLES = (
    OF_A_CALL | REPLACEABLE | {"calls", "text", "facts", "history", "messages", "last_user", "system", "client", "now"}
)


def _query(name: str, takes: str) -> Function:
    """A question about the conversation, which the scope answers."""
    return Function(lambda scope, *values: scope.answer(name, values), takes, consults=name == "verdict")


class GuardExpression(Expression):
    may_consult = True
    functions = {  # noqa: RUF012
        name: _query(name, takes)
        for name, takes in {
            "called": "string|list string|list|map?",
            "called_since": "string|list string|list",
            "since": "string|list",
            "count": "string|list?",
            "confirmed": "string?",
            "agrees": "string string",
            "asked": "string string?",
            "seen": "string|number|list",
            "origin": "string|number|list",
            "read_untrusted": "",
            "just_failed": "",
            "verdict": "string any?",
        }.items()
    }


class GuardTemplate(Template):
    expression = GuardExpression


class Guard(Section, frozen=True, kw_only=True):
    """It fires if `when` is true and `require` is false. Either may be left out."""

    name: str
    tool: tuple[Glob, ...] = ()
    """The tools whose calls it judges. `*` stands for any text."""
    before: Literal["answer"] | None = None
    """In place of `tool`: it judges replies that have no call or, if it blocks, all the text of every reply."""
    when: GuardExpression | None = None
    """CEL. The guard fires only if this is true."""
    require: GuardExpression | None = None
    """CEL. The guard fires only if this is false."""
    unknown: Literal["fire", "pass"] | None = None
    """What an unknown fact means. Unless told, a `block`, `deny` or `approve` guard fires and the others pass."""
    effect: Literal["retry", "check", "block", "deny", "approve"]
    """`retry` asks again, `check` has the model verify once. `block` never releases the call, and `deny` does
    the same even where the policy does not match. `approve` applies as `deny` does, and lets a person decide."""
    say: GuardTemplate
    """For the model. `{{ expression }}` stands for its value."""
    reply: GuardTemplate | None = None
    """For the person, if the call is refused in the end."""
    expert: bool = False
    """The second look that it causes goes to the stronger model, if the server has one."""
    shadow: bool = False
    """It is recorded, and not acted on."""

    @property
    def blocks(self) -> bool:
        """It stops a call for good, so it also stops one that it cannot evaluate."""
        return self.effect == "block" or self.universal

    @property
    def universal(self) -> bool:
        """It applies to every request, whatever `layers` and the headers say, and on a call whatever `match` says."""
        return self.effect in ("deny", "approve")

    def __post_init__(self) -> None:
        if bool(self.tool) == bool(self.before):
            fix = 'Give it either `tool: NAME` ("*" for every tool) or `before: answer`.'
            raise SourceError(f"The guard `{self.name}` must say what it judges.", fix)
        if self.before and self.effect == "approve":
            raise SourceError("Only a call can wait for approval.", "Use `effect: deny` with `before: answer`.")
