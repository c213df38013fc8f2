"""Making clients' text safe for a database column, and short enough for an index."""

from hashlib import sha256

LONGEST = 200


def storable(text: str) -> str:
    """Neither database takes a lone surrogate, and PostgreSQL takes no NUL."""
    return (text if text.isascii() else text.encode(errors="backslashreplace").decode()).replace("\0", "\\0")


def label(text: str) -> str:
    """A name short enough to index. Long names that differ stay different, and a label is its own label."""
    if len(text) <= LONGEST and text.isascii() and "\0" not in text:
        return text
    text = storable(text)
    return text if len(text) <= LONGEST else f"{text[: LONGEST - 17]}…{sha256(text.encode()).hexdigest()[:16]}"
