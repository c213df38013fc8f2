"""Evolve and the controller on a real model, SmolLM2-1.7B-Instruct, in `parcels`.

Without --upstream, the recorded replies are played, which is enough for `evolve` alone.
"""

import argparse
import asyncio
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.environments import ENVIRONMENTS
from bench.environments.trial import Model, Trial, run_trial
from bench.intervals import paired_gain
from bench.recording import recording
from bench.smollm2 import FOLDER
from terret.core.errors import UserError

TASKS = {"train": 48, "unseen": 60}


@dataclass(frozen=True, slots=True)
class Study:
    model: Model
    folder: Path

    def store(self, name: str) -> tuple[str, str]:
        return "--store", f"sqlite:///{self.folder}/{name}.db"

    @property
    def evolved(self) -> Path:
        return self.folder / "evolved" / "policies"

    async def trial(self, split: str, policies: Path, *flags: str, runs: int = 1, parallel: int = 4) -> Trial:
        tasks = ENVIRONMENTS["parcels"].tasks(split, TASKS[split], 0)
        served = ["--emulate-tools", "--policies", str(policies), *flags]
        return await run_trial(tasks, self.model, served, runs, parallel)

    async def terret(self, *words: str) -> None:
        process = await asyncio.create_subprocess_exec(sys.executable, "-m", "terret", *words, cwd=self.folder)
        if await process.wait():
            raise UserError(f"`terret {words[0]}` failed.")

    async def prepare(self) -> None:
        # One at a time, since the order of the episodes decides which examples the notes quote.
        trained = await self.trial("train", FOLDER, *self.store("train"), parallel=1)
        print(f"training, no policy: {trained}", flush=True)
        await self.terret("evolve", *self.store("train"), "--policies", str(FOLDER), "--out", "evolved")


async def evolve(study: Study) -> None:
    before, after = [await study.trial("unseen", policies) for policies in (FOLDER, study.evolved)]
    print(f"unseen, no policy: {before}\nunseen, evolved: {after}\n{paired_gain(before.successes, after.successes)}")


async def controller(study: Study) -> None:
    """Exploration is not seeded, so it may ask for a reply that is not recorded."""
    explored = await study.trial("train", study.evolved, "--explore", "0.25", *study.store("explored"), runs=8)
    print(f"exploring: {explored}", flush=True)
    learned = str(study.folder / "controller.json")
    await study.terret("train", *study.store("explored"), "--token-price", "0.05", "--out", learned)
    before, after = [await study.trial("unseen", study.evolved, "--controller", name) for name in ("rules", learned)]
    print(f"unseen, rules: {before}\nunseen, learned: {after}\n{paired_gain(before.successes, after.successes)}")


async def proposer(study: Study) -> None:
    async with recording(study.model.replies, study.model.upstream) as relay:
        asking = ("--proposer", study.model.name, "--upstream", relay.url, "--max-calls", "6")
        await study.terret("evolve", *study.store("train"), "--policies", str(FOLDER), "--out", "proposed", *asking)


PARTS = {"evolve": evolve, "controller": controller, "proposer": proposer}


async def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("part", choices=PARTS)
    cli.add_argument("--upstream", help="the model's server, for replies that are not recorded")
    cli.add_argument("--replies", type=Path, default=Path(__file__).with_name("replies.jsonl"))
    given = cli.parse_args()
    with TemporaryDirectory() as scratch:
        study = Study(Model("smollm2", given.upstream, given.replies), Path(scratch))
        try:
            await study.prepare()
            await PARTS[given.part](study)
        except UserError as error:
            sys.exit(str(error))


asyncio.run(main())
