"""A folder of skills, loaded."""

import os
from collections.abc import Iterator
from pathlib import Path

from terret.policy.library.discovery import Found, skill_files
from terret.policy.library.library import Library, SkillFile
from terret.policy.library.own_files import with_own_files
from terret.policy.library.profile import profile_of
from terret.policy.library.skill_file import read_skill
from terret.policy.problems import PolicyError, Problem


def load_library(folder: Path, previous: Library | None = None) -> Library:
    """Raises `PolicyError` with every file's problem. A folder that does not exist holds no skills."""
    known = previous.files if previous else {}
    files: dict[str, SkillFile] = {}
    problems: list[Problem] = []
    try:
        found = skill_files(str(folder)) if folder.exists() else []
    except OSError as error:
        raise PolicyError([_unreadable(error.filename, error)]) from None
    for each in found:
        path = each.entry.path
        try:
            files[path] = _loaded(each, known.get(path))
        except PolicyError as error:
            problems += error.problems
        except OSError as error:
            problems.append(_unreadable(path, error))
    if problems:
        raise PolicyError(problems)
    if previous is not None and files and files == known:
        return previous
    library = Library((file.profile for file in files.values() if file.profile), _warnings(files), files)
    if library.skills:
        _ = library.search  # Built now, so that no request waits for it.
    return library


def _loaded(found: Found, known: SkillFile | None) -> SkillFile:
    entry, inside, own_files = found
    stamp = (_stamp(entry), *((name, _stamp(each)) for name, each in own_files.items()))
    if known and known.stamp == stamp:
        return known
    skill, warnings = read_skill(Path(entry.path), inside)
    if skill and own_files:
        skill = with_own_files(skill, Path(entry.path).parent, list(own_files))
    return SkillFile(stamp, profile_of(skill) if skill else None, warnings)


def _stamp(entry: os.DirEntry[str]) -> tuple[int, ...]:
    status = entry.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _warnings(files: dict[str, SkillFile]) -> Iterator[Problem]:
    first_with: dict[str, str] = {}
    for path, file in files.items():
        yield from file.warnings
        if file.profile and (other := first_with.setdefault(file.profile.skill.name, path)) != path:
            yield Problem(path, 0, f"{other} has the same name, so a conversation gets one of the two.", "Rename one.")


def _unreadable(path: str, error: OSError) -> Problem:
    return Problem(path, 0, f"It cannot be read: {error.strerror}.")
