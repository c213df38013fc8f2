"""Reading JSON whose shape nobody has checked. What is not of the expected type reads as empty."""

from hashlib import sha256
from typing import Any

from terret.core.jsontext import JsonObject, dumps, loads
from terret.core.request import Document

TEXT_TYPES = ("text", "input_text", "output_text")


def string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def count(value: Any) -> int:
    return value if isinstance(value, int) and value > 0 else 0


def mapping(value: Any) -> JsonObject:
    return value if isinstance(value, dict) else {}


def mappings(value: Any) -> list[JsonObject]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def member(document: Document, name: str) -> Any:
    """A top-level member of the request, or None."""
    raw = document.fields.get(name)
    return None if raw is None else loads(raw)


def text_of(content: Any, separator: str = "\n") -> str:
    """The words in a `content`, which is a string or a list of parts."""
    if isinstance(content, str):
        return content
    return separator.join(string(part.get("text")) for part in mappings(content) if part.get("type") in TEXT_TYPES)


def other_parts(content: Any) -> list[JsonObject]:
    return [part for part in mappings(content) if part.get("type") not in TEXT_TYPES]


def media_of(content: Any) -> str:
    """A digest of a `content`'s images and files. Cache breakpoints are left out, since clients move them."""
    parts = [{key: value for key, value in part.items() if key != "cache_control"} for part in other_parts(content)]
    return sha256(dumps(parts)).hexdigest()[:16] if parts else ""
