"""Makes one decision among the allowed actions, with epsilon-greedy exploration, and records its probability."""

from terret.control.controllers import Controller
from terret.control.features import FEATURE_VERSION, features_of
from terret.control.masks import allowed_actions
from terret.control.situation import Situation
from terret.core.decisions import Decision


def decide(
    situation: Situation,
    controller: Controller,
    *,
    explore: float,
    draw: float,
    advisor: Controller | None = None,
    trial: int = 0,
) -> Decision:
    """With chance `explore`, any allowed action is as likely as another.

    `draw` is uniform in [0, 1), and must be fresh for each decision, or the stored probabilities are wrong.
    """
    allowed, features = allowed_actions(situation), features_of(situation)
    if len(allowed) < 2:
        only = allowed[0] if allowed else "call"
        advice = only if advisor else None
        return Decision(only, allowed, 1.0, controller.name, features, FEATURE_VERSION, advice, (), trial)
    preferred = controller.choose(features, allowed)
    action = allowed[min(int(draw / explore * len(allowed)), len(allowed) - 1)] if draw < explore else preferred
    chances = tuple([explore / len(allowed) + (1 - explore) * (each == preferred) for each in allowed])
    probability, kept = chances[allowed.index(action)], chances if len(allowed) > 2 else ()
    advice = advisor.choose(features, allowed) if advisor else None
    return Decision(action, allowed, probability, controller.name, features, FEATURE_VERSION, advice, kept, trial)
