"""A message's `content`, which is a string or a list of parts: reading it, adding to it and shortening it."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Any

from terret.core.edits import Note
from terret.core.jsontext import JsonObject, dumps, dumps_text
from terret.dialects.untyped_json import mappings, string, without

TEXT_TYPES = ("text", "input_text", "output_text")


def shortened(content: Any, note: Note) -> Any:
    """A `content` whose text is cut to the note's limit. Its images, files and cache breakpoint stay."""
    if not isinstance(content, list):
        return note.cut(dumps_text(content) if isinstance(content, dict) else text_of(content))
    texts = [part for part in mappings(content) if part.get("type") in TEXT_TYPES]
    if not texts:
        return content
    joined = {key: value for part in texts for key, value in part.items()} | {"text": note.cut(text_of(content))}
    later = set(map(id, texts[1:]))
    return [joined if part is texts[0] else part for part in content if id(part) not in later]


def text_of(content: Any, separator: str = "\n") -> str:
    """The words in a `content`, which is a string or a list of parts."""
    if isinstance(content, str):
        return content
    if content is None:
        return ""
    return separator.join(string(part.get("text")) for part in mappings(content) if part.get("type") in TEXT_TYPES)


def other_parts(content: Any) -> list[JsonObject]:
    return [part for part in mappings(content) if part.get("type") not in TEXT_TYPES]


def media_of(content: Any) -> str:
    """A digest of a `content`'s images and files. Cache breakpoints are left out, since clients move them."""
    if not isinstance(content, list):
        return ""
    parts = [without(part, "cache_control") for part in other_parts(content)]
    return sha256(dumps(parts)).hexdigest()[:16] if parts else ""


def with_text(content: Any, text: str, part_type: str = "text") -> Any:
    """A `content` with text at its end. A list gets a part of its own, so that cache breakpoints stay put."""
    if isinstance(content, list):
        return [*content, {"type": part_type, "text": text}]
    if content is None or content == "":
        return text
    return f"{content if isinstance(content, str) else dumps(content).decode()}\n\n{text}"


def as_text(content: Any, text: str, part_type: str = "text") -> str | Sequence[JsonObject]:
    """A `content` with other words, and the same images and files."""
    kept = other_parts(content)
    return [{"type": part_type, "text": text}, *kept] if kept else text


def parts_of(content: Any, part_type: str = "text") -> list[JsonObject]:
    return [{"type": part_type, "text": content}] if content and isinstance(content, str) else mappings(content)
