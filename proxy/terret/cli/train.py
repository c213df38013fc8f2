"""`terret train`: from rewarded episodes to a controller file, with a verdict on it."""

import os
import shlex
from math import isfinite
from pathlib import Path
from typing import TYPE_CHECKING

import click

from terret.cli.options import option, reward_value_option, store_option
from terret.cli.output import progress
from terret.core.errors import UserError
from terret.offline.evolve.out_folder import plain_errors

if TYPE_CHECKING:
    from terret.offline.train.rollouts import Rollout


@click.command("train")
@store_option
@option(
    "--out",
    envvar="TERRET_TRAIN_OUT",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The controller file to write.",
)
@option("--token-price", type=click.FloatRange(min=0), default=0.0, help="The reward that 1,000 extra tokens cost.")
@reward_value_option
@option("--seed", type=click.IntRange(min=0), default=0, help="The same seed and episodes give the same file.")
def command(store: str | None, out: Path, token_price: float, reward_value: float | None, seed: int) -> None:
    """Learn when a second look pays, and whose, from episodes that were served with --explore and given rewards.

    A plot of what was learned is written beside the file, as SVG.
    """
    if not isfinite(token_price):
        raise UserError("--token-price must be a finite number.")
    if token_price and reward_value:
        raise UserError("Give --token-price or --reward-value, and not both.")
    if not out.parent.is_dir():
        raise UserError(f"Cannot write {out}: there is no folder {out.parent}.")
    plot = out.with_name(f"{out.name.removesuffix('.json')}.svg")
    # The matrices are small, so more threads only contend, and their order of summation is not repeatable.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from terret.offline.train.pipeline import FITS, train
    from terret.offline.train.plot import TITLE

    _refuse_foreign(out, "terret-controller")
    _refuse_foreign(plot, TITLE)
    runs, price = _read(store, money=bool(reward_value)), 1 / reward_value if reward_value else token_price / 1000
    with progress("Training", FITS) as advance:
        trained = train(runs, price=price, seed=seed, on_fit=lambda: advance(1))
    _replace(plot, trained.svg.encode())
    _replace(out, trained.file.dump())
    click.echo(f"{trained.report}\n\nWrote {out} and {plot}.")
    if trained.verdict.claims_gain:
        click.echo(f"Serve it with: terret serve --controller {shlex.quote(str(out))}")


def _read(url: str | None, *, money: bool) -> "list[Rollout]":
    from terret.offline.opening import open_store
    from terret.offline.train.rollouts import rollout_of

    with open_store(url) as store:
        runs = [rollout_of(episode, money=money) for episode in store.episodes(rewarded=True)]
    if not runs:
        raise UserError(
            "The store has no episode with a reward. Serve with `--explore 0.25`, name episodes with the "
            "x-terret-episode header, and post each reward to /terret/api/feedback."
        )
    usable = [run for run in runs if run]
    unusable = "were imported, ran in shadow or off, or were recorded with other features"
    unusable += ", or have calls with no price" * money
    if not usable:
        raise UserError(
            f"All {len(runs):,} rewarded episodes {unusable}. Collect some with `terret serve --explore 0.25`"
            + (", and `prices` in its --config file." if money else ".")
        )
    if len(usable) < len(runs):
        click.echo(f"Left out: {len(runs) - len(usable):,} rewarded episodes that {unusable}.")
    return usable


def _refuse_foreign(path: Path, mark: str) -> None:
    """Only an earlier training's file may be replaced. Each has its mark near the start."""
    with plain_errors():
        if path.exists() and path.stat().st_size:
            with path.open("rb") as file:
                if mark.encode() not in file.read(1000):
                    raise UserError(f"{path} exists, and `terret train` did not write it. Move it, or change --out.")


def _replace(path: Path, content: bytes) -> None:
    """A server may be watching the file, so it must never be seen half written."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise UserError(f"Cannot write {path}: {error.strerror}.") from None
