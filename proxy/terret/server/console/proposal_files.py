"""Putting one proposal's files among the policies and skills, and taking them out again."""

import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from terret.core.errors import UserError
from terret.offline.evolve.apply import ACCEPTED
from terret.offline.evolve.out_folder import plain_errors
from terret.offline.evolve.policy_text import commented_policy
from terret.offline.evolve.proposals import Edit, Proposal
from terret.server.proxy import Proxy

_SAFE_NAME = re.compile(r"\w[\w.-]*")

Loaded = Mapping[str, Sequence[Path]]
"""The files in force, by their names without folder or ending."""


def files_of(proxy: Proxy, proposal: Proposal) -> dict[Path, str]:
    """What accepting it would write."""
    edit = proposal.edit
    texts = (commented_policy(proposal) if edit.policy else "", edit.skill)
    return {path: text for path, text in zip(_paths(proxy, edit), texts, strict=True) if text}


def loaded_files(proxy: Proxy) -> Loaded:
    snapshot, loaded = proxy.loaded.snapshot, dict[str, list[Path]]()
    skills = (proxy.settings.skills / skill.file for skill in snapshot.library.skills)
    for file in (*(Path(policy.file) for policy in snapshot.policies), *skills):
        loaded.setdefault(file.stem, []).append(file)
    return loaded


def placed_files(proxy: Proxy, edit: Edit, loaded: Loaded) -> list[Path]:
    """Its files on disk, whether the console put them there or `evolve --apply` did."""
    return [path for path in dict.fromkeys([*_paths(proxy, edit), *loaded.get(edit.name, ())]) if path.is_file()]


def add_files(files: Mapping[Path, str]) -> None:
    """All or none. Each arrives by a rename, so the server never loads half of one."""
    added: list[Path] = []
    with plain_errors():
        try:
            for path, text in files.items():
                path.parent.mkdir(parents=True, exist_ok=True)
                with TemporaryDirectory(dir=path.parent, prefix=".") as hidden:
                    (scratch := Path(hidden, path.name)).write_bytes(text.encode(errors="replace"))
                    added.append(scratch.replace(path))
        except OSError:
            for path in added:
                path.unlink()
            raise


def remove_files(paths: Sequence[Path], written: Sequence[str]) -> list[Path]:
    """One that is no longer as it was `written` holds someone's work, so it moves to a hidden folder. Gives those."""
    unchanged, kept = [text.encode(errors="replace") for text in written], []
    with plain_errors():
        for path in paths:
            if path.read_bytes() in unchanged:
                path.unlink()
            else:
                kept.append(Path(shutil.move(path, Path(mkdtemp(dir=path.parent, prefix=".undone-"), path.name))))
    return kept


def _paths(proxy: Proxy, edit: Edit) -> tuple[Path, Path]:
    if not _SAFE_NAME.fullmatch(edit.name):
        raise UserError(f"The run is damaged: {edit.name[:80]!r} is not a name for a file.")
    settings = proxy.settings
    return settings.policies / ACCEPTED / f"{edit.name}.yaml", settings.skills / ACCEPTED / f"{edit.name}.md"
