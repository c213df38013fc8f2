"""The `facts` section of a policy: what to remember from tool results, the user's words and the system prompt."""

from typing import Literal

import msgspec

from terret.policy.expressions import StepExpression
from terret.policy.patterns import Glob, SourceError
from terret.policy.sections.section import Section


class ItemExpression(StepExpression):
    variables = frozenset({"item", *(StepExpression.variables or ())})


class ValueExpression(StepExpression):
    variables = frozenset({"previous", *(ItemExpression.variables or ())})


class FactSource(Section, frozen=True):
    tools: tuple[Glob, ...] = msgspec.field(default=(), name="from")
    """The tools whose results are read."""
    said_by: tuple[Literal["user", "system"], ...] = ()
    """The user's own words, or the system prompt, are read as a result is."""
    each: StepExpression | None = None
    """A list. The other expressions see each of its entries as `item`; without it, `item` is the result."""
    when: ItemExpression | None = None
    key: ItemExpression | None = None
    """Without it, the fact is one value."""
    value: ValueExpression | None = None
    """`item` unless told. `previous` is the value that it replaces. Null forgets."""

    @property
    def builds_up(self) -> bool:
        return self.value is not None and any(name == "previous" for name, _ in self.value.reads)

    def __post_init__(self) -> None:
        if not (self.tools or self.said_by):
            raise SourceError("This fact does not say where it comes from.", "Add `from: TOOL` or `said_by: user`.")
        if self.each and not (self.key or self.builds_up):
            raise SourceError("A fact with `each` needs a `key`.", "Add one, such as `key: item.id`.")
        reads = {name for part in (self.each, self.when, self.key, self.value) if part for name, _ in part.reads}
        if not self.tools and (of_a_call := reads & {"tool", "args"}):
            raise SourceError(f"A message has no `{min(of_a_call)}`.", "Its words are `text`.")
