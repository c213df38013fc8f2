"""The `facts` section of a policy: what to remember from tool results."""

import msgspec

from terret.policy.expressions import StepExpression
from terret.policy.patterns import Glob, SourceError
from terret.policy.sections.section import Section


class ItemExpression(StepExpression):
    variables = frozenset({"item", *(StepExpression.variables or ())})


class FactSource(Section, frozen=True):
    tools: tuple[Glob, ...] = msgspec.field(name="from")
    each: StepExpression | None = None
    """A list. The other expressions see each of its entries as `item`; without it, `item` is the result."""
    when: ItemExpression | None = None
    key: ItemExpression | None = None
    """Without it, the fact is one value."""
    value: ItemExpression | None = None
    """`item` unless told. Null forgets."""

    def __post_init__(self) -> None:
        if self.each and not self.key:
            raise SourceError("A fact with `each` needs a `key`.", "Add one, such as `key: item.id`.")
