"""The `regulation` section of a policy."""

from typing import Annotated, Literal

from msgspec import Meta, field

from terret.policy.expressions import OF_A_STEP, Expression, StepExpression
from terret.policy.patterns import Glob, Pattern
from terret.policy.sections.section import Section
from terret.policy.sections.steering import SteeringExpression, SteeringTemplate

Count = Annotated[int, Meta(ge=2, le=100)]


class Thresholds(Section, frozen=True):
    """How long each kind of loop may run before the first hint."""

    repeat: Count = 4
    cycle: Count = 3
    same_failure: Count = 4
    error_streak: Count = 5
    rewording: Count = 4
    stall: Count = 5
    fruitless: Count = 6
    declined: Count = 5
    idle: Count = 6
    prose: Count = 3
    rejected: Count = 3
    polls: Count = 30
    hints: Annotated[int, Meta(ge=0, description="Soft hints before the directive.")] = 2


class StepRule(Section, frozen=True, kw_only=True):
    """It applies to a step that meets every condition that is given."""

    tool: tuple[Glob, ...] = ()
    pattern: Pattern | None = None
    when: Expression | None = None


class OutcomeRule(StepRule, frozen=True, kw_only=True):
    when: StepExpression | None = None
    counts_as: Literal["error", "empty", "pending", "good"]


class Remark(StepRule, frozen=True, kw_only=True):
    when: SteeringExpression | None = None
    name: str
    say: SteeringTemplate

    @property
    def looks_back(self) -> bool:
        """It reads more of the conversation than its own step."""
        parts = [*self.say.expressions, *filter(None, [self.when])]
        return any(part.queries or {name for name, _ in part.reads} - OF_A_STEP for part in parts)


class Budget(Section, frozen=True):
    steps: Annotated[int, Meta(ge=1, description="The model's turns in a conversation.")] | None = None
    tokens: Annotated[int, Meta(ge=1, description="The history's length, at four characters a token.")] | None = None
    warn_at: Annotated[float, Meta(gt=0, le=1, description="The share used at which the model is warned.")] = 0.8


class Regulation(Section, frozen=True):
    thresholds: Thresholds = field(default_factory=Thresholds)
    polling: tuple[Glob, ...] = ()
    outcomes: tuple[OutcomeRule, ...] = ()
    remedies: tuple[Remark, ...] = ()
    notes: tuple[Remark, ...] = ()
    budget: Budget = field(default_factory=Budget)
    hard_stop: bool = False
    name_hints: bool = False
    """After a failed call, point out a name of the user's whose spaces it dropped or left unquoted."""
