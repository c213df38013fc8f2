"""What a policy adds to single results: the remedy for a known error, or a figure worked out from a good result."""

from collections.abc import Iterator

from terret.layers.history import Step
from terret.layers.history.step_rules import StepView
from terret.policy.expressions import EvaluationError
from terret.policy.sections.regulation import Regulation


def remarks_on(step: Step, settings: Regulation) -> Iterator[tuple[str, str, str]]:
    """Each remark's kind, rule and text. One that cannot be worked out is left unsaid: a wrong total does harm."""
    view, is_error = StepView(step.call, step.result.text), step.appearance == "error"
    # A remedy that describes its error needs no other sign that the step failed.
    remedies = [rule for rule in settings.remedies if is_error or rule.pattern or rule.when]
    remedy = next(filter(view.meets, remedies), None)
    if remedy:
        kind, rules = "remedy", [remedy]
    else:
        kind, rules = "computed", [] if is_error else list(filter(view.meets, settings.notes))
    for rule in rules:
        try:
            if text := rule.say.render(view.variables):
                yield kind, rule.name, text
        except EvaluationError:
            continue
