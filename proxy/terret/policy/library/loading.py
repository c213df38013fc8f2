"""A folder of skills, loaded."""

import os
from collections.abc import Iterator
from pathlib import Path

from terret.policy.library.library import Library, SkillFile
from terret.policy.library.profile import profile_of
from terret.policy.library.skill_file import FOLDER_FILE, read_skill
from terret.policy.problems import PolicyError, Problem

_NOT_SKILLS = frozenset(
    {"readme", "license", "licence", "notice", "changelog", "contributing", "code_of_conduct", "third_party_notices"}
)
_NOT_SKILL_NAMES = frozenset({"AGENTS.md", "CLAUDE.md", "SECURITY.md"})
_IGNORED_STARTS = (".", "#", "~", "__", "node_modules")
_BACKUP_ENDS = (".bak.md", ".orig.md", ".old.md", "~.md")


def load_library(folder: Path, previous: Library | None = None) -> Library:
    """Raises `PolicyError` with every file's problem. A folder that does not exist holds no skills."""
    known = previous.files if previous else {}
    files: dict[str, SkillFile] = {}
    problems: list[Problem] = []
    try:
        found = list(_skill_files(str(folder), "", set(), plain=True)) if folder.exists() else []
    except OSError as error:
        raise PolicyError([_unreadable(error.filename, error)]) from None
    for entry, inside in found:
        try:
            files[entry.path] = _loaded(entry, inside, known.get(entry.path))
        except PolicyError as error:
            problems += error.problems
        except OSError as error:
            problems.append(_unreadable(entry.path, error))
    if problems:
        raise PolicyError(problems)
    if previous is not None and files and files == known:
        return previous
    library = Library((file.profile for file in files.values() if file.profile), _warnings(files), files)
    if library.skills:
        _ = library.search  # Built now, so that no request waits for it.
    return library


def _skill_files(
    folder: str, inside: str, visited: set[tuple[int, int]], *, plain: bool
) -> Iterator[tuple[os.DirEntry[str], str]]:
    status = os.stat(folder)  # noqa: PTH116  (pathlib would double the time of a reload)
    if (status.st_dev, status.st_ino) in visited:
        return
    visited.add((status.st_dev, status.st_ino))
    with os.scandir(folder) as listing:
        entries = sorted((e for e in listing if not e.name.startswith(_IGNORED_STARTS)), key=lambda e: e.name)
    # Other Markdown beside or below a SKILL.md is that skill's reference material.
    plain = plain and not any(entry.name.lower() == FOLDER_FILE for entry in entries)
    for entry in entries:
        if entry.is_dir():
            yield from _skill_files(entry.path, f"{inside}{entry.name}/", visited, plain=plain)
        elif entry.is_file() and (entry.name.lower() == FOLDER_FILE or (plain and _is_plain_skill(entry.name))):
            yield entry, inside + entry.name


def _is_plain_skill(name: str) -> bool:
    lower = name.lower()
    about_the_folder = lower.partition(".")[0] in _NOT_SKILLS or name in _NOT_SKILL_NAMES
    return lower.endswith((".md", ".markdown", ".md.txt")) and not lower.endswith(_BACKUP_ENDS) and not about_the_folder


def _loaded(entry: os.DirEntry[str], inside: str, known: SkillFile | None) -> SkillFile:
    status = entry.stat()
    stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    if known and known.stamp == stamp:
        return known
    skill, warnings = read_skill(Path(entry.path), inside)
    return SkillFile(stamp, profile_of(skill) if skill else None, warnings)


def _warnings(files: dict[str, SkillFile]) -> Iterator[Problem]:
    first_with: dict[str, str] = {}
    for path, file in files.items():
        yield from file.warnings
        if file.profile and (other := first_with.setdefault(file.profile.skill.name, path)) != path:
            yield Problem(path, 0, f"{other} has the same name, so a conversation gets one of the two.", "Rename one.")


def _unreadable(path: str, error: OSError) -> Problem:
    return Problem(path, 0, f"It cannot be read: {error.strerror}.")
