"""From the text of a call's arguments to the JSON values in it."""

import re
from typing import Any

from terret.layers.realization.lenient_json import AmbiguousError, CutOffError, UnreadableError, read_value

_MOST_ENCODINGS = 3
_EMPTY = frozenset({"", "null", "None", '""', "[]", "()"})
_FENCE = re.compile(r"(?:[\s\ufeff]|<[^<>]{1,40}>)*+(?:`++[A-Za-z0-9]*+)?\s*+")
_HALF_FENCE = re.compile(r"`{1,3}[a-z]*+\s*+")
_BETWEEN = re.compile(r"[\s,]*+(?=\{)")
_LEFTOVERS = re.compile(r"(?:[\s}\]),;`]|<[^<>]{1,40}>)*+\Z")


def values_in(text: str, encodings: int = 0) -> list[Any]:
    """One value, several that were run together, or none if the text says that there are no arguments.

    What may be passed over around them can hold no argument: a fence, spare closing brackets, the model's own tokens.
    """
    text = text.strip()
    if text in _EMPTY:
        return []
    if _HALF_FENCE.fullmatch(text):
        raise CutOffError(len(text))
    opening = _FENCE.match(text)
    at = opening.end() if opening else 0
    # A template that escapes its braces teaches the model to double them.
    at += text.startswith("{{", at)
    values = []
    while True:
        value, at = _whole_value(text, at)
        values.append(value)
        if _LEFTOVERS.match(text, at):
            break
        if not (between := _BETWEEN.match(text, at)):
            raise UnreadableError(at)
        at = between.end()
    if len(values) == 1 and isinstance(value, str) and encodings < _MOST_ENCODINGS:
        return values_in(value, encodings + 1)
    return values


def _whole_value(text: str, at: int) -> tuple[Any, int]:
    """An object that goes wrong and is never closed is cut off, whatever else is the matter with it."""
    try:
        return read_value(text, at)
    except AmbiguousError:
        raise
    except UnreadableError as error:
        if text.startswith("{", at) and text.find("}", error.at) < 0:
            raise CutOffError(len(text)) from None
        raise
