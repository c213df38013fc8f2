"""What a policy adds to single results: the remedy for a known error, or a figure worked out from a good result."""

from collections.abc import Iterator

from terret.core.transcript import Step
from terret.layers.regulation.outcomes import Outcome
from terret.layers.regulation.steprules import Examined
from terret.policy.expressions import EvaluationError
from terret.policy.sections.regulation import Regulation


def remarks_on(step: Step, outcome: Outcome, settings: Regulation) -> Iterator[tuple[str, str, str]]:
    """Each remark's kind, rule and text. One that cannot be worked out is left unsaid: a wrong total does harm."""
    examined = Examined(step)
    # A remedy that describes its error needs no other sign that the step failed.
    remedies = [rule for rule in settings.remedies if outcome == "error" or rule.pattern or rule.when]
    remedy = next(filter(examined.meets, remedies), None)
    if remedy:
        kind, rules = "remedy", [remedy]
    else:
        kind, rules = "computed", [] if outcome == "error" else list(filter(examined.meets, settings.notes))
    for rule in rules:
        try:
            if text := rule.say.render(examined.scope):
                yield kind, rule.name, text
        except EvaluationError:
            continue
