"""Reading and changing the tool definitions of a request, in the ways that the dialects share."""

from collections.abc import Callable, Iterable
from typing import Any

from msgspec import Raw

from terret.core.interning import interned
from terret.core.jsontext import JsonObject, dumps, loads
from terret.core.lru import Lru
from terret.core.request import Document
from terret.core.tools import Tool, Toolset
from terret.core.transcript import Entry, Transcript
from terret.dialects.splice import Splice
from terret.dialects.untyped_json import mapping, string

_TOOLSETS: Lru[tuple[object, bytes], Toolset] = Lru(2_000_000)


def offer(splice: Splice, tools: Toolset, revise: Callable[[Any, Toolset], Any]) -> None:
    """Offer these of the client's tools. Those that the server runs itself always stay."""
    splice.retool("tools", tools, revise)
    if not tools and "tools" in splice.fields:
        splice.remove("tool_choice", "parallel_tool_calls")
        if dumps(splice.fields["tools"]) == b"[]":
            splice.remove("tools")


def read_tool(name: str, definition: JsonObject, schema_key: str, *, freeform: bool = False) -> Tool:
    schema = definition.get(schema_key)
    return Tool(
        name=name,
        description=string(definition.get("description")),
        schema=schema if isinstance(schema, dict) else None,
        freeform=freeform,
        strict=definition.get("strict") is True,
    )


def late_names(own: Iterable[JsonObject], names: Iterable[str]) -> set[str]:
    """Of these names, all but those of the request's own tools that are not deferred."""
    return set(names) - {string(wire.get("name") or wire.get("type")) for wire in own if not wire.get("defer_loading")}


def redefine(wire: JsonObject, tool: Tool, schema_key: str) -> None:
    if tool.description != string(wire.get("description")):
        wire["description"] = tool.description
    if tool.schema is not None and tool.schema != wire.get(schema_key):
        wire[schema_key] = tool.schema


def cached_tools(raw: Raw | None, read_tools: Callable[[Any], Toolset]) -> Toolset:
    """`read_tools` of a member's JSON. Every turn repeats the tool list, so it is read once."""
    key = read_tools, b"null" if raw is None else interned(raw)
    if (tools := _TOOLSETS.get(key)) is None:
        tools = read_tools(loads(key[1]))
        _TOOLSETS.put(key, tools, len(key[1]) + 200)
    return tools


class HistoryExtras:
    """What a history holds besides its messages: tools added on the way, and references to what the server keeps."""

    def __init__(self) -> None:
        self.refers = False
        """An entry stands for one that the server keeps."""
        self._tools: list[bytes] = []
        self._unread: list[int] = []

    def feed(self, entry: Entry) -> None:
        message = entry.message
        if message.role != "user" and not message.calls:
            self._unread.append(entry.at)

    def add_tools(self, tools: Iterable[JsonObject]) -> None:
        if listed := list(tools):
            self._tools.append(dumps(listed))

    def tool_lists(self, document: Document) -> Raw:
        """A JSON list of lists: the request's own tools, then those that its history added."""
        return Raw(b"[%b]" % b",".join([dumps(document.fields.get("tools")), *self._tools]))

    @classmethod
    def of(
        cls, document: Document, transcript: Transcript, note: Callable[["HistoryExtras", JsonObject], None]
    ) -> "HistoryExtras":
        """Each entry is shown to `note` once in a conversation."""
        extras = transcript.follow("asides", note, cls)
        for at in extras._unread:
            note(extras, mapping(loads(document.parts[at])))
        extras._unread.clear()
        return extras
