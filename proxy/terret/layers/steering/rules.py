"""Picks the steering rule for each entry of a history, once."""

from typing import Any

from msgspec import Struct

from terret.core.edits import Note
from terret.core.findings import Finding
from terret.core.transcript import Log
from terret.layers.context import LayerContext
from terret.layers.guards.past_variables import PastVariables
from terret.layers.guards.variables import GuardVariables
from terret.layers.history import Event
from terret.policy.expressions import EvaluationError, applies
from terret.policy.patterns import Pattern
from terret.policy.plugins.functions import PluginError, as_json
from terret.policy.sections.steering import Choice, SteeringRule

LAYER = "steering"
STEERING_ERROR = "steering-error"

MOST_VALUES = 10_000
_LONGEST_CAUSE = 200

Allowed = list[Any] | Pattern


class PickedRule(Struct, frozen=True):
    """A rule that fits, with its expressions worked out."""

    rule: SteeringRule
    say: str
    allowed: dict[str, dict[str, Allowed]]
    """By tool and parameter, as the rule names them."""


def passed_over(rule: str, cause: str) -> Finding:
    """For the record alone: nothing acts on it, and the model is not told."""
    say = f"The rule was passed over: {cause[:_LONGEST_CAUSE]}."
    return Finding(LAYER, STEERING_ERROR, "retry", say, rule=rule, shadow=True)


class RulePicker:
    def __init__(self) -> None:
        self.notes: list[Note] = []
        self.picked: PickedRule | None = None
        self.errors: list[Finding] = []
        """These two are about the end of the history."""
        self._said: set[str] = set()
        """Since the model last spoke."""
        self._new: list[Event] = []
        self._past: Log[Event] = Log()

    @staticmethod
    def of(context: LayerContext) -> "RulePicker":
        """Up to date."""
        picker = context.history.follow(LAYER, (context.rules, context.client, context.request.system), RulePicker)
        new, picker._new = picker._new, []
        for event in new:
            picker._read(event, context)
        return picker

    def feed(self, event: Event) -> None:
        self._new.append(event)

    def _read(self, event: Event, context: LayerContext) -> None:
        self._past.entries.append(event)
        if event.message.role == "assistant":
            self.picked, self.errors, self._said = None, [], set()
        elif _awaits_model(event):
            self.errors = []
            self.picked = self._pick(context)
            if self.picked and (say := self.picked.say) and say not in self._said:
                self._said.add(say)
                inside = event.steps[-1].index if event.steps and not event.said else None
                self.notes.append(Note(event.at, say, LAYER, "steer", self.picked.rule.name, inside))

    def _pick(self, context: LayerContext) -> PickedRule | None:
        # At the history's end, what guards and rewrites have worked out from it serves here too.
        at_end = len(context.history.entries) == len(self._past.entries)
        past = context.history if at_end and context.rules is context.live else self._past
        for scope in context.rules.scopes:
            if rules := scope.policy.sections.steering:
                variables = PastVariables(context, scope, past)
            for rule in rules:
                try:
                    if applies(rule.when, variables):
                        return _worked_out(rule, variables)
                except EvaluationError as error:
                    self.errors.append(passed_over(rule.name, str(error)))
        return None


def _awaits_model(event: Event) -> bool:
    """The client could ask the model after this entry. It would not after a reminder, or half of a turn's results."""
    if event.steps:
        return event.settles or bool(event.said)
    return event.message.role == "user" and (bool(event.said) or event.reply is not None or not event.injected)


def _worked_out(rule: SteeringRule, variables: GuardVariables) -> PickedRule:
    if rule.only == ():
        raise EvaluationError("it allows no tool")
    allowed = {
        tool: {name: _allowed(name, choice, variables) for name, choice in choices.items()}
        for tool, choices in rule.narrow.items()
    }
    return PickedRule(rule, rule.say.render(variables) if rule.say else "", allowed)


def _allowed(name: str, choice: Choice, variables: GuardVariables) -> Allowed:
    if choice.pattern:
        return choice.pattern.pattern(variables)
    assert choice.values is not None
    values = choice.values if isinstance(choice.values, tuple) else choice.values.evaluate(variables)
    if not isinstance(values, tuple | list | dict):
        raise EvaluationError(f"the values of `{name}` are not a list")
    if not 0 < len(values) <= MOST_VALUES:
        raise EvaluationError(f"it allows {f'more than {MOST_VALUES:,} values' if values else 'no value'} for `{name}`")
    try:
        as_json(values := list(values))
    except PluginError:
        raise EvaluationError(f"the values of `{name}` are not JSON, or are too long") from None
    return values
