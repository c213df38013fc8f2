"""The loop on a real model, SmolLM2-1.7B-Instruct, in `parcels`. Without --upstream, it plays recorded replies."""

import argparse
import asyncio
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.environments import ENVIRONMENTS
from bench.environments.trial import Model, Trial, run_trial
from bench.intervals import paired_gain
from bench.smollm2 import FOLDER
from terret.core.errors import UserError

TRAIN, UNSEEN = 48, 60


def main(model: Model, folder: Path) -> None:
    def trial(split: str, count: int, policies: Path, *flags: str) -> Trial:
        tasks = ENVIRONMENTS["parcels"].tasks(split, count, 0)
        return asyncio.run(
            run_trial(tasks, model, ["--emulate-tools", "--policies", str(policies), *flags], parallel=1)
        )

    store = f"sqlite:///{folder}/store.db"
    print(f"training, no policy: {trial('train', TRAIN, FOLDER, '--store', store)}", flush=True)
    command = [sys.executable, "-m", "terret", "evolve", "--store", store, "--policies", str(FOLDER), "--out", "out"]
    subprocess.run(command, cwd=folder, check=True)
    before, after = (trial("unseen", UNSEEN, policies) for policies in (FOLDER, folder / "out" / "policies"))
    print(f"unseen, no policy: {before}\nunseen, evolved: {after}\n{paired_gain(before.successes, after.successes)}")


if __name__ == "__main__":
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("--upstream", help="the model's server, for replies that are not recorded")
    cli.add_argument("--replies", type=Path, default=Path(__file__).with_name("replies.jsonl"))
    given = cli.parse_args()
    with TemporaryDirectory() as scratch:
        try:
            main(Model("smollm2", given.upstream, given.replies), Path(scratch))
        except UserError as error:
            sys.exit(str(error))
