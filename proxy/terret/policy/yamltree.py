"""YAML as a tree that keeps its lines. Scalars follow YAML 1.2, so `on`, `no` and `2024-05-01` are text."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from terret.policy.problems import PolicyError, Problem

MAX_DEPTH = 50
MAX_ITEMS = 100_000
"""Counted with every alias written out."""

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,99})")
_FRACTION = re.compile(r"[-+]?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_ODD_SPACE = re.compile(r"\A *+\xa0|[:-]\xa0")
_QUOTE = "Put the whole value in double quotes, or on the next line after `>-`."


class Item(Struct, frozen=True):
    line: int
    """For a map's member, the line of its key."""
    value: Any
    """A scalar, a list of items, or a dict of items by key."""
    text: str | None = None
    """A scalar as it was written, for places where `404` or `true` is meant as text."""
    size: int = 1
    height: int = 0

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: item.plain() for key, item in self.value.items()}
        return [item.plain() for item in self.value] if isinstance(self.value, list) else self.value

    def line_of(self, *path: str | int) -> int:
        """The line of the item at this path, or of the nearest one above it."""
        item = self
        for key in path:
            if isinstance(item.value, dict):
                item = item.value.get(key, item)
            elif isinstance(item.value, list) and isinstance(key, int):
                item = item.value[key]
        return item.line


def read_yaml(file: str, text: str) -> Item:
    import yaml

    try:
        return _Reader(file, yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))).document()
    except yaml.MarkedYAMLError as error:
        raise PolicyError([_syntax_problem(file, text, error)]) from None
    except (yaml.YAMLError, UnicodeError):
        problem = Problem(file, 0, "This file holds control characters.", "Save it as plain UTF-8 text.")
        raise PolicyError([problem]) from None


def _syntax_problem(file: str, text: str, error: Any) -> Problem:
    lines = text.rstrip().split("\n")
    ended = error.problem_mark.line >= len(lines)
    at = min((error.context_mark if ended and error.context_mark else error.problem_mark).line, len(lines) - 1)
    if "\t" in lines[at][: len(lines[at]) - len(lines[at].lstrip("\t -"))]:
        return Problem(file, at + 1, "This line is indented with a tab.", "Indent with spaces.")
    if lines[at].startswith("```"):
        return Problem(file, at + 1, "This line is a Markdown fence.", "Remove the lines that begin with ```.")
    if odd := [number for number, line in enumerate(lines[: at + 1], 1) if _ODD_SPACE.search(line)]:
        return Problem(file, odd[0], "This line has a no-break space where YAML needs a plain one.", "Retype it.")
    if ended:
        fix = "Close the bracket or quote, or save the rest of the file."
        return Problem(file, at + 1, "The file ends in the middle of a value.", fix)
    fix = f"Check the indentation. If the value holds `: ` or begins with a quote or a sign: {_QUOTE.lower()}"
    if "nesting" in error.problem:
        fix = "It is nested too deeply."
    if "escape" in error.problem:
        fix = "Inside double quotes a backslash must be doubled. Use single quotes, or `>-`."
    return Problem(file, at + 1, f"This is not YAML: {error.problem}.", fix)


def scalar(text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FRACTION.fullmatch(text) else text


class _Reader:
    def __init__(self, file: str, events: Iterator[Any]) -> None:
        self._file = file
        self._events = ((type(event).__name__.removesuffix("Event"), event) for event in events)
        self._anchors: dict[str, Item] = {}

    def document(self) -> Item:
        documents = [self._item(*next(self._events), 0) for kind, _ in self._events if kind == "DocumentStart"]
        documents = [document for document in documents if document.text != ""]
        if not documents:
            raise self._error(1, "This file is empty.", "Begin it with `version: 1`, or delete it.")
        if len(documents) > 1:
            raise self._error(documents[1].line, "A second document begins here.", "Give it a file of its own.")
        return documents[0]

    def _error(self, line: int, message: str, fix: str) -> PolicyError:
        return PolicyError([Problem(self._file, line, message, fix)])

    def _item(self, kind: str, event: Any, depth: int) -> Item:
        line = event.start_mark.line + 1
        if kind == "Alias":
            if event.anchor not in self._anchors:
                raise self._error(line, f"YAML reads `*{event.anchor}` as an alias, and there is none.", _QUOTE)
            return replace(self._anchors[event.anchor], line=line)
        if event.tag:
            raise self._error(line, "YAML reads a leading `!` as a tag.", _QUOTE)
        if kind == "Scalar":
            item = Item(line, event.value if event.style else scalar(event.value), event.value)
        else:
            item = self._collection(kind, line, depth)
        if event.anchor:
            self._anchors[event.anchor] = item
        return item

    def _collection(self, kind: str, line: int, depth: int) -> Item:
        items: list[Item] = []
        size = height = 1
        while depth + height <= MAX_DEPTH:
            inner, event = next(self._events)
            if inner.endswith("End"):
                return Item(line, self._members(items) if kind == "MappingStart" else items, None, size, height)
            items.append(item := self._item(inner, event, depth + 1))
            size, height = size + item.size + len(item.text or "") // 100, max(height, item.height + 1)
            if size > MAX_ITEMS:
                message = f"With its aliases written out, this file has over {MAX_ITEMS:,} values."
                raise self._error(line, message, "Use fewer aliases, or split the file.")
        raise self._error(line, f"This is nested more than {MAX_DEPTH} levels deep.", "Flatten it.")

    def _members(self, items: list[Item]) -> dict[str, Item]:
        members: dict[str, Item] = {}
        for key, value in zip(items[::2], items[1::2], strict=True):
            if key.text is None:
                raise self._error(key.line, "YAML reads a leading `{` or `[` as a map or a list.", _QUOTE)
            if key.text in members:
                message = f"`{key.text}` is also set on line {members[key.text].line}."
                raise self._error(key.line, message, "Keep one of them. In a list, each entry begins with `- `.")
            members[key.text] = replace(value, line=key.line)
        if merged := members.pop("<<", None):
            for source in merged.value if isinstance(merged.value, list) else [merged]:
                if not isinstance(source.value, dict):
                    raise self._error(merged.line, "`<<` takes a map.", "Give it an alias of one.")
                members = source.value | members
        return members
