"""`evolve --apply` and `--undo`: add a run's files to the user's own, and take them out again."""

import shutil
from collections.abc import Container
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Literal

import msgspec

from terret.core.errors import UserError
from terret.core.jsontext import dumps
from terret.offline.evolve.out_folder import RECEIPT, Folders, batch_name, diff, plain_errors, read_run
from terret.policy.loading import load

ACCEPTED = "accepted"
"""The subfolder of the policies and of the skills for edits that were accepted one at a time, in the console."""


class _Receipt(msgspec.Struct):
    version: Literal[1]
    folders: list[str]


def pending(out: Path, left_out: Container[str] = ()) -> str:
    """The diff that `apply` would make. Raises `UserError` if there is none, or the files no longer load."""
    batch = read_run(out).batch
    if (out / RECEIPT).exists():
        raise UserError(f"The run in {out} is already applied. Take it back with --undo.")
    load(*Folders.inside(out))
    if not (changes := diff(out, batch, left_out=left_out)):
        raise UserError(f"The run in {out} has no edits to apply.")
    return changes


def apply(out: Path, live: Folders, left_out: Container[str] = ()) -> list[Path]:
    """Each folder arrives by one rename, so a server that is watching never loads half of it.

    `left_out` holds the names of edits.
    """

    def ignored(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if Path(name).stem in left_out]

    batch, name = read_run(out).batch, batch_name(live)
    pairs = zip(Folders.inside(out), live, strict=True)
    moves = {theirs.absolute() / name: ours / batch for ours, theirs in pairs if (ours / batch).is_dir()}
    with plain_errors():
        (out / RECEIPT).write_bytes(dumps(_Receipt(1, list(map(str, moves)))))
        try:
            for target, source in moves.items():
                target.parent.mkdir(parents=True, exist_ok=True)
                with TemporaryDirectory(dir=target.parent, prefix=".") as hidden:
                    shutil.copytree(source, Path(hidden, name), ignore=ignored).rename(target)
        except BaseException:
            undo(out)
            raise
    return list(moves)


def undo(out: Path) -> Path:
    """The folders are moved, not deleted, since they may have been edited. Returns where they went."""
    try:
        receipt = msgspec.json.decode((out / RECEIPT).read_text(encoding="utf-8-sig"), type=_Receipt)
    except (OSError, ValueError):
        raise UserError(f"No run has been applied from {out}, so there is nothing to undo.") from None
    with plain_errors():
        kept = Path(mkdtemp(dir=out, prefix="undone-"))
        for at, folder in enumerate(folder for folder in map(Path, receipt.folders) if folder.is_dir()):
            hidden = folder.rename(folder.with_name(f".{folder.name}"))
            shutil.move(hidden, kept / f"{at + 1}-{folder.parent.name}")
        (out / RECEIPT).unlink()
    return kept
