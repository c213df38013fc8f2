"""The tools on offer."""

from collections.abc import Iterable, Iterator, Mapping
from hashlib import sha256
from typing import Literal

from msgspec import Struct

from terret.core.jsontext import JsonObject, dumps


class Tool(Struct, frozen=True):
    name: str
    description: str = ""
    schema: JsonObject | None = None
    """Shared between requests: copy it before changing it."""
    freeform: bool = False
    """It takes plain text, not JSON."""
    strict: bool = False
    """The server enforces the schema, and accepts only part of JSON Schema in it."""
    demands: JsonObject | None = None
    """A contract's own schema, checked beside `schema` with its formats enforced. It is not sent to the model."""


class Toolset(Mapping[str, Tool]):
    """Tools by name, in the order given. It hashes by content, so work on one can be cached."""

    __slots__ = ("__weakref__", "_tools", "digest", "late", "partial")

    def __init__(self, tools: Iterable[Tool] = (), *, partial: bool = False, late: Iterable[str] = ()) -> None:
        self.late = frozenset(late)
        """Those that a client can add without changing the start of the prompt: deferred, or in an entry."""
        self._tools = {tool.name: tool for tool in tools}
        self.partial = partial
        """The model may have tools that are not listed here, so an unknown name is no fault."""
        self.digest = sha256(dumps([partial, *self._tools.values()])).hexdigest()

    def __getitem__(self, name: str) -> Tool:
        return self._tools[name]

    def __contains__(self, name: object) -> bool:
        return name in self._tools

    def __iter__(self) -> Iterator[str]:
        return iter(self._tools)

    def __len__(self) -> int:
        return len(self._tools)

    def __hash__(self) -> int:
        return hash(self.digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Toolset) and other.digest == self.digest


class ToolChoice(Struct, frozen=True):
    mode: Literal["auto", "none", "required"] = "auto"
    names: frozenset[str] = frozenset()
    """If any, the only tools that may be called."""
    parallel: bool = True
