"""The policy that a diagnosis calls for, and its file."""

import json
import re
from hashlib import sha256
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from terret.core.errors import UserError
from terret.core.jsontext import utf8
from terret.offline.doctor.probes import Diagnosis, needs_emulation

_SEAL = "# Written by `terret doctor`, which leaves this file alone once it has been edited. Checksum: {}\n"


class Remedy(NamedTuple):
    section: str
    setting: str
    purpose: str


_EMULATION = [
    Remedy("realization", "emulate_tools: true", "Write the tools, and earlier calls and results, into the prompt."),
    Remedy("realization", "tool_list: bare-lines", "List the tools in the shortest form."),
    Remedy("realization", "retry_announcements: true", "Ask again when a reply announces an action and makes no call."),
    Remedy("regulation", "name_hints: true", "After a failed call, point out a name whose spaces were lost."),
]


def remedies(diagnosis: Diagnosis) -> list[Remedy]:
    emulates = needs_emulation(diagnosis.tools, diagnosis.calls, diagnosis.history)
    constrains = diagnosis.schema == "enforced"
    held = "every reply" if emulates else "the retry of an invalid call"
    constraint = Remedy("realization", "constrain: true", f"Have the server hold {held} to the tools' schemas.")
    return [constraint] * constrains + _EMULATION * emulates


def policy_text(model: str, diagnosis: Diagnosis) -> str:
    lines = ["version: 1", "match:", f"  model: [{json.dumps(model, ensure_ascii=False)}]"]
    for section, due in groupby(remedies(diagnosis), lambda remedy: remedy.section):
        lines += [f"{section}:", *(f"  # {remedy.purpose}\n  {remedy.setting}" for remedy in due)]
    return _sealed("\n".join(lines) + "\n")


def policy_path(folder: Path, model: str) -> Path:
    """Names that differ only in what a file's name cannot hold get files of their own."""
    plain = re.sub(r"[^a-z0-9]+", "-", model.lower()).strip("-")[:80]
    return folder / (f"model-{plain}.yaml" if plain == model else f"model-{plain}-{_checksum(model)[:6]}.yaml")


def is_edited(path: Path) -> bool:
    """Whether the file is there, and is not as `doctor` left it."""
    if not path.exists():
        return False
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    return text != _sealed(text.partition("\n")[2])


def write_policy(path: Path, text: str) -> None:
    """In one step, since a running server may be watching the folder."""
    draft = path.with_name(f".{path.name}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)
    except OSError as error:
        raise UserError(f"{path} cannot be written ({error.strerror}). Name another folder with --out.") from None


def _sealed(body: str) -> str:
    return _SEAL.format(_checksum(body)) + body


def _checksum(text: str) -> str:
    return sha256(utf8(text)).hexdigest()[:12]
