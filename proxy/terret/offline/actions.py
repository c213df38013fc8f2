"""When two calls count as the same action, in different runs or samples."""

from typing import Any

from terret.core.jsontext import dumps_text
from terret.core.messages import Call
from terret.layers.history.intents import COMMAND_KEYS, arguments_of, command_of, purpose_of

STOP = "no further call"

_PROSE_WORDS, _BARE_WORDS = 12, 3


def action_of(call: Call) -> str:
    """The tool and its arguments, less what a model words afresh each time. Empty for a call that only thinks."""
    if purpose_of(call).intent == "think":
        return ""
    arguments = arguments_of(call)
    exact = (*COMMAND_KEYS, "query") if command_of(arguments) else ()
    plain = {key: " ".join(str(value).split()) if key in exact else _plain(value) for key, value in arguments.items()}
    return f"{call.name} {dumps_text(plain, sort=True)}"


def answer_of(text: str) -> str:
    """A bare answer, such as a number, is an action of its own. Longer ones cannot be told apart by their words."""
    words = text.strip().rstrip(".!").lower().split(maxsplit=_BARE_WORDS)
    return f"answer {' '.join(words)[:80]}" if 0 < len(words) <= _BARE_WORDS else STOP


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return "…" if isinstance(value, str) and value.count(" ") >= _PROSE_WORDS else value
