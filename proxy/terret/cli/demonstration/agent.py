"""An ordinary agent: ask the model, run its calls, and go on until it answers in words."""

from dataclasses import dataclass
from typing import Literal

import aiohttp

from terret.cli.demonstration.client import Refused, ask
from terret.cli.demonstration.shop import SYSTEM, TOOLS, Shop, ShopTask
from terret.cli.demonstration.toolbox import run_call
from terret.core.jsontext import JsonObject

MAX_TURNS = 8

Kind = Literal["terret", "call", "result", "reply", "stop"]
Event = tuple[Kind, str]


@dataclass(frozen=True, slots=True)
class AgentRun:
    events: list[Event]
    succeeded: bool


async def run_task(http: aiohttp.ClientSession, url: str, model: str, task: ShopTask) -> AgentRun:
    shop, events = Shop(), list[Event]()
    messages: list[JsonObject] = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": task.request}]
    headers = {"x-terret-episode": task.name, "x-terret-task": task.name}
    for _ in range(MAX_TURNS):
        try:
            answer = await ask(http, url, {"model": model, "messages": messages, "tools": TOOLS}, headers)
        except Refused as refusal:
            if refusal.status in (401, 403, 404):  # a wrong key, model or URL, which no other task would survive
                raise
            return AgentRun([*events, ("stop", str(refusal))], False)
        events += [("terret", action) for action in answer.actions]
        if not answer.calls:
            return AgentRun([*events, ("reply", answer.text)], task.is_done(shop))
        messages.append(answer.message)
        for call in answer.calls:
            messages.append(run_call(call, TOOLS, shop))
            events += [("call", "{name} {arguments}".format_map(call["function"])), ("result", messages[-1]["content"])]
    return AgentRun([*events, ("stop", f"No answer after {MAX_TURNS} turns.")], False)
