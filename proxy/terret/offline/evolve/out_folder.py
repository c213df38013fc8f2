"""The `--out` folder of evolve and review: the user's files with the new ones beside them, a diff, and the record."""

import os
import shutil
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import unified_diff
from hashlib import sha256
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import NamedTuple

import msgspec

from terret.core.errors import UserError
from terret.core.jsontext import dumps
from terret.offline.evolve.policy_text import commented_policy
from terret.offline.evolve.proposals import Proposal, RunRecord
from terret.policy.loading import load
from terret.policy.plugins.loading import load_plugins, loaded_folder

RECORD, DIFF, ROUTING, RECEIPT = "run.json", "changes.diff", "routing.json", "applied.json"
PLUGINS = "plugins"
_CONTENTS = ("policies", "skills", PLUGINS, DIFF, ROUTING)


class Folders(NamedTuple):
    policies: Path
    skills: Path

    @classmethod
    def inside(cls, out: Path) -> "Folders":
        return cls(out / "policies", out / "skills")


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"Cannot write {error.filename or 'the files'}: {error.strerror or error}.") from None


def check_out(out: Path, base: Folders) -> None:
    """Raises `UserError` if writing there would touch files that are not an earlier run's."""
    live = [*base, *map(Path, filter(None, [loaded_folder()]))]
    for ours, theirs in ((a.resolve(), b.resolve()) for a in (*Folders.inside(out), out / PLUGINS) for b in live):
        if ours.is_relative_to(theirs) or theirs.is_relative_to(ours):
            raise UserError(f"--out {out} would write into {theirs}, which may be live. Choose another folder.")
    if (out / RECEIPT).exists():
        raise UserError(f"The run in {out} is applied, and is needed to undo it. Choose another folder.")
    if (out / RECORD).exists():
        read_run(out)  # another program's run.json does not make the folder ours
    elif any(any(folder.glob("*")) for folder in (*Folders.inside(out), out / PLUGINS)):
        raise UserError(f"{out} holds policies, skills or plug-ins that Terret did not write. Choose another folder.")
    with plain_errors():
        out.mkdir(parents=True, exist_ok=True)


def batch_name(base: Folders) -> str:
    """A run's files go in a subfolder of their own, so that one rename adds or removes them all."""
    names = (f"evolved-{number}" for number in count(1))
    return next(name for name in names if not any((folder / name).exists() for folder in base))


def lay_out(proposals: Sequence[Proposal], base: Folders, out: Path, *, evidence: bool = True) -> Folders:
    """Without the comment that gives their `evidence`, a writer's policies keep their line numbers."""
    made, batch = Folders.inside(out), batch_name(base)
    with plain_errors():
        for source, target in zip(base, made, strict=True):
            copy_folder(source, target)
        for proposal in proposals:
            edit = proposal.edit
            policy = edit.policy and (commented_policy(proposal) if evidence else edit.text)
            files = {made.policies / batch / f"{edit.name}.yaml": policy}
            files[made.skills / batch / f"{edit.name}.md"] = edit.skill
            for path, text in files.items():
                if text:
                    path.parent.mkdir(exist_ok=True)
                    path.write_text(text, encoding="utf-8", errors="replace")
    return made


def copy_folder(source: Path | None, target: Path) -> None:
    """Not copytree: the source may be mounted read-only, and the copy must not be."""
    target.mkdir(exist_ok=True)
    for file in _visible_files(source) if source else ():
        (target / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(Path(source or "", file), target / file)


def plugins_of(proposals: Sequence[Proposal]) -> dict[str, str]:
    return {name: code for p in proposals if p.verdict != "rejected" for name, code in p.edit.plugins.items()}


def write_plugins(plugins: dict[str, str], target: Path) -> None:
    """The user's own plug-ins, with a writer's beside them."""
    own = Path(folder) if (folder := loaded_folder()) else None
    with plain_errors():
        copy_folder(own, target)
        for name, code in plugins.items():
            if (target / name).exists() and (target / name).read_text(encoding="utf-8") != code:
                raise UserError(f"The draft's plug-in {name} has the name of one of yours.")
            (target / name).write_text(code, encoding="utf-8")


@contextmanager
def plugins_loaded(plugins: dict[str, str]) -> Iterator[None]:
    """Runs a writer's code, beside the user's own plug-ins. That takes the user's leave."""
    if not plugins:
        yield
        return
    own = loaded_folder()
    with TemporaryDirectory(prefix="terret-") as folder:
        write_plugins(plugins, Path(folder))
        try:
            load_plugins(Path(folder))
            yield
        finally:
            load_plugins(Path(own) if own else None)


def _visible_files(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder, followlinks=True):
        above = Path(parent).resolve()
        folders[:] = [name for name in folders if name[0] != "." and not above.is_relative_to((above / name).resolve())]
        paths = (Path(parent, name) for name in names if name[0] != ".")
        yield from (path.relative_to(folder) for path in paths if path.is_file())


def write_out(record: RunRecord, out: Path, policies: Path, skills: Path, routing: bytes = b"") -> Path | None:
    """Replaces an earlier run. If a person has changed that run, it is moved to the folder that this returns.

    Everything is first built and loaded in a scratch folder, so an interrupted run leaves the earlier one whole.
    """
    base = Folders(policies, skills)
    check_out(out, base)
    with plain_errors(), TemporaryDirectory(dir=out, prefix=".") as scratch:
        stage, batch = Path(scratch), batch_name(base)
        if plugins := plugins_of(record.proposals):
            write_plugins(plugins, stage / PLUGINS)
        with plugins_loaded(plugins):
            load(*lay_out([proposal for proposal in record.proposals if proposal.verdict != "rejected"], base, stage))
        (stage / DIFF).write_text(diff(stage, batch, plugins), encoding="utf-8")
        if routing:
            (stage / ROUTING).write_bytes(routing)
        record = msgspec.structs.replace(record, batch=batch, digests=_digests(stage, _CONTENTS))
        (stage / RECORD).write_bytes(msgspec.json.format(dumps(record)) + b"\n")
        # A routing file is review's, and a server may be using it, so evolve leaves it where it is.
        names = [name for name in _CONTENTS if name != ROUTING or record.command == "review"]
        written = read_run(out).digests if (out / RECORD).exists() else {}
        edited = _digests(out, names) != {path: written[path] for path in written if path.split("/")[0] in names}
        earlier = Path(mkdtemp(dir=out if edited else stage, prefix="edited-"))
        for name in (RECORD, *names):
            if os.path.lexists(out / name):
                (out / name).rename(earlier / name)
        for name in (RECORD, *names):
            if (stage / name).exists():
                (stage / name).rename(out / name)
    return earlier if edited else None


def _digests(out: Path, names: Sequence[str]) -> dict[str, str]:
    """For each file or link at or under these names, hidden ones included."""
    paths = (path for name in names for path in (out / name, *(out / name).rglob("*")))
    return {
        path.relative_to(out).as_posix(): "link" if path.is_symlink() else sha256(path.read_bytes()).hexdigest()[:16]
        for path in paths
        if path.is_symlink() or path.is_file()
    }


def diff(out: Path, batch: str, plugins: Iterable[str] = (), left_out: Container[str] = ()) -> str:
    """The patch of the run's files as they are now, with whatever the user has changed or deleted."""
    lines: list[str] = []
    files = [folder / batch / name for folder in Folders.inside(out) for name in sorted(_visible_files(folder / batch))]
    for file in (*(out / PLUGINS / name for name in plugins), *(file for file in files if file.stem not in left_out)):
        added = [f"{line}\n" for line in file.read_text(encoding="utf-8-sig").removesuffix("\n").split("\n")]
        lines += unified_diff([], added, "/dev/null", f"b/{file.relative_to(out).as_posix()}")
    return "".join(lines)


def read_run(out: Path) -> RunRecord:
    try:
        return msgspec.json.decode((out / RECORD).read_text(encoding="utf-8-sig"), type=RunRecord)
    except OSError:
        raise UserError(f"There is no run in {out}. Make one with `terret evolve --out {out}`.") from None
    except ValueError:
        raise UserError(
            f"{out / RECORD} is damaged, or was not written by this Terret. Choose another folder."
        ) from None
