"""What the benchmark's agents share: a way to ask, and the episode that comes of it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from terret.cli.demonstration.client import ChatResponse
from terret.core.jsontext import JsonObject

Ask = Callable[[JsonObject], Awaitable[ChatResponse | None]]
"""Gives None for a request that was refused, which fails the task."""


@dataclass
class Episode:
    messages: list[JsonObject]
    tools: list[JsonObject] = field(default_factory=list)
    right: bool = False
    turns: int = 0
    valid_turns: int = 0
    """Those that ended in a call that fits its schema, or in a command that the game took."""

    def transcript(self, name: str, task: str) -> JsonObject:
        """In the form that `terret import` reads."""
        return {"id": name, "task": task, "messages": self.messages, "tools": self.tools, "reward": int(self.right)}
