"""A conversation in plain parts, for a person or a model that is asked about a call."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from terret.core.messages import Call
from terret.layers.history import History


class Part(NamedTuple):
    role: Literal["user", "assistant", "call", "result"]
    text: str


def call_part(call: Call) -> Part:
    return Part("call", f"{call.name} {call.arguments}")


def parts_backwards(history: History) -> Iterator[Part]:
    """The latest comes first. What the client itself wrote is left out, so that it cannot pass for the user's words."""
    for event in reversed(history.entries):
        if event.said:
            yield Part("user", event.said)
        for step in reversed(event.steps):
            yield Part("result", step.result.text)
            yield call_part(step.call)
        if event.reply:
            yield Part("assistant", event.reply)
