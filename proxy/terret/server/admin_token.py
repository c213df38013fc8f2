"""The token that opens the console and the API."""

import os
import secrets
from contextlib import suppress
from pathlib import Path

from terret.core.errors import UserError

VARIABLE = "TERRET_ADMIN_TOKEN"


def admin_token(file: Path) -> str:
    """From the environment, or else from a file that only its owner can read, made on first use."""
    if token := os.environ.get(VARIABLE, "").strip():
        return token
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (
            suppress(FileExistsError),
            os.fdopen(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as made,
        ):
            made.write(secrets.token_urlsafe(24) + "\n")
        return file.read_text(encoding="utf-8-sig").strip()
    except OSError as error:
        raise UserError(f"Cannot keep the admin token in {file} ({error.strerror}). Set {VARIABLE}.") from None
