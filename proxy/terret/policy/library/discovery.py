"""Which files in the skills folder are skills, which belong to one, and which are a cloned repository's documents."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from terret.policy.library.skill_file import FOLDER_FILE

_NOT_SKILLS = frozenset(
    {"readme", "license", "licence", "notice", "changelog", "contributing", "code_of_conduct", "third_party_notices"}
)
_NOT_SKILL_NAMES = frozenset({"AGENTS.md", "CLAUDE.md", "GEMINI.md", "SECURITY.md", "RELEASE-NOTES.md"})
_IGNORED_STARTS = (".", "#", "~", "__", "node_modules")
_BACKUP_ENDS = (".bak.md", ".orig.md", ".old.md", "~.md")
_REPOSITORY_MARKS = frozenset({".git", ".github", ".claude-plugin"})  # a downloaded archive has no .git
_REPOSITORY_FOLDERS = ("docs/", "doc/", "template/")


class Found(NamedTuple):
    entry: os.DirEntry[str]
    inside: str
    """Its path in the skills folder."""
    own_files: dict[str, os.DirEntry[str]]
    """For a SKILL.md, the other files in and below its folder, by their paths there."""


def skill_files(folder: str) -> list[Found]:
    return _in_folder(folder, "", set(), None, "")


def _in_folder(folder: str, inside: str, visited: set[tuple[int, int]], above: Found | None, clone: str) -> list[Found]:
    """`above` is the skill whose folder this lies in, and `clone` the repository.

    The operator's links lead anywhere. Those in a clone or a skill are someone else's, and must stay inside it.
    """
    status = os.stat(folder)  # noqa: PTH116  (pathlib would double the time of a reload)
    if (status.st_dev, status.st_ino) in visited:
        return []
    visited.add((status.st_dev, status.st_ino))
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    names = {entry.name for entry in entries}
    # The skills folder itself may be the user's own repository, all of whose files are meant.
    cloned = not names.isdisjoint(_REPOSITORY_MARKS) and (inside or "skills" in names)
    if clone := clone or (folder if cloned else ""):
        entries = [entry for entry in entries if not _leaves(entry, clone)]
    own = next((Found(e, inside + e.name, {}) for e in entries if e.name.lower() == FOLDER_FILE and e.is_file()), None)
    skill, found = own or above, []
    for entry in (entry for entry in entries if not entry.name.startswith(_IGNORED_STARTS)):
        if entry.is_dir():
            if not (skill and _leaves(entry, skill.entry.path[: -len(FOLDER_FILE)])):
                found += _in_folder(entry.path, f"{inside}{entry.name}/", visited, skill, clone)
        elif own and entry is own.entry:
            found.append(own)
        elif skill and entry.is_file():
            skill.own_files[(inside + entry.name)[len(skill.inside) - len(FOLDER_FILE) :]] = entry
        elif _is_plain_skill(entry.name) and entry.is_file():
            found.append(Found(entry, inside + entry.name, {}))
    return list(_without_documents(found, inside)) if cloned else found


def _leaves(entry: os.DirEntry[str], folder: str) -> bool:
    # Unlike `Path.resolve`, this does not raise on a loop of links.
    return entry.is_symlink() and not Path(os.path.realpath(entry)).is_relative_to(os.path.realpath(folder))


def _without_documents(found: list[Found], repository: str) -> Iterator[Found]:
    """In a repository of Agent Skills, other Markdown is a skill only if it lies in a folder named `skills`."""
    has_folders = any(each.entry.name.lower() == FOLDER_FILE for each in found)
    for each in found:
        path, name = each.inside.removeprefix(repository).lower(), each.entry.name
        if name.lower() == FOLDER_FILE:
            is_skill = path != f"template/{FOLDER_FILE}"
        elif has_folders:
            is_skill = "skills" in path.split("/")[:-1] and not path.startswith(_REPOSITORY_FOLDERS)
        else:
            is_skill = not path.startswith(_REPOSITORY_FOLDERS) and not name.partition(".")[0].isupper()
        if is_skill:
            yield each


def _is_plain_skill(name: str) -> bool:
    lower = name.lower()
    about_the_folder = lower.partition(".")[0] in _NOT_SKILLS or name in _NOT_SKILL_NAMES
    return lower.endswith((".md", ".markdown", ".md.txt")) and not lower.endswith(_BACKUP_ENDS) and not about_the_folder
