"""`terret doctor`."""

import asyncio
import shlex
from pathlib import Path

import click

from terret.cli.model_options import model_options, models_of
from terret.cli.options import FOLDER, option
from terret.core.errors import UserError
from terret.offline.doctor.prescription import is_edited, policy_path, policy_text, remedies, write_policy
from terret.offline.doctor.probes import Diagnosis, diagnose
from terret.offline.doctor.report import verdicts
from terret.offline.doctor.server import Server
from terret.offline.models import Models, connected

MOST_CALLS = 12

_MARKS = {True: ("ok", "green"), False: ("no", "red"), None: ("--", "yellow")}


@click.command("doctor")
@model_options(MOST_CALLS)
@option("--model", metavar="NAME", required=True, help="The model, by the name that your agent gives.")
@click.option("--out", type=FOLDER, default="policies", show_default=True, help="The folder to write the policy in.")
def command(upstream: str | None, config: Path | None, max_calls: int, model: str, out: Path) -> None:
    """Test a server and model, and write a policy for them."""
    models = models_of(upstream, config, max_calls, model)
    diagnosis = asyncio.run(examine(models, model))
    click.echo(f"\n{model}, in {models.calls} model calls:")
    for verdict in verdicts(diagnosis):
        mark, colour = _MARKS[verdict.sound]
        click.echo(f"  {click.style(mark, fg=colour)}  {verdict.words}")
    path, text = policy_path(out, model), policy_text(model, diagnosis)
    if is_edited(path):
        click.echo(f"\nThis is the policy that it needs:\n\n{text.partition(chr(10))[2]}")
        raise UserError(f"{path} has been edited, so it was left alone. Delete it, or name another folder with --out.")
    write_policy(path, text)
    purposes = "".join(f"\n  - {remedy.purpose}" for remedy in remedies(diagnosis))
    does = f"Terret will:{purposes}" if purposes else "it changes nothing, since nothing is needed."
    click.echo(f"\nWrote {path}. For requests that name this model, {does}")
    source = ["--config", str(config)] if config else ["--upstream", models.route(model).upstream.shown]
    folder = [] if out == Path("policies") else ["--policies", str(out)]
    click.echo(f"\nNext: {shlex.join(['terret', 'serve', *source, *folder])}")


async def examine(models: Models, model: str) -> Diagnosis:
    async with connected() as http:
        return await diagnose(Server(models, http, model), lambda step: click.echo(f"{step}…", err=True))
