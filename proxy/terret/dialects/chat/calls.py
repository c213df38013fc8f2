"""Calls in an assistant message: `tool_calls`, function or custom, and the old `function_call`."""

from collections.abc import Sequence

from terret.core.jsontext import JsonObject, dumps_text
from terret.core.messages import Call
from terret.core.request import Document
from terret.dialects.loose import mapping, mappings, string

OLD_FORM_ID = "function"
"""The old form has no ids, and one call at most."""


def uses_old_form(document: Document) -> bool:
    return "functions" in document.fields and "tools" not in document.fields


def wire_calls(message: JsonObject) -> list[JsonObject]:
    calls = mappings(message.get("tool_calls"))
    if old := mapping(message.get("function_call")):
        calls.append({"id": OLD_FORM_ID, "type": "function", "function": old})
    return calls


def read_calls(message: JsonObject) -> tuple[Call, ...]:
    return tuple(_read_call(wire, at) for at, wire in enumerate(wire_calls(message)))


def _read_call(wire: JsonObject, at: int) -> Call:
    call_id = string(wire.get("id"))
    if custom := mapping(wire.get("custom")):
        return Call(call_id, string(custom.get("name")), string(custom.get("input")), freeform=True, origin=at)
    function = mapping(wire.get("function"))
    arguments = function.get("arguments")
    if not isinstance(arguments, str):
        arguments = "" if arguments is None else dumps_text(arguments)
    return Call(call_id, string(function.get("name")), arguments, origin=at)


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
