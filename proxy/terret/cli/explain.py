"""`terret explain`."""

from pathlib import Path

import click

from terret.cli.options import option, policies_option, skills_option
from terret.cli.output import counted, echo_indented
from terret.cli.skill_embeddings import config_option, searching, skill_embeddings_option
from terret.core.errors import UserError
from terret.core.printable import printable
from terret.core.record import DEFAULT_OWNER
from terret.dialects.registry import DIALECTS
from terret.offline.authoring.explain import explain
from terret.offline.authoring.saved_requests import read_request
from terret.policy.loading import load


@click.command("explain")
@click.argument("request", type=click.Path(dir_okay=False, path_type=Path))
@policies_option
@skills_option
@skill_embeddings_option
@config_option
@option("--header", "lines", metavar="'NAME: VALUE'", multiple=True, help="A header of the request.")
@option("--client", metavar="NAME", default=DEFAULT_OWNER, help="The client that sends it.")
@option("--dialect", type=click.Choice(list(DIALECTS)), help="[default: told from the request's shape]")
@option("--emulate-tools", is_flag=True, help="As for `terret serve`.")
@option("--body", is_flag=True, help="Print only the JSON that the model server would get.")
def command(
    request: Path,
    policies: Path,
    skills: Path,
    skill_embeddings: str,
    config: Path | None,
    lines: tuple[str, ...],
    client: str,
    dialect: str | None,
    emulate_tools: bool,
    body: bool,
) -> None:
    """Show what the model would be sent for REQUEST, a saved JSON body, and why. No model is asked."""
    reading = read_request(request, dialect)
    snapshot, headers = load(policies, skills), dict(map(_header, lines))
    with searching(skill_embeddings, config) as near:
        explanation = explain(reading, snapshot, headers, emulate_tools, client, near)
    if body:
        click.echo(explanation.body)
        return
    read = reading.request
    size = f"{counted(len(read.transcript.entries), 'message')} and {counted(len(read.tools), 'tool')}"
    click.echo(printable(f"A {reading.dialect.name} request for {read.model or 'no model'}, with {size}."))
    for title, points in explanation.sections.items():
        click.secho(f"\n{title}", bold=True)
        for point in points:
            click.echo(f"  {printable(point.heading)}{':' * bool(point.quote)}")
            if point.quote:
                echo_indented(point.quote, 6)


def _header(line: str) -> tuple[str, str]:
    name, colon, value = line.partition(":")
    if not colon:
        raise UserError("Write --header as 'NAME: VALUE'.")
    return name.strip().lower(), value.strip()
