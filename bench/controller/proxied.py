"""The whole loop as a user runs it: `serve --explore`, feedback, `train`, then `serve --controller`."""

import asyncio
import json
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from aiohttp import web

from bench.controller.worlds import WORLDS, Play, World
from terret.cli.demonstration.client import ask, completion, send_feedback, session
from terret.cli.demonstration.launch import listening, serving
from terret.cli.demonstration.toolbox import tool

_UNSEEN = 400


async def _model(request: web.Request) -> web.Response:
    """Calls the tool that it was last told to, and says whether it has just been asked to check."""
    texts = [message["content"] or "" for message in (await request.json())["messages"]]
    name, step = re.findall(r"Next is (\w), step (\d+)", "\n".join(texts))[-1]
    arguments = json.dumps({"step": int(step), "checked": "Check it first" in texts[-1]})
    call = {"id": f"call-{len(texts)}", "type": "function", "function": {"name": name, "arguments": arguments}}
    message = {"role": "assistant", "content": None, "tool_calls": [call]}
    return web.json_response(completion(message, {"prompt_tokens": 480, "completion_tokens": 20}))


async def _played(plays: Sequence[Play], *flags: str) -> float:
    """The mean chance of a reward."""
    app, slots = web.Application(), asyncio.Semaphore(8)
    app.router.add_post("/v1/chat/completions", _model)
    async with listening(app) as upstream, serving(upstream, *flags) as proxy, session() as http:

        async def run(play: Play) -> float:
            tools = [tool(name, "A step.", step="integer", checked="boolean") for name in sorted(set(play.world.tools))]
            headers = {"x-terret-episode": play.seed.replace(" ", "-"), "x-terret-task": play.task}
            messages = [{"role": "user", "content": f"Do {play.task}."}]
            async with slots:
                while state := play.state:
                    messages[-1]["content"] += f" Next is {state.tool}, step {state.turn}."
                    answer = await ask(http, proxy.url, {"model": "m", "messages": messages, "tools": tools}, headers)
                    call = answer.calls[0]
                    result = play.act(state, json.loads(call["function"]["arguments"])["checked"])
                    messages += [answer.message, {"role": "tool", "tool_call_id": call["id"], "content": result}]
                if "--explore" in flags:
                    await send_feedback(http, proxy, {"episode": headers["x-terret-episode"], "reward": play.reward()})
            return play.worth

        return fmean(await asyncio.gather(*map(run, plays)))


def _unseen(world: World) -> list[Play]:
    return [Play(world, f"unseen {n}", f"live {n}") for n in range(_UNSEEN)]


def _best(world: World) -> float:
    plays = _unseen(world)
    for play in plays:
        while state := play.state:
            plain, checked = world.chances(state)
            play.act(state, checked > plain)
    return fmean(play.worth for play in plays)


def gap(names: Sequence[str], seeds: range) -> bool:
    closed = []
    for name in names or ["tool or error"]:
        world = WORLDS[name]

        def live(controller: str, world: World = world) -> float:
            return asyncio.run(_played(_unseen(world), "--store", "none", "--controller", controller))

        rules, always, best = live("rules"), live("always-check"), _best(world)
        print(f"{name}: rules {rules:.3f}, always-check {always:.3f}, best possible {best:.3f}", flush=True)
        for seed in seeds:
            with TemporaryDirectory() as folder:
                store, out = f"sqlite:///{folder}/store.db", Path(folder, "controller.json")
                plays = [Play(world, f"task {seed}.{n // world.runs_per_task}", f"run {seed}.{n}") for n in range(1600)]
                asyncio.run(_played(plays, "--store", store, "--explore", "0.25"))
                subprocess.run([sys.executable, "-m", "terret", "train", "--store", store, "--out", out], check=True)
                reward = live(str(out))
            closed.append((reward - max(rules, always)) / (best - max(rules, always)))
            print(f"{name}, seed {seed}: learned {reward:.3f}, which is {closed[-1]:.0%} of the gap\n", flush=True)
    return fmean(closed) >= 0.8
