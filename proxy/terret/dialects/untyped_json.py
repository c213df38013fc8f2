"""Reading JSON whose shape nobody has checked. What is not of the expected type reads as empty."""

from typing import Any

from terret.core.jsontext import JsonObject, dumps_text, loads
from terret.core.request import Document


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


def json_text(value: Any) -> str:
    """A call's arguments as text, whether the server gave them so or parsed."""
    return value if isinstance(value, str) else "" if value is None else dumps_text(value)


def without(source: JsonObject, *keys: str) -> JsonObject:
    return {key: value for key, value in source.items() if key not in keys}
