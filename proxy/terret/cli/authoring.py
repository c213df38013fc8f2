"""What `terret check`, `test` and `explain` share."""

from pathlib import Path

import click

from terret.core.printable import printable
from terret.offline.authoring.sources import Sources, sources_at

path_argument = click.argument("path", required=False, type=click.Path(exists=True, path_type=Path))


def sources_of(path: Path | None, policies: Path, skills: Path) -> Sources:
    return sources_at(path) if path else Sources(policies, skills)


def counted(number: int, one: str, many: str = "") -> str:
    return f"{number} {one if number == 1 else many or f'{one}s'}"


def echo_indented(text: str, depth: int) -> None:
    for line in text.split("\n"):
        click.echo((" " * depth + printable(line)).rstrip())
