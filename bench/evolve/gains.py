"""Collect episodes with no policy, evolve, and run the frozen result on unseen tasks. The models are simulated."""

import argparse
import asyncio
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from bench.environments import ENVIRONMENTS
from bench.environments.trial import Model, Trial, run_trial
from bench.intervals import paired_gain
from terret.offline.evolve.backtest import only_prompts
from terret.offline.evolve.out_folder import Folders, lay_out, read_run
from terret.offline.evolve.proposals import Edit, Proposal
from terret.offline.opening import open_store

LAYERS = ("contract", "skills", "realization", "guards", "regulation")


def without(layer: str, edit: Edit) -> Edit | None:
    """A guard's file holds a contract note too, and each goes with its own layer."""
    if edit.layer == "guards" and layer in ("contract", "guards"):
        dropped = ("contract",) if layer == "contract" else ("guards", "tests")
        return replace(edit, policy={key: value for key, value in edit.policy.items() if key not in dropped})
    return None if edit.layer == layer else edit


def arms(edits: list[Edit]) -> dict[str, list[Edit]]:
    changes: dict[str, Callable[[Edit], Edit | None]] = {
        "replay-tested edits alone": lambda edit: None if only_prompts(edit) else edit,
        "prompt-only edits alone": lambda edit: edit if only_prompts(edit) else None,
        **{f"without {layer}": lambda edit, layer=layer: without(layer, edit) for layer in LAYERS},
    }
    changed = {name: list(filter(None, map(change, edits))) for name, change in changes.items()}
    return {name: some for name, some in changed.items() if some and some != edits}


def measure(name: str, options: argparse.Namespace, folder: Path) -> None:
    environment, store, out = ENVIRONMENTS[name], f"sqlite:///{folder}/store.db", folder / "out"
    with open_store(store, create=True) as made:
        made.overview()  # so that the first reward does not wait for the tables
    train = environment.tasks("train", options.train, options.seed)
    asyncio.run(run_trial(train, Model("small", seed=options.seed), ["--store", store], options.runs))
    command = [sys.executable, "-m", "terret", "evolve", "--store", store, "--out", str(out)]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    edits = [proposal.edit for proposal in read_run(out).proposals if proposal.verdict != "rejected"]
    unseen = environment.tasks("unseen", options.unseen, options.seed)

    def trial(model: str, served: Folders | None) -> Trial:
        flags = ["--policies", str(served.policies), "--skills", str(served.skills)] if served else []
        return asyncio.run(run_trial(unseen, Model(model, seed=options.seed), flags))

    print(f"{name}: {len(edits)} edits, {sum(map(only_prompts, edits))} of them prompt-only", flush=True)
    before = {model: trial(model, None) for model in ("small", "other")}
    for model, bare in before.items():
        after = trial(model, Folders.inside(out))
        print(f"  {model}, no policy: {bare}\n  {model}, evolved: {after}")
        print(f"    {paired_gain(bare.successes, after.successes)}", flush=True)
    for at, (arm, some) in enumerate(arms(edits).items() if options.ablate else ()):
        (place := folder / f"arm-{at}").mkdir()
        after = trial("small", lay_out([Proposal(edit, "kept", "") for edit in some], Folders.inside(folder), place))
        print(f"  small, {arm}: {paired_gain(before['small'].successes, after.successes)}", flush=True)


if __name__ == "__main__":
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("environments", nargs="+", choices=[name for name in ENVIRONMENTS if name != "parcels"])
    cli.add_argument("--train", type=int, default=100, help="tasks")
    cli.add_argument("--runs", type=int, default=2, help="of each training task")
    cli.add_argument("--unseen", type=int, default=200, help="tasks")
    cli.add_argument("--seed", type=int, default=1)
    cli.add_argument("--ablate", action="store_true", help="also leave out each layer, and each kind of edit")
    given = cli.parse_args()
    for environment_name in given.environments:
        with TemporaryDirectory() as scratch:
            measure(environment_name, given, Path(scratch))
