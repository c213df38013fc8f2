"""Reads almost-JSON and Python literals, as far as they have one reading. It never completes what ends early.

JSON repair libraries aim always to give a value, so they close what was cut off and choose between readings. Either
could release a call that the model did not mean.

Time is linear in the text that is read, wherever it starts, and depth is bounded.
"""

import json
import re
from decimal import Decimal
from typing import Any

from terret.core.jsontext import MAX_DEPTH, JsonObject, check_depth, dumps, loads
from terret.layers.realization.escapes import unescaped


class UnreadableError(ValueError):
    """The text is malformed at the offset `at`."""

    def __init__(self, at: int) -> None:
        super().__init__(at)
        self.at = at


class CutOffError(UnreadableError):
    """The text ends inside the value."""


class AmbiguousError(UnreadableError):
    """The value is whole, and ends at `at`, but has two readings: `key` is repeated, or else an escape is unclear."""

    def __init__(self, at: int, key: str | None) -> None:
        super().__init__(at)
        self.key = key


_GAP = re.compile(r"(?:[\s\ufeff]++|//[^\n]*+|/\*(?:[^*]++|\*(?!/))*+(?:\*/)?)*+")
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?(?:[eE][+-]?[0-9]++)?(?![\w.])")
_WORD = re.compile(r"[\w$][\w$-]*+")
_LAST_TOKEN = re.compile(r"[\w.+/-]{0,400}+\s*+\Z")
_CONSTANTS = {"true": True, "false": False, "null": None, "True": True, "False": False, "None": None}
_OPENING = re.compile(r"""r?(\"\"\"(?!\s*+[,}\]])|'''|"|')|(“|<\|"\|>)""")
_BODIES = {
    '"': re.compile(r'((?:[^"\\]++|\\.)*+)"', re.DOTALL),
    "'": re.compile(r"((?:[^'\\]++|\\.)*+)'", re.DOTALL),
    '"""': re.compile(r'((?:[^"\\]++|\\.|"(?!""))*+)"""', re.DOTALL),
    "'''": re.compile(r"((?:[^'\\]++|\\.|'(?!''))*+)'''", re.DOTALL),
    "“": re.compile(r"((?:[^”\\]++|\\.)*+)”", re.DOTALL),
    '<|"|>': re.compile(r'((?:[^<]++|<(?!\|"\|>))*+)<\|"\|>'),
}


def read_value(text: str, start: int = 0, *, python: bool = False) -> tuple[Any, int]:
    """The value that begins at `start`, after any white space, and the offset just past it.

    With `python`, double-quoted strings have Python's escapes too.
    """
    reader = _Reader(text, start, python)
    value = reader.value(0)
    if reader.doubts:
        raise AmbiguousError(reader.at, reader.doubts[0])
    return value, reader.at


def read_whole(text: str) -> Any:
    """The one value that the text holds."""
    value, end = read_value(text)
    if text[end:].strip():
        raise UnreadableError(end)
    return value


def read_strict(text: str) -> Any:
    """The value of text that every JSON parser reads alike: no NaN, no key with two values, no deep nesting."""
    try:
        value = _STRICT.decode(text)
        if len(text) > 2 * MAX_DEPTH:
            check_depth(value)
    except (ValueError, RecursionError, ArithmeticError):
        raise UnreadableError(0) from None
    return value


def same(one: Any, other: Any) -> bool:
    """Equality that keeps true apart from 1."""
    return bool(one == other) and dumps(one, sort=True) == dumps(other, sort=True)


def _object(pairs: list[tuple[str, Any]]) -> JsonObject:
    members = dict(pairs)
    if len(members) < len(pairs) and not all(same(members[key], value) for key, value in pairs):
        raise ValueError
    return members


def _number(text: str) -> Any:
    number = loads(text, exact=True)
    if isinstance(number, Decimal) and not number.is_finite():
        raise ValueError
    return number


_STRICT = json.JSONDecoder(object_pairs_hook=_object, parse_float=_number, parse_constant=_number)


class _Reader:
    def __init__(self, text: str, at: int, python: bool) -> None:
        self.text, self.at, self.python = text, at, python
        self.doubts: list[str | None] = []
        """Raised only once the value is known to be whole, since being cut off is the graver fault."""

    def value(self, depth: int) -> Any:
        first = self._next()
        if first not in "{[(":
            return self._scalar(depth)
        if depth >= MAX_DEPTH:
            raise UnreadableError(self.at)
        self.at += 1
        return self._members(depth + 1) if first == "{" else self._items("]" if first == "[" else ")", depth + 1)

    def _members(self, depth: int) -> JsonObject:
        members: JsonObject = {}
        while not self._take("}"):
            key = self._key()
            if not self._take(":"):
                raise self._stuck()
            value = self.value(depth)
            if key in members and not same(members[key], value):
                self.doubts.append(key)
            members[key] = value
            self._part("}")
        return members

    def _items(self, closer: str, depth: int) -> Any:
        items, comma = [], False
        while not self._take(closer):
            items.append(self.value(depth))
            comma = self._part(closer)
        return items[0] if closer == ")" and len(items) == 1 and not comma else items

    def _part(self, closer: str) -> bool:
        """Pass the comma after an entry, and say if there was one. Between members, a line break does as well."""
        end = self.at
        if self._take(","):
            return True
        if self._next() == closer or (closer == "}" and self.text.find("\n", end, self.at) >= 0):
            return False
        raise self._stuck()

    def _key(self) -> str:
        if opening := _OPENING.match(self.text, self.at):
            return self._string(opening)
        if word := _WORD.match(self.text, self.at):
            self.at = word.end()
            return word[0]
        raise self._stuck()

    def _scalar(self, depth: int) -> Any:
        if opening := _OPENING.match(self.text, self.at):
            return self._string(opening)
        if number := _NUMBER.match(self.text, self.at):
            try:
                value = _number(number[0])
            except (ValueError, ArithmeticError):
                raise UnreadableError(self.at) from None
            self.at = number.end()
            return value
        if (word := _WORD.match(self.text, self.at)) and word[0] in _CONSTANTS:
            self.at = word.end()
            return _CONSTANTS[word[0]]
        raise self._stuck() if depth else UnreadableError(self.at)

    def _string(self, opening: re.Match[str]) -> str:
        quote = opening[1] or opening[2]
        body = _BODIES[quote].match(self.text, opening.end())
        if not body:
            raise CutOffError(len(self.text))
        self.at = body.end()
        if opening[0][0] in "r<":
            return body[1]
        string = unescaped(body[1], python=self.python or quote not in ('"', "“"))
        if string is None:
            self.doubts.append(None)
        return string or ""

    def _next(self) -> str:
        """The next character that counts."""
        if gap := _GAP.match(self.text, self.at):
            self.at = gap.end()
        if self.at >= len(self.text):
            raise CutOffError(len(self.text))
        return self.text[self.at]

    def _take(self, character: str) -> bool:
        taken = self._next() == character
        self.at += taken
        return taken

    def _stuck(self) -> UnreadableError:
        """Half a word or number at the very end means that the text was cut off, and not that it is malformed."""
        return CutOffError(len(self.text)) if _LAST_TOKEN.match(self.text, self.at) else UnreadableError(self.at)
