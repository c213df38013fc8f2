"""Progress bars, and other output that several commands share."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from time import monotonic

import click

from terret.core.printable import printable

_STEPS, _QUIET_SECONDS = 1000, 5


@contextmanager
def progress(label: str, total: float = 1) -> Iterator[Callable[[float], None]]:
    """Gives a function that advances the bar by a part of `total`. A log or a pipe gets a line every few seconds."""
    with click.progressbar(length=_STEPS, label=label, file=sys.stderr, hidden=not sys.stderr.isatty()) as bar:
        done, said_at = 0.0, monotonic()

        def advance(part: float) -> None:
            nonlocal done, said_at
            done += part / (total or 1)
            bar.update(int(done * _STEPS) - bar.pos)
            if bar.hidden and monotonic() - said_at >= _QUIET_SECONDS:
                said_at = monotonic()
                click.echo(f"{label}: {min(done, 1):.0%}", err=True)

        yield advance


def echo_moved(folder: Path | None) -> None:
    if folder:
        click.echo(printable(f"The earlier run in --out may hold your own changes, so it was moved to {folder}."))


def counted(number: int, one: str, many: str = "") -> str:
    return f"{number} {one if number == 1 else many or f'{one}s'}"


def echo_indented(text: str, depth: int) -> None:
    for line in text.split("\n"):
        click.echo((" " * depth + printable(line)).rstrip())
