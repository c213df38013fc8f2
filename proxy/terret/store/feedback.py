"""What a client says about how an episode went."""

import math
from typing import Any

from msgspec import Struct

from terret.core.errors import UserError
from terret.core.jsontext import dumps_text
from terret.core.record import DEFAULT_OWNER

LONGEST_OUTCOME, LONGEST_PROGRESS, LARGEST_REWARD = 10_000, 10_000, 1e100

_FIELDS = ("episode", "reward", "task", "outcome", "progress")


class Feedback(Struct, frozen=True):
    episode: str
    reward: float
    owner: str = DEFAULT_OWNER
    task: str = ""
    """If empty, the episode keeps the task that it has."""
    outcome: str = ""
    progress: tuple[float, ...] = ()


def read_feedback(posted: Any, owner: str = DEFAULT_OWNER) -> Feedback:
    """From the feedback route's JSON."""
    if not isinstance(posted, dict):
        raise UserError('Feedback is a JSON object, such as {"episode": "run-1", "reward": 1}.')
    if unknown := [name for name in posted if name not in _FIELDS]:
        raise UserError(f"Feedback has no field {unknown[0][:40]!r}. Its fields are {', '.join(_FIELDS)}.")
    if not (episode := read_name(posted.get("episode"), "episode")):
        raise UserError("`episode` must be the episode's name.")
    return Feedback(
        episode,
        read_number(posted.get("reward"), "reward"),
        owner,
        read_name(posted.get("task"), "task"),
        read_outcome(posted.get("outcome")),
        read_progress(posted.get("progress")),
    )


def read_name(value: Any, what: str) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | None):
        raise UserError(f"`{what}` must be a string or a whole number.")
    return "" if value is None else str(value)


def read_number(value: Any, what: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not -math.inf < value < math.inf:
        raise UserError(f"`{what}` must be a finite number, such as 0 or 1.")
    if abs(value) > LARGEST_REWARD:
        raise UserError(f"`{what}` must lie within ±{LARGEST_REWARD:g}.")
    return float(value)


def read_outcome(value: Any) -> str:
    """Any JSON will do, since outcomes are only told apart."""
    outcome = "" if value is None else value if isinstance(value, str) else dumps_text(value, sort=True)
    if len(outcome) > LONGEST_OUTCOME:
        raise UserError(f"`outcome` is longer than {LONGEST_OUTCOME:,} characters. Send a hash of it.")
    return outcome


def read_progress(value: Any) -> tuple[float, ...]:
    values = [] if value is None else value if isinstance(value, list) else [value]
    if len(values) > LONGEST_PROGRESS:
        raise UserError(f"`progress` has more than {LONGEST_PROGRESS:,} numbers. Send one for each segment.")
    return tuple(read_number(item, "progress") for item in values)
