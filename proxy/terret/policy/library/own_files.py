"""The files that a skill points to in its own folder. Nothing outside that folder is read, by a path or a link."""

import re
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from terret.policy.library.skill import Skill

MOST_FILE_BYTES, MOST_ENCLOSED = 4_000, 8_000
"""Of one file that is given with its skill, and of them all."""

# Elsewhere a small file may be a script's settings or keys, which must not reach a prompt.
_READING_FOLDERS = ("references/", "reference/", "examples/", "templates/")


def with_own_files(skill: Skill, folder: Path, names: Sequence[str]) -> Skill:
    """`names` are the paths of the folder's other files. One that the skill mentions is enclosed, if it is small."""
    body, home = skill.body.lower(), folder.resolve()
    mentioned = [name for name in names if _mentions(body, name)]
    enclosed, room = {}, MOST_ENCLOSED
    for name in sorted(mentioned, key=lambda name: body.index(name.lower())):
        if (text := _small_text(home, name)) and len(text) <= room:
            enclosed[name], room = text, room - len(text)
    folders = {name.partition("/")[0] + "/" for name in names if "/" in name}
    points = mentioned or any(_mentions(body, name) for name in folders)
    return replace(skill, folder=str(folder.absolute()), files=enclosed) if points else skill


def _mentions(body: str, name: str) -> bool:
    if (name := name.lower()) not in body:
        return False
    end = "" if name.endswith("/") else r"(?!\.?[\w-])"
    return re.search(rf"(?<![\w.-])(?<!\.\./){re.escape(name)}{end}", body) is not None


def _small_text(home: Path, name: str) -> str:
    path = (home / name).resolve()
    if not path.is_relative_to(home) or path.name.startswith(".") or not _is_for_reading(name.lower(), path):
        return ""
    try:
        text = path.read_text(encoding="utf-8-sig") if path.stat().st_size <= MOST_FILE_BYTES else ""
    except (OSError, UnicodeDecodeError):
        return ""  # the model is still told where it is
    return "" if "\0" in text else text.strip()


def _is_for_reading(name: str, target: Path) -> bool:
    same_kind = name.endswith(target.suffix.lower())
    return same_kind and (name.endswith((".md", ".markdown")) or name.startswith(_READING_FOLDERS))
