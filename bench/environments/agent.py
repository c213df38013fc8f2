"""A plain tool-calling agent, which knows nothing of Terret but the headers that name its episode and task."""

import asyncio
import json
import secrets
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import aiohttp

from bench.environments.world import Task
from bench.recording import ACCOUNT
from terret.cli.demonstration.client import ChatResponse, Refused, ask, send_feedback
from terret.cli.demonstration.launch import RunningProxy
from terret.cli.demonstration.toolbox import run_call
from terret.core.jsontext import JsonObject

SUMMARIZE = "The context is nearly full. Summarize the work so far: what is done, and what is left."
RESUME = "This conversation continues an earlier one that ran out of context. Summary of the work so far:"


@dataclass(slots=True)
class Episode:
    name: str
    task: Task
    success: bool = False
    outcome: str = ""
    turns: int = 0
    progress: list[float] = field(default_factory=list)
    """The share of the task that was right at the end of each context window."""
    actions: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True, slots=True)
class Agent:
    http: aiohttp.ClientSession
    url: str
    model: str
    temperature: float | None = None
    proxy: RunningProxy | None = None
    """Where rewards are posted."""

    async def run_all(self, tasks: Sequence[Task], runs: int = 1, parallel: int = 4) -> list[Episode]:
        """The runs of one task follow each other, so that a seeded model gives the same results every time."""
        slots = asyncio.Semaphore(parallel)

        async def repeat(task: Task) -> list[Episode]:
            async with slots:
                return [await self.run(task) for _ in range(runs)]

        return [episode for group in await asyncio.gather(*map(repeat, tasks)) for episode in group]

    async def run(self, task: Task) -> Episode:
        environment, world = task.environment, task.world()
        episode = Episode(f"{task.name}-{secrets.token_hex(4)}", task)
        system = [{"role": "system", "content": environment.system}] if environment.system else []
        messages: list[JsonObject] = [*system, {"role": "user", "content": world.prompt}]
        answered = False
        while not (world.over or answered) and episode.turns < environment.max_turns:
            if environment.context_chars and len(json.dumps(messages)) > environment.context_chars:
                summary = await self._ask(episode, messages=[*messages, {"role": "user", "content": SUMMARIZE}])
                messages = [*system, {"role": "user", "content": f"{world.prompt}\n\n{RESUME}\n{summary.text}"}]
                episode.progress.append(world.progress())
            answer = await self._ask(episode, messages=messages, tools=environment.tools)
            messages += [answer.message, *(run_call(call, environment.tools, world) for call in answer.calls)]
            answered = not answer.calls
        # Markup that was meant as a call is no reply to a customer, even where doing nothing was right.
        finished = world.over or (answered and "<tool_call>" not in answer.text and bool(answer.text))
        episode.success, episode.outcome = finished and world.succeeded(), world.outcome()
        episode.progress.append(world.progress())
        await self._report(episode)
        return episode

    async def _ask(self, episode: Episode, **body: object) -> ChatResponse:
        episode.turns += 1
        body |= {"model": self.model, "max_tokens": episode.task.environment.max_tokens}
        if self.temperature is not None:
            body["temperature"] = self.temperature
        headers = {"x-terret-episode": episode.name, "x-terret-task": episode.task.name, ACCOUNT: episode.name}
        try:
            answer = await ask(self.http, self.url, body, headers)
        except Refused as refusal:
            if refusal.status != 422:  # Terret's answer to a call that stays cut off
                raise
            return ChatResponse({"role": "assistant", "content": ""}, ())
        episode.actions.update(answer.actions)
        return answer

    async def _report(self, episode: Episode) -> None:
        if self.proxy:
            feedback: JsonObject = {"episode": episode.name, "task": episode.task.name, "outcome": episode.outcome}
            if episode.task.environment.context_chars:
                feedback["progress"] = episode.progress
            await send_feedback(self.http, self.proxy, feedback | {"reward": float(episode.success)})
