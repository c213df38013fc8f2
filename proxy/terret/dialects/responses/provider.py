"""Responses for a provider: the request in chat form, and the reply encoded as Responses. Tools are already plain."""

import time
from collections.abc import Iterable
from secrets import token_hex
from typing import Any

from terret.core.jsontext import JsonObject, dumps_text, loads_object
from terret.dialects.encoder import (
    ReplyDelta,
    ReplyEnd,
    UntranslatableError,
    chat_call,
    chat_tool,
    picked,
    thinking_block,
)
from terret.dialects.responses.calls import read_call
from terret.dialects.responses.events import item_events, numbered
from terret.dialects.responses.items import text_part
from terret.dialects.responses.reply import INCOMPLETE_REASONS
from terret.dialects.untyped_json import mapping, mappings, string

_SEALED = "terret.1."
"""Begins an `encrypted_content` that holds a provider's signed thinking block, which the client carries for us."""

_WHOLE_HISTORY = "Send the whole history, with `store: false`."
_DELTAS = {"message": "response.output_text.delta", "reasoning": "response.reasoning_summary_text.delta"}


def responses_for_provider(body: JsonObject) -> JsonObject:
    for name in ("previous_response_id", "conversation", "prompt", "background"):
        if body.get(name):
            raise UntranslatableError(f"`{name}`", _WHOLE_HISTORY)
    messages = [{"role": "system", "content": body["instructions"]}] if body.get("instructions") else []
    for item in mappings(body.get("input")):
        _add_item(messages, item)
    wanted = {
        "max_tokens": body.get("max_output_tokens"),
        "reasoning_effort": mapping(body.get("reasoning")).get("effort"),
        "response_format": _format(mapping(mapping(body.get("text")).get("format"))),
    }
    chat_request = {"messages": messages, **picked(body, "temperature", "top_p"), **picked(wanted, *wanted)}
    listed = mappings(body.get("tools"))
    if tools := [chat_tool(tool.get("name"), tool.get("description"), tool.get("parameters")) for tool in listed]:
        chat_request |= {"tools": tools, **picked(body, "parallel_tool_calls"), **_choice(body.get("tool_choice"))}
    return chat_request


def _format(wanted: JsonObject) -> JsonObject | None:
    if wanted.get("type") == "json_schema":
        return {"type": "json_schema", "json_schema": picked(wanted, "name", "schema", "strict")}
    return wanted if wanted.get("type") == "json_object" else None


def _choice(choice: Any) -> JsonObject:
    if name := mapping(choice).get("name"):
        return {"tool_choice": {"type": "function", "function": {"name": name}}}
    mode = string(choice) or mapping(choice).get("mode")
    return {"tool_choice": mode} if mode else {}


def _add_item(messages: list[JsonObject], item: JsonObject) -> None:
    match item.get("type") or ("message" if "role" in item else "item_reference"):
        case "message" if item.get("role") == "assistant":
            spoken = _assistant_message(messages)
            spoken["content"] = [*mappings(spoken["content"]), *_parts(item.get("content"))] or None
        case "message":
            role = "user" if item.get("role") == "user" else "system"
            messages.append({"role": role, "content": _parts(item.get("content"))})
        case "function_call":
            _assistant_message(messages).setdefault("tool_calls", []).append(chat_call(read_call(item)))
        case "function_call_output":
            output = item.get("output")
            content = output if isinstance(output, str) else _parts(output)
            messages.append({"role": "tool", "tool_call_id": item.get("call_id"), "content": content})
        case "reasoning":
            sealed = string(item.get("encrypted_content"))
            if sealed.startswith(_SEALED) and (block := loads_object(sealed.removeprefix(_SEALED))):
                _assistant_message(messages).setdefault("thinking_blocks", []).append(block)
        case kind:
            raise UntranslatableError(f"an item of type `{string(kind)}`", _WHOLE_HISTORY * (kind == "item_reference"))


def _assistant_message(messages: list[JsonObject]) -> JsonObject:
    """The assistant message that the model's items in a row all go into."""
    if not messages or messages[-1]["role"] != "assistant":
        messages.append({"role": "assistant", "content": None})
    return messages[-1]


def _parts(content: Any) -> list[JsonObject]:
    return [{"type": "text", "text": content}] if string(content) else list(map(_part, mappings(content)))


def _part(part: JsonObject) -> JsonObject:
    match part.get("type"):
        case "input_text" | "output_text" | "text" | "refusal":
            return {"type": "text", "text": part.get("text", part.get("refusal"))}
        case "input_image" if part.get("image_url"):
            return {"type": "image_url", "image_url": {"url": part["image_url"]}}
        case "input_file" if part.get("file_data"):
            return {"type": "file", "file": picked(part, "file_data", "filename")}
    raise UntranslatableError(f"this part of type `{string(part.get('type'))}`")


class ResponsesEncoder:
    def __init__(self, request: JsonObject, model: str) -> None:
        self._output: list[JsonObject] = []
        self._open, self._id = "", ""
        """The type and id of the item that is being written."""
        self._pieces: list[str] = []
        self._sequence = 0
        self.body: JsonObject = {
            "id": f"resp_{token_hex(16)}",
            "object": "response",
            "created_at": int(time.time()),
            "model": model,
            "status": "in_progress",
            "error": None,
            "incomplete_details": None,
            "output": [],
            "store": False,
            "parallel_tool_calls": request.get("parallel_tool_calls") is not False,
            "tool_choice": request.get("tool_choice") or "auto",
            "tools": [],
        }

    def open(self) -> bytes:
        return self._write({"type": f"response.{stage}", "response": self.body} for stage in ("created", "in_progress"))

    def add(self, piece: ReplyDelta) -> bytes:
        kind = "message" if piece.kind == "text" else "reasoning"
        opening = b"" if self._open == kind and piece.kind != "redacted" else self._close() + self._begin(kind)
        if piece.kind in ("signature", "redacted"):
            block = thinking_block("".join(self._pieces), piece)
            return opening + self._close(encrypted_content=_SEALED + dumps_text(block))
        self._pieces.append(piece.text)
        where = {"content_index": 0, "logprobs": []} if kind == "message" else {"summary_index": 0}
        delta = {"type": _DELTAS[kind], "item_id": self._id, "output_index": len(self._output), **where}
        return opening + self._write([delta | {"delta": piece.text}])

    def end(self, end: ReplyEnd) -> bytes:
        events, reason, used = [self._close()], INCOMPLETE_REASONS.get(end.finish), end.usage
        for call in end.calls:
            status = "incomplete" if reason and call is end.calls[-1] else "completed"
            item = {"id": f"fc_{token_hex(16)}", "type": "function_call", "status": status, "call_id": call.id}
            self._output.append(item | {"name": call.name, "arguments": call.arguments})
            events.append(self._write(item_events(len(self._output) - 1, self._output[-1])))
        usage = {
            "input_tokens": used.prompt,
            "input_tokens_details": {"cached_tokens": used.cached},
            "output_tokens": used.completion,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": used.prompt + used.completion,
        }
        self.body |= {"status": "completed", "output": self._output, "usage": usage}
        if reason:
            self.body |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
        return b"".join([*events, self._write([{"type": f"response.{self.body['status']}", "response": self.body}])])

    def fail(self, error: JsonObject) -> bytes:
        """The SDKs raise on the first event, and Codex reads the second."""
        told = picked(error["error"], "code", "message")
        failed = {"type": "response.failed", "response": {**self.body, "status": "failed", "error": told}}
        return self._write([{"type": "error", **told, "param": None, **error}, failed])

    def _item(self) -> JsonObject:
        text = "".join(self._pieces)
        if self._open == "reasoning":
            return {"id": self._id, "type": "reasoning", "summary": [{"type": "summary_text", "text": text}]}
        part = text_part(text)
        return {"id": self._id, "type": "message", "status": "completed", "role": "assistant", "content": [part]}

    def _begin(self, kind: str) -> bytes:
        self._open, self._id = kind, f"{'msg' if kind == 'message' else 'rs'}_{token_hex(16)}"
        return self._write(each for each in item_events(len(self._output), self._item()) if _stage(each) == "added")

    def _close(self, **more: str) -> bytes:
        if not self._open:
            return b""
        self._output.append(item := self._item() | more)
        self._open, self._pieces = "", []
        return self._write(each for each in item_events(len(self._output) - 1, item) if _stage(each) == "done")

    def _write(self, events: Iterable[JsonObject]) -> bytes:
        first, events = self._sequence, list(events)
        self._sequence += len(events)
        return numbered(events, first)


def _stage(event: JsonObject) -> str:
    return string(event["type"]).rpartition(".")[2]
