"""Shortening a tool's result, whatever form its content has."""

from typing import Any

from terret.core.edits import Note
from terret.core.jsontext import dumps_text
from terret.dialects.loose import TEXT_TYPES, mappings, text_of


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
