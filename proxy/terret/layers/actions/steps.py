"""Past text actions as steps, for the one reading of the history."""

from terret.core.transcript import TextSteps
from terret.layers.actions.syntax import actions_in, before_stop
from terret.policy.sections.actions import Actions


def declared_steps(reply: str, message: str, syntax: Actions) -> TextSteps | None:
    """None if the reply holds no action. Otherwise the message is its result, and only a marked part is a person's."""
    reply = before_stop(reply, syntax)
    if not (actions := actions_in(reply, syntax)):
        return None
    if syntax.several in ("retry", "first"):
        actions = actions[:1]
    results = syntax.results
    output = results.output.capture(message) if results.output else None
    said = results.user.capture(message) if results.user else None
    prose = (reply[: actions[0].start] + reply[actions[-1].end :]).strip()
    steps = [(action.call, message if output is None else output) for action in actions]
    return TextSteps(prose, steps, (said or "").strip())
