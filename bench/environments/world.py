"""What every environment is made of."""

import hashlib
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Literal

from terret.core.jsontext import JsonObject

Split = Literal["train", "unseen"]


class World:
    """One task and its state. Each tool is a method."""

    prompt: str
    over = False
    """Set by a tool that ends the episode."""

    def succeeded(self) -> bool:
        raise NotImplementedError

    def outcome(self) -> str:
        """The final state in a few words, so that runs which fail differently can be told apart."""
        raise NotImplementedError

    def progress(self) -> float:
        return float(self.succeeded())


@dataclass(frozen=True, slots=True)
class Task:
    name: str
    environment: "Environment"
    seed: int

    def world(self) -> World:
        return self.environment.world(Random(self.seed))


@dataclass(frozen=True, slots=True)
class Environment:
    name: str
    system: str
    tools: list[JsonObject]
    world: Callable[[Random], World]
    max_turns: int
    max_tokens: int = 512
    context_chars: int | None = None
    """Past this much history, the agent has the model summarize it, and starts afresh from the summary."""

    def tasks(self, split: Split, count: int, seed: int = 0) -> list[Task]:
        """A prompt's hash decides its split, so no prompt is in both, whatever the seeds."""
        found: dict[str, Task] = {}
        for number in itertools.islice(itertools.count(seed * 10**6), 100 * count):
            digest = hashlib.sha256(self.world(Random(number)).prompt.encode()).hexdigest()[:10]
            if ("train", "unseen")[int(digest, 16) % 2] == split:
                found.setdefault(digest, Task(f"{self.name}-{digest}", self, number))
            if len(found) == count:
                return list(found.values())
        raise ValueError(f"{self.name} has only {len(found)} {split} tasks")
