"""Editing a request piece by piece, so that the pieces left alone keep their bytes."""

from collections.abc import Callable
from typing import Any

from msgspec import Raw

from terret.core.interning import interned
from terret.core.jsontext import JsonObject, dumps, loads
from terret.core.lru import Lru
from terret.core.request import Document
from terret.core.tools import Toolset
from terret.dialects.untyped_json import mapping

_REVISED_TOOLS: Lru[tuple[object, bytes, Toolset], Raw] = Lru(4_000_000)


class Splice:
    """A request being edited. Positions are always those of the original history."""

    def __init__(self, document: Document) -> None:
        self.fields: JsonObject = dict(document.fields)
        self.before: list[Any] = []
        self.after: list[Any] = []
        self.length = len(document.parts)
        self._history_key = document.history_key
        self._parts: list[Any] = list(document.parts)
        self._dropped: set[int] = set()

    def entry(self, at: int) -> Any:
        """A history entry, to change in place."""
        if isinstance(self._parts[at], Raw):
            self._parts[at] = loads(self._parts[at], exact=True)
        return self._parts[at]

    def replace(self, at: int, entry: Any) -> None:
        self._parts[at] = entry

    def drop(self, at: int) -> None:
        self._dropped.add(at)

    def member(self, name: str) -> Any:
        """A top-level member, to change in place."""
        if isinstance(self.fields.get(name), Raw):
            self.fields[name] = loads(self.fields[name], exact=True)
        return self.fields.get(name)

    def remove(self, *names: str) -> None:
        for name in names:
            self.fields.pop(name, None)

    def nest(self, name: str, key: str, value: Any) -> None:
        """Set one key of a top-level object, which is made if there is none."""
        self.fields[name] = {**mapping(self.member(name)), key: value}

    def retool(self, name: str, tools: Toolset, revise: Callable[[Any, Toolset], Any]) -> None:
        """Replace a member by `revise(member, tools)`. Every turn repeats this work, so it is cached."""
        if name not in self.fields:
            return
        member = self.fields[name]
        key = revise, interned(member) if isinstance(member, Raw) else dumps(member), tools
        if (revised := _REVISED_TOOLS.get(key)) is None:
            revised = Raw(dumps(revise(self.member(name), tools)))
            _REVISED_TOOLS.put(key, revised, len(key[1]) + len(revised))
        self.fields[name] = revised

    def body(self) -> bytes:
        dropped = self._dropped
        parts = [part for at, part in enumerate(self._parts) if at not in dropped] if dropped else self._parts
        if history := [*self.before, *parts, *self.after]:
            self.fields[self._history_key] = history
        return dumps(self.fields)
