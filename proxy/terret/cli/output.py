"""Progress bars, and other output that several commands share."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from terret.core.printable import printable

_STEPS = 1000


@contextmanager
def progress(label: str, total: float = 1) -> Iterator[Callable[[float], None]]:
    """Gives a function that advances the bar by a part of `total`. Only a terminal shows the bar."""
    with click.progressbar(length=_STEPS, label=label, file=sys.stderr, hidden=not sys.stderr.isatty()) as bar:
        done = 0.0

        def advance(part: float) -> None:
            nonlocal done
            done += part
            bar.update(int(done / (total or 1) * _STEPS) - bar.pos)

        yield advance


def echo_moved(folder: Path | None) -> None:
    if folder:
        click.echo(printable(f"The earlier run in --out may hold your own changes, so it was moved to {folder}."))


def counted(number: int, one: str, many: str = "") -> str:
    return f"{number} {one if number == 1 else many or f'{one}s'}"


def echo_indented(text: str, depth: int) -> None:
    for line in text.split("\n"):
        click.echo((" " * depth + printable(line)).rstrip())
