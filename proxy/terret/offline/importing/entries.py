"""A transcript's messages, from whichever tool saved them, as the entries of one of the three dialects."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from terret.core.errors import UserError
from terret.core.jsontext import JsonObject, text_or_json
from terret.core.messages import Message
from terret.dialects.untyped_json import mapping, mappings, string, without

_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_ITEM = re.compile(r"message|reasoning|compaction|item_reference|additional_tools|\w+_(?:call|output)|mcp_\w+")
_CALL_KEY = re.compile(r"(?i)(?:tool|function)[-_]?(?:calls?|use|invocations?)|tool-\w+")
_READ_KEYS = {"chat": ("tool_calls", "function_call"), "messages": ("tool_use",), "responses": ()}


def entries_of(listed: Sequence[Any]) -> tuple[str, list[JsonObject]]:
    """The dialect's name, and its entries. Those that need no change are left as they are."""
    entries = [entry for each in listed for entry in _standard(mapping(each))]
    items = [entry for entry in entries if "role" not in entry and _ITEM.fullmatch(string(entry.get("type")))]
    types = {string(part.get("type")) for entry in entries for part in mappings(entry.get("content"))}
    dialect = "responses" if items else "messages" if any(t in types for t in ("tool_use", "tool_result")) else "chat"
    for number, entry in enumerate(entries, 1):
        if entry.get("role") not in _ROLES and not ("role" not in entry and _ITEM.fullmatch(string(entry.get("type")))):
            raise UserError(f"message {number} needs a `role`, one of {', '.join(_ROLES)}")
    return dialect, list(_with_ids(entries)) if dialect == "chat" else entries


def require_every_call(dialect: str, entries: Sequence[JsonObject], history: Sequence[Message]) -> None:
    """Raises `UserError` if the entries show a call that the dialect did not read."""
    has_called = False
    for number, (entry, message) in enumerate(zip(entries, history, strict=True), 1):
        parts = mappings(entry.get("content"))
        marks = [key for holder in (entry, *parts) for key, value in holder.items() if value]
        marks += (string(part.get("type")) for part in parts)
        unread = [mark for mark in marks if _CALL_KEY.fullmatch(mark) and mark not in _READ_KEYS[dialect]]
        listed = entry.get("tool_calls") or []
        dropped = len(message.calls) < (len(listed) if isinstance(listed, list) else 1)
        if message.role == "assistant" and (unread or dropped or not all(call.name for call in message.calls)):
            form = min(unread, default="tool_calls")[:40]
            raise UserError(f"message {number} has a call in a form that cannot be read (`{form}`)")
        has_called = has_called or bool(message.calls or message.hosted)
        if message.results and not has_called:
            raise UserError(f"message {number} is a tool's result, but no call that can be read comes before it")


def _standard(entry: JsonObject) -> Iterator[JsonObject]:
    if entry.get("object") == "response":  # mini-swe-agent keeps a Responses reply whole
        yield from mappings(entry.get("output"))
    elif "parts" in entry and "content" not in entry:
        yield from _from_parts(entry)
    else:
        yield _from_variants(entry)


def _from_variants(entry: JsonObject) -> JsonObject:
    """Chat messages as AgentDojo, SWE-agent and LangChain write them."""
    changes: JsonObject = {}
    parts = mappings(entry.get("content"))
    if parts and all("content" in part and part.get("type") in ("text", "thinking") for part in parts):
        changes["content"] = _text(entry["content"])
    calls = [*mappings(entry.get("tool_calls")), *mappings(entry.get("invalid_tool_calls"))]
    if entry.get("invalid_tool_calls") or any(isinstance(call.get("function"), str) for call in calls):
        named = ((call.get("id"), call.get("name") or call.get("function"), call.get("args")) for call in calls)
        changes["tool_calls"] = [chat_call(*call) for call in named]
    if entry.get("role") == "tool" and "tool_call" in entry and entry.get("error"):
        changes["content"] = string(entry["error"])  # it is what the model was shown
    if isinstance(ids := entry.get("tool_call_ids"), list) and ids:
        changes["tool_call_id"] = ids[0]
    return without(entry, "tool_call", "invalid_tool_calls") | changes if changes else entry


def _from_parts(entry: JsonObject) -> Iterator[JsonObject]:
    """OpenTelemetry's GenAI message. Parts of other types are passed on, so that a call among them is noticed."""
    parts = mappings(entry["parts"])
    for part in (part for part in parts if part.get("type") == "tool_call_response"):
        result = part.get("response", part.get("result"))
        yield {
            "role": "tool",
            "tool_call_id": part.get("id"),
            "content": text_or_json(result),
        }
    calls = [chat_call(p.get("id"), p.get("name"), p.get("arguments")) for p in parts if p.get("type") == "tool_call"]
    rest = [part for part in parts if part.get("type") not in ("tool_call", "tool_call_response", "reasoning")]
    others = [part for part in rest if part.get("type") != "text"]
    content = [{"type": "text", "text": _text(rest)}, *others] if others else _text(rest)
    if calls or rest or entry.get("role") == "assistant":
        yield {"role": entry.get("role"), "content": content, **({"tool_calls": calls} if calls else {})}


def _text(parts: Any) -> str:
    texts = (part for part in mappings(parts) if part.get("type") == "text")
    return "\n".join(string(part.get("content", part.get("text"))) for part in texts)


def chat_call(call_id: Any, name: Any, arguments: Any) -> JsonObject:
    written = text_or_json({} if arguments is None else arguments)
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": written}}


def _with_ids(entries: Sequence[JsonObject]) -> Iterator[JsonObject]:
    """Some models give their calls no ids. Their results then come in the same order."""
    waiting: list[str] = []
    for at, entry in enumerate(entries):
        calls = mappings(entry.get("tool_calls"))
        if calls and calls == entry["tool_calls"] and not any(call.get("id") for call in calls):
            waiting = [f"call_{at}_{index}" for index in range(len(calls))]
            entry = entry | {"tool_calls": [call | {"id": name} for call, name in zip(calls, waiting, strict=True)]}
        elif entry.get("role") == "tool" and waiting and not entry.get("tool_call_id"):
            entry = entry | {"tool_call_id": waiting.pop(0)}
        yield entry
