"""One arm of an experiment: a model, perhaps Terret before it, and the agent on a list of tasks."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

from bench.environments.agent import Agent, Episode
from bench.environments.simulated.model import SimulatedModel
from bench.environments.world import Task
from bench.intervals import rate
from bench.recording import recording
from terret.cli.demonstration.client import session
from terret.cli.demonstration.launch import listening, serving
from terret.core.errors import UserError


@dataclass(frozen=True, slots=True)
class Model:
    name: str = "small"
    upstream: str | None = None
    replies: Path | None = None
    """With neither an upstream nor recorded replies, the model is simulated and `name` is its profile."""
    seed: int = 0


@dataclass(frozen=True, slots=True)
class Trial:
    episodes: list[Episode]
    bill: Counter[str]

    @property
    def successes(self) -> list[bool]:
        return [episode.success for episode in self.episodes]

    def __str__(self) -> str:
        count, turns = len(self.episodes), sum(episode.turns for episode in self.episodes)
        tokens = self.bill["prompt_tokens"] + self.bill["completion_tokens"]
        extra = self.bill["calls"] - turns
        costs = f"{turns / count:.1f} turns, {extra / count:.2f} extra calls and {tokens / count:.0f} tokens"
        return f"{rate(self.successes)}; {costs} an episode"


async def run_trial(
    tasks: Sequence[Task], model: Model, flags: Sequence[str] | None, runs: int = 1, parallel: int = 4
) -> Trial:
    """`flags` go to `terret serve`, with absolute paths; None leaves Terret out. With --store, rewards go there."""
    async with AsyncExitStack() as stack:
        upstream = model.upstream
        if not (upstream or model.replies):
            upstream = await stack.enter_async_context(listening(SimulatedModel(model.seed).app()))
        relay = await stack.enter_async_context(recording(model.replies, upstream))
        url, rewarded = relay.url, None
        if flags is not None:
            stored = any(flag.startswith("--store") for flag in flags)
            proxy = await stack.enter_async_context(serving(url, *flags, *(() if stored else ("--store", "none"))))
            url, rewarded = proxy.url, proxy if stored else None
        http = await stack.enter_async_context(session(os.environ.get("OPENAI_API_KEY")))
        agent = Agent(http, url, model.name, 0 if model.replies else None, rewarded)
        episodes = await agent.run_all(tasks, runs, parallel)
        if relay.unanswered:
            raise UserError(f"{relay.unanswered} extra calls got no reply from the model or the recording.")
        return Trial(episodes, sum(relay.bills.values(), Counter[str]()))
