"""`terret check`."""

import sys
from pathlib import Path

import click

from terret.cli.options import option, path_argument, policies_option, skills_option
from terret.cli.output import counted
from terret.cli.skill_embeddings import searching, skill_embeddings_option
from terret.core.errors import UserError
from terret.core.printable import printable
from terret.offline.authoring.check import check
from terret.offline.authoring.saved_requests import read_tools
from terret.offline.authoring.sources import Sources, sources_at
from terret.policy.plugins.functions import PLUGINS


@click.command("check")
@path_argument
@policies_option
@skills_option
@skill_embeddings_option
@option("--tools", type=click.Path(dir_okay=False, path_type=Path), help="A JSON tool list, or a saved request.")
@option("--config", type=click.Path(dir_okay=False, path_type=Path), help="The config file, for its clients' names.")
def command(
    path: Path | None, policies: Path, skills: Path, skill_embeddings: str, tools: Path | None, config: Path | None
) -> None:
    """Find errors in policies, their tests and skills. With --tools, misspelt tools and arguments too.

    PATH is one policy or one folder to check, in place of --policies and --skills.
    """
    sources = sources_at(path) if path else Sources(policies, skills)
    with searching(skill_embeddings, config) as near:
        report = check(sources, read_tools(tools) if tools else None, _clients(config) if config else None, near)
    for label, colour, problems in (("warning", "yellow", report.warnings), ("error", "red", report.errors)):
        for problem in problems:
            click.echo(f"{problem} {click.style(f'[{label}]', fg=colour)}")
    for function in PLUGINS.values():
        click.echo(
            printable(f"{function.file.name}:{function.line}: {'async ' * function.is_async}{function.signature}")
        )
    found = f"{counted(len(report.errors), 'error')}, {counted(len(report.warnings), 'warning')}"
    if (snapshot := report.snapshot) is None:
        click.echo(f"{found}.")
    elif snapshot.policies or snapshot.library.files:
        policies_seen = counted(len(snapshot.policies), "policy", "policies")
        click.echo(f"Checked {policies_seen} and {counted(len(snapshot.library.skills), 'skill')}: {found}.")
    else:
        raise UserError(f"There is no policy or skill in {sources}. `terret init` writes a first one.")
    sys.exit(1 if report.errors else 0)


def _clients(config: Path) -> list[str]:
    from terret.server.config import client_names  # it imports the HTTP libraries

    return client_names(config)
