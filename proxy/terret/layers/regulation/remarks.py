"""What a policy adds to single results: the remedy for a known error, or a figure worked out from a good result."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from terret.core.edits import Note
from terret.core.jsontext import JsonObject
from terret.core.transcript import Log
from terret.core.weak_cache import weak_cache
from terret.layers.context import LayerContext
from terret.layers.guards.past_variables import PastVariables
from terret.layers.history import Event, Step
from terret.layers.history.step_rules import StepView
from terret.policy.expressions import EvaluationError
from terret.policy.rules import PolicyScope, Rules
from terret.policy.sections.regulation import Remark

_Owned = list[tuple[Remark, PolicyScope]]


class RemarkWriter:
    """It reads each step once, with only the history up to that step, so a remark never changes."""

    def __init__(self) -> None:
        self.notes: list[Note] = []
        self._new: list[Event] = []
        self._past: Log[Event] = Log()

    @staticmethod
    def of(context: LayerContext) -> "RemarkWriter":
        """Up to date."""
        # Some clients change the system prompt on every turn, which must not make plain remarks start again.
        seen = (context.client, context.request.system) if _remarks(context.rules)[2] else None
        writer = context.history.follow("remarks", (context.rules, seen), RemarkWriter)
        new, writer._new = writer._new, []
        for event in (each for whole in new for each in _step_by_step(whole)):
            writer._past.entries.append(event)
            for step in event.steps:
                if step.source == "native" or step.call.name:
                    writer.notes += writer._notes_on(step, event.at, context)
        return writer

    def feed(self, event: Event) -> None:
        self._new.append(event)

    def _notes_on(self, step: Step, at: int, context: LayerContext) -> Iterator[Note]:
        """A remark that cannot be worked out is left unsaid: a wrong total does harm."""
        view, is_error = StepView(step.call, step.result.text), step.appearance == "error"
        remedies, notes, _ = _remarks(context.rules)

        def variables(scope: PolicyScope) -> JsonObject:
            if scope not in by_scope:
                by_scope[scope] = PastVariables(context, scope, self._past)
                by_scope[scope].update(view.variables)
            return by_scope[scope]

        def fitting(rules: _Owned) -> Iterator[tuple[Remark, PolicyScope]]:
            return ((rule, scope) for rule, scope in rules if view.meets(rule, partial(variables, scope)))

        by_scope: dict[PolicyScope, JsonObject] = {}
        # A remedy that describes its error needs no other sign that the step failed.
        remedy = next(fitting([each for each in remedies if is_error or each[0].pattern or each[0].when]), None)
        kind, chosen = ("remedy", [remedy]) if remedy else ("computed", [] if is_error else list(fitting(notes)))
        said: set[tuple[str, str]] = set()
        for rule, scope in chosen:
            try:
                text = rule.say.render(variables(scope))
            except EvaluationError:
                continue
            if text and (rule.name, text) not in said:  # two policies may hold the same rule
                said.add((rule.name, text))
                remark = context.rules.wording.say("result.remark", text=text)
                yield Note(at, remark, "regulation", kind, rule.name, step.index)


@weak_cache(1)
def _remarks(rules: Rules) -> tuple[_Owned, _Owned, bool]:
    """The remedies and the notes, each with its own policy, and whether any reads more than its step."""
    remedies = [(rule, scope) for scope in rules.scopes for rule in scope.policy.sections.regulation.remedies]
    notes = [(rule, scope) for scope in rules.scopes for rule in scope.policy.sections.regulation.notes]
    return remedies, notes, any(rule.looks_back for rule, _ in (*remedies, *notes))


def _step_by_step(event: Event) -> Iterator[Event]:
    """One dialect gives parallel results an entry each, and another puts them in one. A remark reads both alike."""
    if not event.steps:
        yield event
        return
    for at, step in enumerate(event.steps):
        yield replace(event, steps=(step,), reply=None if at else event.reply, said="", injected="")
    if event.said or event.injected:
        yield replace(event, steps=(), reply=None)
