"""Which tasks a writer may not see."""

from hashlib import sha256

from terret.core.jsontext import utf8

FOLDS = 3


def fold_of(task: str) -> int:
    """Fold 0 is kept out of workspaces. It follows from the name alone, so no file that a writer can reach decides."""
    return int.from_bytes(sha256(utf8(task)).digest()[:8]) % FOLDS
