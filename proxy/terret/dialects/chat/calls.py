"""Calls in an assistant message: `tool_calls`, function or custom, and the old `function_call`."""

from collections.abc import Sequence
from typing import Any

from terret.core.jsontext import JsonObject
from terret.core.messages import Call
from terret.core.request import Document
from terret.dialects.untyped_json import json_text, mapping, mappings, string, without

OLD_FORM_ID = "function"
"""The old form has no ids, and one call at most."""

_FLAT_KEYS = ("name", "arguments", "parameters", "args", "input")


def uses_old_form(document: Document) -> bool:
    return "functions" in document.fields and "tools" not in document.fields


def wire_calls(message: JsonObject) -> list[JsonObject]:
    calls = listed_calls(message)
    if "function_call" in message and (old := old_call(message)):
        calls.append({"id": OLD_FORM_ID, "type": "function", "function": old})
    return calls


def listed_calls(message: JsonObject) -> list[JsonObject]:
    """The `tool_calls` of a message or a delta, in the standard shape. What cannot be put in it is left out."""
    if not (given := message.get("tool_calls")):
        return []
    lone = isinstance(given, dict) and not given.keys().isdisjoint(("function", "custom", "name"))
    return [_standard(wire) for wire in mappings([given] if lone else given)]


def old_call(message: JsonObject) -> JsonObject:
    """Gateways written in Go send a `function_call` of empty strings with replies that have none."""
    old = mapping(message.get("function_call"))
    return old if any(old.values()) else {}


def is_misshapen(message: JsonObject) -> bool:
    """Whether its calls are in a non-standard shape. A client might read those differently, so they are rewritten."""
    given, old = message.get("tool_calls"), message.get("function_call")
    return bool((given and given != listed_calls(message)) or (old and not _is_called(old)))


def kind_of(wire: JsonObject) -> str:
    custom = "custom" in wire and any(mapping(wire["custom"]).values())
    return "custom" if custom and not (wire.get("type") == "function" and wire.get("function")) else "function"


def _is_called(called: Any) -> bool:
    return isinstance(called, dict) and isinstance(called.get("name") or "", str)


def _standard(wire: JsonObject) -> JsonObject:
    if "custom" not in wire and "name" not in wire and _is_called(wire.get("function")):
        return wire
    kind = kind_of(wire)
    called, other = wire.get(kind), wire.get("custom" if kind == "function" else "function")
    flat = wire.get("name") and not mapping(called).get("name")
    if not flat and _is_called(called or {}) and not mapping(other).get("name"):
        return wire
    called = {**mapping(called), "name": string(wire["name"] if flat else mapping(called).get("name"))}
    if flat:
        called.setdefault("arguments", next((wire[key] for key in _FLAT_KEYS[1:] if key in wire), None))
    return without(wire, *_FLAT_KEYS, "function", "custom") | {kind: called}


def read_calls(message: JsonObject) -> tuple[Call, ...]:
    return calls_in(wire_calls(message))


def calls_in(wires: list[JsonObject]) -> tuple[Call, ...]:
    return tuple(map(_read_call, wires, range(len(wires))))


def _read_call(wire: JsonObject, at: int) -> Call:
    call_id = string(wire.get("id"))
    if kind_of(wire) == "custom":
        custom = wire["custom"]
        return Call(call_id, string(custom.get("name")), string(custom.get("input")), freeform=True, origin=at)
    function = mapping(wire.get("function"))
    return Call(call_id, string(function.get("name")), json_text(function.get("arguments")), origin=at)


def with_calls(message: JsonObject, calls: Sequence[Call], source: JsonObject, old_form: bool) -> JsonObject:
    """The message with these calls in place of its own. Each keeps the other fields of its origin in `source`."""
    origins = wire_calls(source)
    written = [_write_call(call, {} if call.origin is None else origins[call.origin]) for call in calls]
    key = "function_call" if old_form and len(written) == 1 else "tool_calls"
    message = {
        name: value
        for name, value in message.items()
        if name not in ("tool_calls", "function_call") or not value or (written and name == key)
    }
    if written:
        message[key] = written[0]["function"] if key == "function_call" else written
    return message


def _write_call(call: Call, origin: JsonObject) -> JsonObject:
    kind, other, key = ("custom", "function", "input") if call.freeform else ("function", "custom", "arguments")
    wire = {**origin, "id": call.id, "type": kind}
    wire[kind] = {**mapping(origin.get(kind)), "name": call.name, key: call.arguments}
    if wire.get(other):
        del wire[other]
    return wire
