"""One Markdown file, read as a skill."""

from difflib import get_close_matches
from pathlib import Path

from terret.policy.library.frontmatter import Keys, split
from terret.policy.library.skill import Skill
from terret.policy.library.words import words_of
from terret.policy.problems import PolicyError, Problem
from terret.policy.sections.skills import DEFAULT_SIZE

MAX_BYTES = 1_000_000
FOLDER_FILE = "skill.md"

_PHRASE_KEYS = ("requires", "vetoes", "errors")
_OWN_KEYS = (*_PHRASE_KEYS, "tools", "examples")
_OPENING_LENGTH = 400


def read_skill(path: Path, inside: str) -> tuple[Skill | None, tuple[Problem, ...]]:
    """The skill, unless it asks not to be given unbidden, and warnings. `inside` is its path in the skills folder."""
    file = str(path)
    if path.suffix.lower() == ".txt":
        return None, (Problem(file, 0, "This file is not loaded.", "Remove the `.txt` from its name."),)
    keys, body = split(file, _text(path))
    if not (body := body.strip()):
        raise PolicyError([Problem(file, 0, "The skill has no instructions.", "Finish the file, or remove it.")])
    if keys.text("disable-model-invocation").lower() == "true":
        return None, (Problem(file, 0, "It is never given, because it sets `disable-model-invocation`."),)
    own = keys.section("terret", _OWN_KEYS)
    examples = own.section("examples", ("finds", "skips"))
    requires, vetoes, errors = (_phrases(file, own, key) for key in _PHRASE_KEYS)
    description = " ".join(filter(None, map(keys.text, ("description", "when_to_use"))))
    skill = Skill(
        name=keys.text("name") or (path.absolute().parent.name if path.name.lower() == FOLDER_FILE else path.stem),
        description=description or " ".join(body[:_OPENING_LENGTH].split()),
        body=body,
        file=inside,
        requires=requires,
        vetoes=vetoes,
        tools=own.texts("tools"),
        errors=errors,
        finds=examples.texts("finds"),
        skips=examples.texts("skips"),
    )
    return skill, _warnings(file, keys, body)


def _text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise PolicyError([Problem(str(path), 0, f"The file is over {MAX_BYTES:,} bytes.", "Split the skill.")])
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise PolicyError([Problem(str(path), line, "The file is not UTF-8.", "Save it as UTF-8.")]) from None
    if "\0" in text:
        raise PolicyError([Problem(str(path), 1, "The file is not UTF-8 text.", "Save it as UTF-8.")])
    return text


def _phrases(file: str, own: Keys, key: str) -> tuple[str, ...]:
    phrases = own.texts(key)
    for phrase in phrases:
        if not words_of(phrase):
            raise PolicyError([Problem(file, own.line(key), f"`{phrase}` holds no word to match.", "Add one.")])
    return phrases


def _warnings(file: str, keys: Keys, body: str) -> tuple[Problem, ...]:
    warnings = [
        Problem(file, keys.line(key), f"`{key}` has no effect here.", "Terret's own keys go under `terret:`.")
        for key in keys.names()
        if key in _PHRASE_KEYS
        or (key != "terret" and key.startswith("t") and get_close_matches(key, ["terret"], 1, 0.8))
    ]
    if len(body) > DEFAULT_SIZE:
        message = f"The skill has {len(body):,} characters, and by default none over {DEFAULT_SIZE:,} is given."
        warnings.append(Problem(file, 0, message, "Shorten it, or raise `skills.size` in a policy."))
    return tuple(warnings)
