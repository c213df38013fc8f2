"""Routing by `terret review`'s file against routing at random, for the same number of the strong model's calls.

Both models are simulated. The file is learned from training tasks, and used on unseen ones.
"""

import argparse
import asyncio
import time
from collections import Counter
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from bench.environments import ENVIRONMENTS
from bench.environments.simulated.model import SimulatedModel
from bench.environments.trial import Model, Trial, run_trial
from bench.environments.world import Environment, Task
from bench.intervals import paired_gain, rate
from terret.cli.demonstration.launch import listening
from terret.control.routing import RoutingFile, rank_of
from terret.core.jsontext import JsonObject
from terret.core.messages import Call, Message, Result
from terret.core.request import Request
from terret.core.tools import Tool, Toolset
from terret.offline.opening import open_store
from terret.offline.review.decisions import rank, repeated_runs
from terret.offline.review.routing import routing_of
from terret.offline.trajectories import trajectories_of
from terret.policy.snapshot import Snapshot


class Counted(SimulatedModel):
    """It hands a share of requests to the strong model, at random, and counts each model's calls."""

    def __init__(self, share: float) -> None:
        super().__init__()
        self.calls = Counter[str]()
        self._share, self._random = share, Random(0)

    def reply(self, body: JsonObject) -> JsonObject:
        model = "strong" if self._random.random() < self._share else body["model"]
        self.calls[model] += 1
        return super().reply(body | {"model": model})


async def arm(tasks: list[Task], flags: list[str], share: float = 0.0) -> tuple[Trial, Counter[str]]:
    model = Counted(share)
    async with listening(model.app()) as url:
        return await run_trial(tasks, Model("small", url), flags, parallel=1), model.calls


async def measure(environment: Environment, options: argparse.Namespace, folder: Path) -> RoutingFile:
    url, path = f"sqlite:///{folder / environment.name}.db", folder / "routing.json"
    await run_trial(environment.tasks("train", options.train), Model("small"), ["--store", url], options.runs)
    with open_store(url) as store:
        episodes = list(store.episodes(rewarded=True))
    file = routing_of(rank(repeated_runs(trajectories_of(episodes, Snapshot()))), options.budget)
    path.write_bytes(file.dump())
    tasks = environment.tasks("unseen", options.unseen)
    alone, _ = await arm(tasks, [])
    routed, calls = await arm(tasks, ["--routing", str(path), "--expert", "strong"])
    at_random, random_calls = await arm(tasks, [], calls["strong"] / calls.total())
    print(f"{environment.name}: {len(file.moments)} moments\n  no routing  {rate(alone.successes)}")
    for name, trial, made in ("at random", at_random, random_calls), ("routed", routed, calls):
        print(f"  {name:<11} {rate(trial.successes)}; {made['strong']} of {made.total()} calls to the strong model")
    print(f"  routed against random: {paired_gain(at_random.successes, routed.successes)}")
    return file


def cost(file: RoutingFile, turns: int) -> float:
    """Microseconds of CPU a turn, in a conversation of this length whose every turn has its cues read."""
    tool = next((m.after.removeprefix("tool:") for m in file.moments if m.after.startswith("tool:")), "look")
    result = Result("1", '{"id": "A1", "status": "open", "paid": true, "total": 1200, "note": null}')
    spent = 0.0
    request = Request(tools=Toolset(Tool(moment.tool) for moment in file.moments))
    request.transcript.extend([Message("user", "Please have a look at this for me, and put it right. " * 3)])
    for _ in range(turns):
        request.transcript.extend(
            [Message("assistant", "", (Call("1", tool, "{}"),)), Message("tool", results=(result,))]
        )
        began = time.process_time()
        rank_of(request, file.moments)
        spent += time.process_time() - began
    return 1e6 * spent / turns


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("environments", nargs="*", default=["retail", "sql"])
    parser.add_argument("--train", type=int, default=100, help="tasks to review")
    parser.add_argument("--runs", type=int, default=4, help="of each of them")
    parser.add_argument("--unseen", type=int, default=400)
    parser.add_argument("--budget", type=float, default=0.15)
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        for name in options.environments:
            file = asyncio.run(measure(ENVIRONMENTS[name], options, Path(folder)))
            print(f"  choosing costs {cost(file, 200):.0f} µs a turn over 200 turns, {cost(file, 5000):.0f} over 5,000")


if __name__ == "__main__":
    main()
