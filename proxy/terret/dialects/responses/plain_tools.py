"""The `namespace` and `custom` tools of the Responses API as plain functions, for a server that knows no others."""

from collections import Counter
from collections.abc import Iterator
from hashlib import sha256
from typing import Any

from msgspec import Struct

from terret.core.jsontext import JsonObject, dumps, dumps_text, loads, loads_object, utf8
from terret.dialects.healing import Entries, HealingContext, ReplyRewriter
from terret.dialects.responses.events import item_events, numbered
from terret.dialects.responses.tools import namespaced
from terret.dialects.sse import SseEvent, typed_event
from terret.dialects.untyped_json import count, mapping, mappings, string

_LONGEST_NAME = 64
_NAMED = ("function", "custom")


class _Original(Struct, frozen=True):
    namespace: str
    name: str
    custom: bool


def flatten_tools(items: Entries, fields: JsonObject, healing: HealingContext) -> tuple[Entries, ReplyRewriter | None]:
    restorer = _CallRestorer(tools := _PlainTools(healing))
    items = tools.flatten(items, fields)
    return items, ReplyRewriter(restorer.body, restorer.event) if tools.originals else None


class _PlainTools:
    def __init__(self, healing: HealingContext) -> None:
        self.originals: dict[str, _Original] = {}
        """By the name that the server knows, each tool whose calls must be restored."""
        self._mending = healing
        self._shared: set[str] = set()

    def flatten(self, items: Entries, fields: JsonObject) -> Entries:
        """The history, with plain calls. The request's other members, given unparsed, are changed in place."""
        listed = mappings(loads(fields.get("tools", "null"), exact=True))
        carried = [item for item in items if item.get("type") == "additional_tools"]
        offered = namespaced([listed, *(item.get("tools") for item in carried)])
        # Built-in tools, which such a server cannot run, are left out.
        found = [(space, tool) for space, tool in offered if tool.get("type", "function") in _NAMED]
        unique = {(string(space.get("name")), string(tool.get("name"))): (space, tool) for space, tool in found}
        self._shared = {name for name, uses in Counter(name for _, name in unique).items() if uses > 1}
        tools = [self._function(space, tool) for space, tool in unique.values()]
        if carried or any(tool.get("type", "function") != "function" for tool in listed):
            self._mending.record("plain-tools")
            fields["tools"] = tools
            if choice := mapping(loads(fields.get("tool_choice", "null"))):
                fields["tool_choice"] = self._choice(choice)
        return [self._item(item) for item in items if item.get("type") != "additional_tools"]

    def restore(self, item: JsonObject) -> JsonObject:
        """An item of the reply. A custom tool's call with no proper `input` stays a function's, to be judged so."""
        original = self.originals.get(string(item.get("name"))) if item.get("type") == "function_call" else None
        if original is None:
            return item
        item = item | {"name": original.name} | ({"namespace": original.namespace} if original.namespace else {})
        arguments = loads_object(string(item.get("arguments"))) or {}
        if not original.custom or list(arguments) != ["input"] or not isinstance(arguments["input"], str):
            return item
        del item["arguments"]
        return item | {"type": "custom_tool_call", "input": arguments["input"]}

    def _name(self, named: JsonObject) -> str:
        """A tool keeps its bare name, by which notes and guards speak of it, unless another has it too."""
        namespace, name = string(named.get("namespace")), string(named.get("name"))
        if not (namespace and name in self._shared):
            return name
        full = f"{namespace.rstrip('_')}__{name}"
        return full if len(full) <= _LONGEST_NAME else f"{sha256(utf8(full)).hexdigest()[:8]}_{name}"[:_LONGEST_NAME]

    def _function(self, space: JsonObject, tool: JsonObject) -> JsonObject:
        original = _Original(string(space.get("name")), string(tool.get("name")), tool.get("type") == "custom")
        if not (original.namespace or original.custom):
            return tool
        name = self._name({"namespace": original.namespace, "name": original.name})
        self.originals[name] = original
        described = "\n\n".join(filter(None, (string(space.get("description")), string(tool.get("description")))))
        plain = {"type": "function", "name": name, "description": described}
        return plain | {"parameters": self._text_schema(tool)} if original.custom else tool | plain

    def _text_schema(self, tool: JsonObject) -> JsonObject:
        grammar = string(mapping(tool.get("format")).get("definition"))
        said = self._mending.wording.say("healing.grammar" if grammar else "healing.text-input", grammar=grammar)
        properties = {"input": {"type": "string", "description": said}}
        return {"type": "object", "properties": properties, "required": ["input"], "additionalProperties": False}

    def _choice(self, choice: JsonObject) -> Any:
        if choice.get("type") == "allowed_tools":
            return choice | {"tools": list(map(self._choice, mappings(choice.get("tools"))))}
        return {"type": "function", "name": self._name(choice)} if choice.get("type") in _NAMED else choice

    def _item(self, item: JsonObject) -> JsonObject:
        kind = item.get("type")
        if kind == "custom_tool_call_output":
            plain = {"type": "function_call_output", "output": item.get("output")}
        elif kind == "custom_tool_call" or (kind == "function_call" and item.get("namespace")):
            arguments = item.get("arguments") if kind == "function_call" else dumps_text({"input": item.get("input")})
            plain = {"type": "function_call", "name": self._name(item), "arguments": arguments}
        else:
            return item
        self._mending.record("plain-tools")
        return plain | {"call_id": item.get("call_id")}


class _CallRestorer:
    """Turns a reply's calls back into calls of the client's tools. A streamed one is held until it is whole."""

    def __init__(self, tools: _PlainTools) -> None:
        self._tools = tools
        self._held: set[str | int] = set()
        """The ids and indexes of the calls that are held back."""
        self._shift = 0
        """How far the sequence numbers have moved from the server's."""

    def body(self, body: bytes) -> bytes:
        response = loads_object(body.decode(errors="replace"), exact=True) or {}
        restored = self._response(response)
        return body if restored is response else dumps(restored)

    def event(self, event: SseEvent) -> bytes:
        data = loads_object(event.data.decode(errors="replace"), exact=True)
        if data is None:
            return event.raw
        events = list(self._in_place_of(data))
        if events == [data] and not self._shift:
            return event.raw
        if not isinstance(number := data.get("sequence_number"), int):
            return b"".join(map(typed_event, events))
        first = number + self._shift
        self._shift += len(events) - 1
        return numbered(events, first)

    def _response(self, response: JsonObject) -> JsonObject:
        output = mappings(response.get("output"))
        restored = list(map(self._tools.restore, output))
        return response if restored == output else {**response, "output": restored}

    def _in_place_of(self, data: JsonObject) -> Iterator[JsonObject]:
        kind, item = string(data.get("type")), mapping(data.get("item"))
        if (restored := self._tools.restore(item)) is not item:
            name = string(item.get("id")) or count(data.get("output_index"))
            if kind.endswith(".done"):
                self._held.discard(name)
                yield from item_events(count(data.get("output_index")), restored)
            else:
                self._held.add(name)
        elif response := mapping(data.get("response")):
            yield {**data, "response": self._response(response)}
        elif not (kind.startswith("response.function_call_arguments") and self._holds(data)):
            yield data

    def _holds(self, data: JsonObject) -> bool:
        return (string(data.get("item_id")) or count(data.get("output_index"))) in self._held
