"""The items that ask the client to act. A built-in one is a call too, named for its tool, so that guards see it."""

from collections.abc import Sequence

from terret.core.jsontext import JsonObject, dumps_text, loads_object
from terret.core.messages import Call
from terret.dialects.untyped_json import json_text, mapping, mappings, string, without

APPROVAL = "mcp_approval_request"

WRITTEN = {"function_call": "arguments", "custom_tool_call": "input", APPROVAL: "arguments"}
"""Where calls that carry their own name keep their arguments, as text."""

_BUILT_IN = {"local_shell_call": "action", "shell_call": "action", "apply_patch_call": "operation"}
_ENVELOPE = ("type", "id", "call_id", "status", "execution", "caller", "created_by")


def is_call(item: JsonObject) -> bool:
    kind = string(item.get("type"))
    if kind == "shell_call":
        return not is_hosted(item)
    client_run = kind.endswith("_call") and item.get("execution") == "client"
    return kind in WRITTEN or kind in _BUILT_IN or kind == "computer_call" or client_run


def is_hosted(shell: JsonObject) -> bool:
    """A shell tool, or its call, that runs in the server's own container."""
    return string(mapping(shell.get("environment")).get("type")).startswith("container")


def read_calls(items: Sequence[JsonObject]) -> tuple[Call, ...]:
    return tuple(read_call(item, at) for at, item in enumerate(filter(is_call, items)))


def read_call(item: JsonObject, origin: int = 0) -> Call:
    kind = item["type"]
    call_id = string(item.get("id" if kind == APPROVAL else "call_id"))
    if kind not in WRITTEN:
        arguments = dumps_text(_built_in_arguments(item))
        # A cut-off call still has whole JSON. Without the last brace, the layers see that it is cut off.
        cut_off = item.get("status") == "incomplete"
        return Call(call_id, kind.removesuffix("_call"), arguments[:-1] if cut_off else arguments, origin=origin)
    return Call(
        call_id, string(item.get("name")), json_text(item.get(WRITTEN[kind])), kind == "custom_tool_call", origin
    )


def irregularities(items: Sequence[JsonObject]) -> tuple[str, ...]:
    parsed = any(item.get("type") == "function_call" and isinstance(item.get("arguments"), dict) for item in items)
    return ("arguments-object",) if parsed else ()


def _built_in_arguments(item: JsonObject) -> JsonObject:
    kind = item["type"]
    if kind == "computer_call":  # one action or a batch: a guard is written once for both
        return {"actions": mappings([item.get("action")]) + mappings(item.get("actions"))}
    if key := _arguments_key(item):
        return mapping(item.get(key))
    return without(item, *_ENVELOPE)


def _arguments_key(item: JsonObject) -> str | None:
    return "arguments" if item["type"] == "tool_search_call" else _BUILT_IN.get(item["type"])


def write_call(call: Call, template: JsonObject) -> JsonObject:
    """A call as an item. `template` gives the item's type, and the fields that a Call does not have."""
    kind = template["type"]
    item = {**template, "id" if kind == APPROVAL else "call_id": call.id}
    if item.get("status") in ("incomplete", "in_progress"):
        item["status"] = "completed"
    if kind in WRITTEN:
        return item | {"name": call.name, WRITTEN[kind]: call.arguments}
    arguments = loads_object(call.arguments, exact=True) or {}
    if kind == "computer_call":
        if arguments == _built_in_arguments(template):
            return item
        item.setdefault("pending_safety_checks", [])
        actions = mappings(arguments.get("actions"))
        return item | ({"action": actions[0]} if template.get("action") and actions else {"actions": actions})
    if key := _arguments_key(template):
        return item | {key: arguments}
    return item | without(arguments, *_ENVELOPE)
