"""`terret init`."""

from pathlib import Path

import click

from terret.cli.options import FOLDER, option
from terret.core.printable import printable
from terret.offline.authoring.init import init_project, pack_names


@click.command("init")
@option("--pack", "packs", metavar="|".join(pack_names()), multiple=True, help="Copy this pack, not the starter.")
@option("--policies", type=FOLDER, default="policies", help="The folder of policy files, made if need be.")
@option("--skills", type=FOLDER, default="skills", help="The folder of skills, made if need be.")
@option("--plugins", type=FOLDER, default="plugins", help="The folder for a pack's plug-ins, if it has any.")
def command(packs: tuple[str, ...], policies: Path, skills: Path, plugins: Path) -> None:
    """Write a starter policy and skill, or copy shipped packs. Files that exist are kept as they are."""
    has_plugins = False
    for path, written in init_project(policies, skills, plugins, [pack.lower() for pack in packs]):
        has_plugins |= path.suffix == ".py"
        click.echo(printable(f"wrote {path}" if written else f"kept  {path}, which was already there"))
    click.echo("\nNext: edit them, then run `terret check`, `terret test` and `terret serve --upstream URL`.")
    if has_plugins:
        click.echo(printable(f"These policies call Python code. Read it, then give each command --plugins {plugins}."))
