"""`terret compare`: which harness allows more, and which suits the model better."""

import asyncio
from pathlib import Path

import click

from terret.cli.model_options import model_options, models_of
from terret.cli.options import option, plugins_option, store_option
from terret.cli.output import progress
from terret.core.errors import UserError
from terret.offline.compare.cache import open_cache
from terret.offline.compare.probes import FEWEST_TASKS, Harness, plan
from terret.offline.compare.report import report
from terret.offline.compare.sampling import TARGET, TEACHER, Sampler
from terret.offline.compare.scores import scores_of
from terret.offline.opening import open_store
from terret.offline.trajectories import Trajectory, newest_rewarded, trajectories_of
from terret.policy.loading import load
from terret.store.address import data_folder

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("compare")
@click.argument("folders", nargs=-1, type=click.Path(exists=True, file_okay=False, path_type=Path))
@option("--target", required=True, metavar="MODEL", help="The model that the harness is for.")
@option("--teacher", required=True, metavar="MODEL", help="A stronger model.")
@store_option
@plugins_option
@model_options(cap=10_000)
@option("--tasks", type=click.IntRange(FEWEST_TASKS), default=20, help="The most tasks to sample at.")
@option("--samples", type=click.IntRange(2, 1024), default=8, help="Samples of each model at each request.")
@option("--max-tokens", type=click.IntRange(1), help="The longest reply.  [default: as in the logged request]")
@option("--parallel", type=click.IntRange(1, 256), default=4, help="Calls under way at once.")
@option("--cache", type=_FILE, help="Where replies are kept.  [default: samples.db in the data folder]")
def command(
    folders: tuple[Path, ...],
    target: str,
    teacher: str,
    store: str | None,
    upstream: str | None,
    config: Path | None,
    max_calls: int,
    tasks: int,
    samples: int,
    max_tokens: int | None,
    parallel: int,
    cache: Path | None,
) -> None:
    """Estimate each harness's ceiling and the target's mismatch, and say which moved from the first of FOLDERS.

    Each folder holds `policies` and `skills`, as `terret evolve --out` writes them. An empty one is no harness at all.
    """
    harnesses = _harnesses(folders)
    models = models_of(upstream, config, max_calls, target, teacher)
    planned = plan(_trajectories(store, harnesses[0]), harnesses, target, teacher, tasks)
    with open_cache(cache or data_folder() / "samples.db") as replies:
        sampler = Sampler(models, replies, {TARGET: target, TEACHER: teacher}, samples, max_tokens)
        jobs = sampler.jobs(harnesses, planned)
        count = sampler.call_count(jobs)
        click.echo(
            f"This takes {count.calls:,} model calls, and up to {count.extra:,} more if drafts are retried or checked. "
            f"{count.cached:,} samples are cached or shared.",
            err=True,
        )
        if count.calls > max_calls:
            raise UserError(f"That is past --max-calls {max_calls}. Raise it, or lower --tasks or --samples.")
        with progress("Sampling", len(jobs) * samples) as advance:
            try:
                asyncio.run(sampler.draw(jobs, parallel, advance))
            except UserError as error:
                raise UserError(f"{error}\nThe replies so far are kept, and the same command resumes.") from None
    found = [scores_of(harness, own, sampler) for harness, own in zip(harnesses, planned.tasks, strict=True)]
    click.echo(f"{report(found, planned)}\nModel calls made: {models.calls:,}")


def _harnesses(folders: tuple[Path, ...]) -> list[Harness]:
    if len(folders) < 2:
        raise UserError("Give two or more folders to compare, each with `policies` and `skills` in it.")
    for folder in folders:
        shown = any(not entry.name.startswith(".") for entry in folder.iterdir())
        if shown and not any((folder / part).is_dir() for part in ("policies", "skills")):
            raise UserError(f"{folder} has no `policies` or `skills` folder in it. Give the folder that holds them.")
    return [Harness(str(folder), load(folder / "policies", folder / "skills")) for folder in folders]


def _trajectories(url: str | None, first: Harness) -> list[Trajectory]:
    with open_store(url) as store:
        episodes = newest_rewarded(store)
    return [run for run in trajectories_of(episodes, first.snapshot) if run.episode is run.root]
