"""Messages for a provider: the request in chat form, and the reply encoded as Messages."""

from secrets import token_hex
from typing import Any

from terret.core.jsontext import JsonObject
from terret.dialects.content import parts_of
from terret.dialects.encoder import (
    ReplyDelta,
    ReplyEnd,
    UntranslatableError,
    chat_call,
    chat_tool,
    picked,
    thinking_block,
)
from terret.dialects.messages.blocks import THINKING_TYPES, UNSIGNED, input_of, read_calls
from terret.dialects.messages.reply import STOP_REASONS
from terret.dialects.messages.request import is_custom
from terret.dialects.sse import typed_event
from terret.dialects.untyped_json import mapping, mappings, string

_CHOICES = {"auto": "auto", "any": "required", "none": "none"}


def messages_for_provider(body: JsonObject) -> JsonObject:
    if body.get("thread"):
        raise UntranslatableError("a `thread`", "Send the whole history.")
    messages = [{"role": "system", "content": _parts(body["system"])}] if body.get("system") else []
    for message in mappings(body.get("messages")):
        blocks = parts_of(message.get("content"))
        messages += (
            [_assistant_message(blocks)]
            if message.get("role") == "assistant"
            else _client_messages(message.get("role"), blocks)
        )
    chat_request = {"messages": messages, **picked(body, "max_tokens", "temperature", "top_p", "thinking")}
    if tools := list(map(_tool, mappings(body.get("tools")))):
        chat_request |= {"tools": tools, **_choice(mapping(body.get("tool_choice")))}
    if body.get("stop_sequences"):
        chat_request["stop"] = body["stop_sequences"]
    if schema := mapping(mapping(body.get("output_config")).get("format") or body.get("output_format")).get("schema"):
        chat_request["response_format"] = {"type": "json_schema", "json_schema": {"name": "output", "schema": schema}}
    return chat_request


def _tool(tool: JsonObject) -> JsonObject:
    if not is_custom(tool):
        raise UntranslatableError(f"a tool of type `{string(tool.get('type'))}`")
    function = chat_tool(tool.get("name"), tool.get("description"), tool.get("input_schema"))
    return function | picked(tool, "cache_control")


def _choice(choice: JsonObject) -> JsonObject:
    if not choice:
        return {}
    forced = {"type": "function", "function": {"name": choice.get("name")}}
    serial = {"parallel_tool_calls": False} if choice.get("disable_parallel_tool_use") else {}
    return {"tool_choice": _CHOICES.get(string(choice.get("type")), forced), **serial}


def _assistant_message(blocks: list[JsonObject]) -> JsonObject:
    thoughts = [block for block in blocks if block.get("type") in THINKING_TYPES]
    fields = {
        "reasoning_content": "".join(string(block.get("thinking")) for block in thoughts),
        "thinking_blocks": [each for each in thoughts if each.get("signature", each.get("data")) not in ("", UNSIGNED)],
        "tool_calls": list(map(chat_call, read_calls(blocks))),
    }
    said = _parts([block for block in blocks if block.get("type") not in (*THINKING_TYPES, "tool_use")])
    return {"role": "assistant", "content": said or None} | {key: value for key, value in fields.items() if value}


def _client_messages(role: Any, blocks: list[JsonObject]) -> list[JsonObject]:
    messages = [
        {"role": "tool", "tool_call_id": block.get("tool_use_id"), "content": _parts(block.get("content")) or ""}
        | picked(block, "cache_control")
        for block in blocks
        if block.get("type") == "tool_result"
    ]
    said = _parts([block for block in blocks if block.get("type") != "tool_result"])
    return [*messages, {"role": role, "content": said}] if said else messages


def _parts(content: Any) -> list[JsonObject]:
    return [_part(block) | picked(block, "cache_control") for block in parts_of(content)]


def _part(block: JsonObject) -> JsonObject:
    source = mapping(block.get("source"))
    url = source.get("url") or f"data:{source.get('media_type')};base64,{source.get('data')}"
    match block.get("type"), source.get("type"):
        case "text", _:
            return {"type": "text", "text": block.get("text")}
        case "image", "base64" | "url":
            return {"type": "image_url", "image_url": {"url": url}}
        case "document", "base64":
            return {"type": "file", "file": {"file_data": url}}
        case "document", "text":
            return {"type": "text", "text": source.get("data")}
    raise UntranslatableError(f"this block of type `{string(block.get('type'))}`")


class MessagesEncoder:
    def __init__(self, request: JsonObject, model: str) -> None:
        self._content: list[JsonObject] = []
        self._open = ""
        """The type of the block that is being written."""
        self._pieces: list[str] = []
        head = {"id": f"msg_{token_hex(16)}", "type": "message", "role": "assistant", "model": model}
        self.body: JsonObject = {**head, "content": self._content, "stop_reason": None, "stop_sequence": None}

    def open(self) -> bytes:
        usage = {"input_tokens": 0, "output_tokens": 0}
        return typed_event({"type": "message_start", "message": {**self.body, "usage": usage}})

    def add(self, piece: ReplyDelta) -> bytes:
        if piece.kind == "redacted":
            return self._close() + self._whole(thinking_block("", piece))
        kind = "text" if piece.kind == "text" else "thinking"
        opening = b"" if self._open == kind else self._close() + self._begin(kind)
        if piece.kind == "signature":
            self._content[-1]["signature"] = piece.text
            return opening + self._delta("signature_delta", signature=piece.text) + self._close()
        self._pieces.append(piece.text)
        return opening + self._delta(f"{kind}_delta", **{kind: piece.text})

    def end(self, end: ReplyEnd) -> bytes:
        events = [self._close()]
        for call in end.calls:
            block: JsonObject = {"type": "tool_use", "id": call.id, "name": call.name, "input": {}}
            events += [self._start(block), self._delta("input_json_delta", partial_json=call.arguments), self._stop()]
            block["input"] = input_of(call.arguments)
        used, delta = end.usage, {"stop_reason": STOP_REASONS[end.finish], "stop_sequence": None}
        fresh = max(0, used.prompt - used.cached)
        usage = {"input_tokens": fresh, "cache_read_input_tokens": used.cached, "output_tokens": used.completion}
        self.body |= {**delta, "usage": usage}
        events += [
            typed_event({"type": "message_delta", "delta": delta, "usage": usage}),
            typed_event({"type": "message_stop"}),
        ]
        return b"".join(events)

    def fail(self, error: JsonObject) -> bytes:
        return typed_event(error)

    def _begin(self, kind: str) -> bytes:
        self._open = kind
        return self._start({"type": kind, kind: ""} | ({"signature": ""} if kind == "thinking" else {}))

    def _close(self) -> bytes:
        if not self._open:
            return b""
        self._content[-1][self._open] = "".join(self._pieces)
        self._open, self._pieces = "", []
        return self._stop()

    def _whole(self, block: JsonObject) -> bytes:
        return self._start(block) + self._stop()

    def _start(self, block: JsonObject) -> bytes:
        self._content.append(block)
        return self._event("start", content_block=block)

    def _delta(self, kind: str, /, **fields: str) -> bytes:
        return self._event("delta", delta={"type": kind, **fields})

    def _stop(self) -> bytes:
        return self._event("stop")

    def _event(self, stage: str, **fields: JsonObject) -> bytes:
        return typed_event({"type": f"content_block_{stage}", "index": len(self._content) - 1, **fields})
