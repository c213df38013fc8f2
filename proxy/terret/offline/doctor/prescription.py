"""The policy that a diagnosis calls for, and its file."""

import json
import re
from hashlib import sha256
from pathlib import Path

from terret.core.errors import UserError
from terret.core.jsontext import utf8
from terret.offline.doctor.probes import Diagnosis, needs_emulation

_SEAL = "# Written by `terret doctor`, which leaves this file alone once it has been edited. Checksum: {}\n"


def remedies(diagnosis: Diagnosis) -> dict[str, str]:
    """The lines of the `realization` section, each with what it has Terret do."""
    emulates = needs_emulation(diagnosis.tools, diagnosis.calls, diagnosis.history)
    constrains = diagnosis.schema == "enforced"
    held = "every reply" if emulates else "the retry of an invalid call"
    due = (
        (emulates, "emulate_tools: true", "Write the tools, and earlier calls and results, into the prompt."),
        (constrains, "constrain: true", f"Have the server hold {held} to the tools' schemas."),
        (emulates, "retry_announcements: true", "Ask again when a reply announces an action and makes no call."),
    )
    return {line: purpose for needed, line, purpose in due if needed}


def policy_text(model: str, diagnosis: Diagnosis) -> str:
    lines = ["version: 1", "match:", f"  model: [{json.dumps(model, ensure_ascii=False)}]"]
    if settings := remedies(diagnosis):
        lines += ["realization:", *(f"  # {purpose}\n  {line}" for line, purpose in settings.items())]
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
