"""What a format is, and the cursor that its reader moves."""

import re
from collections.abc import Callable, Sequence
from typing import Any, Literal

from msgspec import Struct, field

from terret.core.jsontext import JsonObject, text_or_json
from terret.core.messages import Call
from terret.core.tools import Tool, Toolset
from terret.layers.realization.formats.patterns import Growing
from terret.layers.realization.lenient_json import CutOffError, UnreadableError, read_value, same
from terret.layers.realization.tool_names import resolve

_SPACE = re.compile(r"\s*+")
_LAST_SCRAP = re.compile(r"(?:[<\[`][^>\n]{0,200}+|[\w.]{1,128}+\s{0,8}+)?\Z")


class Cursor(Struct):
    text: str
    at: int
    tools: Toolset
    finished: bool
    """The model ended the text itself, so a missing closer is a slip and not a cut."""
    said: list[str] = field(default_factory=list)
    """Prose for the user that stood inside the markup."""

    def take(self, pattern: re.Pattern[str] | Growing) -> re.Match[str] | None:
        """Pass the pattern, if it comes next after white space."""
        found = pattern.match(self.text, self.ahead())
        if found:
            self.at = found.end()
        return found

    def sees(self, pattern: re.Pattern[str] | Growing) -> bool:
        return pattern.match(self.text, self.ahead()) is not None

    def ahead(self) -> int:
        """Where the next character that is not white space lies."""
        space = _SPACE.match(self.text, self.at)
        return space.end() if space else self.at

    def at_end(self) -> bool:
        return self.ahead() == len(self.text)

    def value(self, *, python: bool = False) -> Any:
        value, self.at = read_value(self.text, self.at, python=python)
        return value

    def tool(self, name: str) -> Tool | None:
        return self.tools.get(resolve(name, self.tools) or name)

    def stuck(self) -> UnreadableError:
        """The error for what comes next: half a tag or word at the very end is a cut."""
        at = self.ahead()
        return CutOffError(len(self.text)) if _LAST_SCRAP.match(self.text, at) else UnreadableError(at)

    def put(self, arguments: JsonObject, key: str, value: Any) -> None:
        if not same(arguments.setdefault(key, value), value):
            raise UnreadableError(self.at)


class Format(Struct, frozen=True):
    name: str
    head: Growing
    """How its body begins."""
    read: Callable[[Cursor, re.Match[str]], Sequence[Call]]
    """Given the cursor just past the head. Raises `UnreadableError`, or `CutOffError` if the text ends inside."""
    stands: Literal["alone", "on-a-line", "wrapped"] = "wrapped"
    """Whether the head is a mark in itself: anywhere, at the start of a line, or not, so that it needs a wrapper."""


def call_of(name: str, arguments: Any) -> Call:
    """Arguments given as a string are JSON text, as they are on the wire."""
    return Call("", name, text_or_json(arguments))


def parameters_of(tool: Tool | None) -> JsonObject:
    properties = tool.schema.get("properties") if tool and tool.schema else None
    return properties if isinstance(properties, dict) else {}


def sole_parameter(tool: Tool | None) -> str | None:
    """The parameter that a value with no name must be for: the only one, or else the only one that is required."""
    required = tool.schema.get("required") if tool and tool.schema else None
    keys = list(parameters_of(tool))
    if len(keys) > 1 and isinstance(required, list):
        keys = [key for key in keys if key in required]
    return keys[0] if len(keys) == 1 else None
