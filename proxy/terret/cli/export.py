"""`terret export`."""

import os
import sys
from collections.abc import Iterable
from itertools import count as numbers
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

import click

from terret.cli.options import option, store_option
from terret.core.errors import UserError
from terret.core.printable import printable
from terret.core.record import DEFAULT_OWNER
from terret.offline.exporting import exported, is_export
from terret.offline.opening import open_store
from terret.store.episodes import StoredEpisode
from terret.store.store import Store


@click.command("export")
@click.argument("names", nargs=-1, metavar="[EPISODE]...")
@store_option
@option(
    "--out",
    envvar="TERRET_EXPORT_OUT",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file to write.  [default: standard output]",
)
@option("--owner", help="Only this client's episodes.")
@option("--rewarded", is_flag=True, help="Only episodes that have a reward.")
def command(names: tuple[str, ...], store: str | None, out: Path | None, owner: str | None, rewarded: bool) -> None:
    """Write stored episodes as JSON Lines, which `terret import` reads back whole.

    With no EPISODE, all are written. An episode's subagents follow it. If --out names an earlier export that has
    anything which the new one lacks, that is kept as FILE.~1~. Any other file is refused.
    """
    with open_store(store) as opened:
        path = opened.address.path
        if out and path and str(out.resolve()) in [f"{path.resolve()}{end}" for end in ("", "-wal", "-shm")]:
            raise UserError("--out names the store itself. Give another file.")
        named = [_named(opened, name, owner or DEFAULT_OWNER) for name in names]
        episodes = named or opened.episodes(rewarded=rewarded, owner=owner)
        count = _save(episodes, out) if out and str(out) != "-" else _write(episodes, sys.stdout.buffer)
    click.echo(f"Episodes exported: {count:,}", err=True)


def _named(store: Store, name: str, owner: str) -> StoredEpisode:
    if (episode := store.episode(name, owner)) is None:
        raise UserError(f"The store has no episode {name!r} whose owner is {owner!r}.")
    return episode


def _write(episodes: Iterable[StoredEpisode], file: IO[bytes]) -> int:
    count = 0
    for member in (member for episode in episodes for member in episode.family() if member.turns):
        file.write(exported(member))
        count += 1
    return count


def _save(episodes: Iterable[StoredEpisode], out: Path) -> int:
    """The file is its owner's alone, and takes its name only once it is whole."""
    try:
        if out.exists() and not out.is_file():
            with out.open("wb") as device:
                return _write(episodes, device)
        out = out.resolve()
        _check_replaceable(out)
        with NamedTemporaryFile(dir=out.parent, prefix=f".{out.name}.", delete=False) as file:
            try:
                count = _write(episodes, file)
                file.flush()
                os.fsync(file.fileno())
                file.close()
                if out.exists() and not _begins_with(Path(file.name), out):
                    click.echo(f"The earlier export is kept as {printable(str(_set_aside(out)))}", err=True)
                Path(file.name).replace(out)
            finally:
                Path(file.name).unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"{printable(str(out))} cannot be written: {error.strerror}.") from None
    return count


def _check_replaceable(out: Path) -> None:
    if out.exists():
        with out.open("rb") as file:
            if (opening := file.read(64)) and not is_export(opening):
                raise UserError(f"{printable(str(out))} is there, and is no export. Delete it, or give another --out.")


def _begins_with(new: Path, old: Path) -> bool:
    with new.open("rb") as later, old.open("rb") as earlier:
        return all(later.read(len(block)) == block for block in iter(lambda: earlier.read(1 << 20), b""))


def _set_aside(old: Path) -> Path:
    """Under the first free name of those that `cp --backup=numbered` would use."""
    names = (old.with_name(f"{old.name}.~{number}~") for number in numbers(1))
    aside = next(name for name in names if not os.path.lexists(name))
    aside.touch(exist_ok=False)  # another export may have found the same name
    return old.replace(aside)
