"""Whether `terret compare` tells a lower ceiling from a mismatch, and finds nothing between copies. All simulated."""

import argparse
import asyncio
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.environments import ENVIRONMENTS
from bench.environments.simulated.model import SimulatedModel
from bench.environments.trial import Model, run_trial
from bench.intervals import rate
from terret.cli.demonstration.launch import listening
from terret.offline.compare.cache import open_cache
from terret.offline.compare.probes import Harness, Plan, Task, plan
from terret.offline.compare.report import change, report
from terret.offline.compare.sampling import TARGET, TEACHER, Sampler
from terret.offline.compare.scores import HarnessScores, scores_of
from terret.offline.models import Models
from terret.offline.opening import open_store
from terret.offline.trajectories import trajectories_of
from terret.policy.snapshot import Snapshot
from terret.upstreams.routes import Routes
from terret.upstreams.upstream import plain_upstream

RETAIL = ENVIRONMENTS["retail"]
POLICIES = {
    "plain": "version: 1",
    "wordy": "version: 1\ncontract:\n  system: " + "Be kind to everyone who writes in. " * 40,
    "narrow": "version: 1\ncontract:\n  hide: [cancel_order, change_address]",
}


async def sampled(harness: Harness, tasks: list[Task], target: str, seed: int, samples: int) -> HarnessScores:
    """With a cache and a seed of its own, so that not even a copy shares a sample."""
    async with listening(SimulatedModel(seed).app()) as url:
        models = Models(Routes(default=plain_upstream(url)), cap=10**6)
        with TemporaryDirectory() as folder, open_cache(Path(folder, "samples.db")) as cache:
            sampler = Sampler(models, cache, {TARGET: target, TEACHER: "strong"}, samples, None)
            await sampler.draw(sampler.jobs([harness], Plan([tasks], False)), 1, lambda _: None)
            return scores_of(harness, tasks, sampler)


async def measure(options: argparse.Namespace, folder: Path) -> None:
    url, tasks = f"sqlite:///{folder}/runs.db", RETAIL.tasks("train", options.tasks)
    await run_trial(tasks, Model("sensitive"), ["--store", url])
    with open_store(url) as store:
        cases = trajectories_of(store.episodes(rewarded=True), Snapshot())
    harnesses = [Harness(name, Snapshot.of({name: text})) for name, text in POLICIES.items()]
    planned = plan(cases, harnesses, "sensitive", "strong", options.tasks)
    probes = planned.tasks[0]
    found = [await sampled(each, probes, "sensitive", seed, options.samples) for seed, each in enumerate(harnesses)]
    print(report(found, planned), "\n\nSuccess when the agent is run, on 100 unseen tasks")
    for name, text in POLICIES.items():
        (policies := folder / name).mkdir()
        (policies / "policy.yaml").write_text(text, encoding="utf-8")
        for model in "strong", "sensitive":
            trial = await run_trial(RETAIL.tasks("unseen", 100), Model(model), ["--policies", str(policies)])
            print(f"  {name:<7} {model:<10} {rate(trial.successes)}")
    # The wordy harness makes the target's samples vary most, so copies of it are the hardest to call alike.
    copies = [
        await sampled(harnesses[1], probes, "sensitive", 10 + at, options.samples) for at in range(options.copies)
    ]
    changes = [change(*pair) for pair in combinations(copies, 2)]
    alarms = sum(bool(each.success.sign or each.mismatch.sign) for each in changes)
    print(f"\nCopies of one harness, sampled apart: a difference is claimed in {alarms} of {len(changes)} pairs")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=20)
    parser.add_argument("--samples", type=int, default=8)
    parser.add_argument("--copies", type=int, default=10)
    with TemporaryDirectory() as folder:
        asyncio.run(measure(parser.parse_args(), Path(folder)))


if __name__ == "__main__":
    main()
