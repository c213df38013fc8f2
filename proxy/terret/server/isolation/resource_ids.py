"""The ids of stored things in requests and replies, by the members that OpenAI's and Anthropic's SDKs declare."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from terret.core.jsontext import JsonObject, loads_object
from terret.dialects.untyped_json import mapping, mappings, string

ITEM = "item "
"""Stands before the id of an item of a response, so that a grant of one opens nothing else."""

_HOLD_IDS = frozenset(
    {
        *("previous_response_id", "comparison_response_id", "previous_message_id", "conversation", "thread_id"),
        *("file_id", "file_ids", "input_file_id", "output_file_id", "error_file_id"),
        *("training_file", "validation_file", "result_files", "vector_store_id", "vector_store_ids"),
        *("container", "container_id", "skill_id", "assistant_id", "video_id", "memory_store_id", "vault_ids"),
        *("agent_id", "environment_id", "session_ids"),
    }
)
_HOLD_OBJECTS = frozenset({"conversation", "container", "file", "audio", "video", "voice"})
"""Members that hold an id as `{"id": …}`."""
_FREE_FORM = frozenset({"parameters", "output_schema", "schema", "metadata", "attributes"})
"""In these members, and in a call's arguments, a `file_id` is the application's own and is not checked."""
_FORM_FIELD = re.compile(rb'(?i:; *name=)"?([\w\[\]]{1,80})"?\r\n(?:[^\r\n]{1,200}\r\n){0,9}\r\n([^\r\n]{1,256})\r\n--')
_JSON_LINE = re.compile(rb"^(?:\xef\xbb\xbf)?[ \t]*\{.*", re.MULTILINE)


def may_name_ids(text: bytes) -> bool:
    """A quick look, which spares most turns the parsing of their history."""
    return _id_pattern().search(text) is not None


@cache
def _id_pattern() -> Any:
    """One of the members, or a way to spell one that only parsing would show: an escaped letter, or UTF-16."""
    import re2  # type: ignore[import-untyped]

    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    names = "|".join(sorted({*_HOLD_IDS, *_HOLD_OBJECTS, "thread", "store"}))
    return re2.compile(rf'"(?:{names})"\s*:|\\u00[5-7]|\x00'.encode(), options)


def in_json(value: Any) -> Iterator[str]:
    """The resource ids anywhere in a request's or a reply's JSON."""
    waiting = [value]
    while waiting:
        if isinstance(node := waiting.pop(), list):
            waiting += node
        elif isinstance(node, dict) and "input_schema" not in node:  # anyone may have written a tool's definition
            yield from _own_ids(node)
            free = "input" if string(node.get("type")).endswith("tool_use") else "arguments"
            waiting += (member for name, member in node.items() if name != free and name not in _FREE_FORM)


def _own_ids(node: JsonObject) -> Iterator[str]:
    for name in node.keys() & _HOLD_IDS:
        if not (name == "skill_id" and node.get("type") == "anthropic"):  # the vendor's own skills are public
            yield from filter(None, map(string, node[name] if isinstance(node[name], list) else [node[name]]))
    yield from filter(None, (string(mapping(node[name]).get("id")) for name in node.keys() & _HOLD_OBJECTS))


def in_request(body: JsonObject) -> Iterator[str]:
    yield from in_json([{name: member} for name, member in body.items()])  # so that no member can hide the others
    items = (*mappings(body.get("input")), *mappings(body.get("items")))
    yield from (ITEM + item["id"] for item in items if string(item.get("id")) and _is_looked_up(item))


def _is_looked_up(item: JsonObject) -> bool:
    """The server fills in an item from its id, unless the item brings what it says."""
    if item.get("type") == "item_reference":
        return True
    return not any(item.get(name) for name in ("content", "encrypted_content", "call_id"))


def in_form(body: bytes) -> Iterator[str]:
    """The resource ids in a multipart form: in its fields, and in the requests of a batch file."""
    for found in _FORM_FIELD.finditer(body):
        name, _, inner = found[1].decode().partition("[")
        if name in _HOLD_IDS or (name in _HOLD_OBJECTS and inner == "id]") or inner.rstrip("]") in _HOLD_IDS:
            yield found[2].decode(errors="replace")
    for line in _JSON_LINE.finditer(body):
        if (request := loads_object(line[0])) and "url" in request:
            yield from in_request(mapping(request.get("body")))


def own_ids(reply: JsonObject) -> Iterator[str]:
    """The ids of a reply itself and of its items, from the whole reply or one event."""
    for part in (reply, mapping(reply.get("response")), mapping(reply.get("message"))):
        if name := string(part.get("id")):
            yield name
        items = (*mappings(part.get("output")), mapping(part.get("item")))
        yield from (ITEM + item["id"] for item in items if string(item.get("id")))
