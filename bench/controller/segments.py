"""What segment credit adds on the long task, the stock audit, run through the proxy."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from msgspec import structs

from bench.environments.audit import AUDIT
from bench.environments.trial import Model, run_trial
from bench.intervals import rate
from terret.control.learned import ControllerFile
from terret.offline.opening import open_store
from terret.offline.train import recipes
from terret.offline.train.experience import experience_of
from terret.offline.train.rollouts import Rollout, rollout_of

_TASKS, _RUNS, _UNSEEN = 100, 8, 150


def _live(controller: str) -> list[bool]:
    trial = run_trial(AUDIT.tasks("unseen", _UNSEEN), Model("careless"), ["--controller", controller])
    return asyncio.run(trial).successes


def _explored(folder: str, seed: int) -> list[Rollout]:
    url, tasks = f"sqlite:///{folder}/store.db", AUDIT.tasks("train", _TASKS, seed)
    asyncio.run(run_trial(tasks, Model("careless", seed=seed), ["--store", url, "--explore", "0.25"], _RUNS))
    with open_store(url) as store:
        return [run for episode in store.episodes(rewarded=True) if (run := rollout_of(episode))]


def _arms(runs: Sequence[Rollout]) -> dict[str, ControllerFile]:
    whole = experience_of(runs)
    return {
        "reward alone": recipes.learned(experience_of([structs.replace(run, segments=("work",)) for run in runs])),
        "episode credit": recipes.learned(whole, credit_segments=False),
        "and segment credit, fitted": recipes.learned(
            experience_of([structs.replace(run, progress=()) for run in runs])
        ),
        "and segment credit, reported": recipes.learned(whole),
    }


def ablation(names: Sequence[str], seeds: range) -> bool:
    results = {fixed: _live(fixed) for fixed in ("rules", "always-check")}
    for seed in seeds:
        with TemporaryDirectory() as folder:
            runs, out = _explored(folder, seed), Path(folder, "controller.json")
            print(f"Seed {seed}: {len(runs)} episodes of {fmean(len(run.segments) for run in runs):.1f} segments")
            for arm, file in _arms(runs).items():
                out.write_bytes(file.dump())
                successes = _live(str(out)) if file.departures else results["rules"]
                results.setdefault(arm, []).extend(successes)
                print(f"  {arm}: {rate(successes)}", flush=True)
    for arm, successes in results.items():
        print(f"| {arm} | {fmean(successes):.0%} |")
    return True
