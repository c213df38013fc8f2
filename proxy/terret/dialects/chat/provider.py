"""Chat for a provider: the request as LiteLLM takes it, and the reply encoded as chat."""

import time
from functools import partial
from secrets import token_hex

from terret.core.jsontext import JsonObject
from terret.dialects.chat.reply import FINISH_REASONS
from terret.dialects.chat.stream import write_chunk
from terret.dialects.encoder import ReplyDelta, ReplyEnd, UntranslatableError, chat_call, picked, thinking_block
from terret.dialects.sse import write_event
from terret.dialects.untyped_json import count, mapping, mappings, string

# LiteLLM takes its own settings and a request's fields as one set of keywords, so only these ever reach it.
_FIELDS = (
    "tool_choice",
    "parallel_tool_calls",
    "temperature",
    "top_p",
    "max_tokens",
    "max_completion_tokens",
    "stop",
    "seed",
    "presence_penalty",
    "frequency_penalty",
    "response_format",
    "reasoning_effort",
    "thinking",
)
_MESSAGE_FIELDS = ("content", "name", "tool_call_id", "reasoning_content", "thinking_blocks", "cache_control")


def chat_for_provider(body: JsonObject) -> JsonObject:
    if count(body.get("n")) > 1:
        raise UntranslatableError("`n` above 1")
    if body.get("functions"):
        raise UntranslatableError("`functions`", "Send `tools`.")
    tools = list(map(_tool, mappings(body.get("tools"))))
    messages = list(map(_message, mappings(body.get("messages"))))
    return {"messages": messages, **picked(body, *_FIELDS)} | ({"tools": tools} if tools else {})


def _tool(tool: JsonObject) -> JsonObject:
    if tool.get("type") != "function":
        raise UntranslatableError(f"a tool of type `{string(tool.get('type'))}`")
    return picked(tool, "type", "function", "cache_control")


def _message(message: JsonObject) -> JsonObject:
    role = "system" if message.get("role") == "developer" else message.get("role")
    calls = [picked(call, "id", "function") | {"type": "function"} for call in mappings(message.get("tool_calls"))]
    message = {"role": role, "content": None, **picked(message, *_MESSAGE_FIELDS)}
    return message | {"tool_calls": calls} if calls else message


class ChatEncoder:
    def __init__(self, request: JsonObject, model: str) -> None:
        self.body: JsonObject = {}
        self._head = {"id": f"chatcmpl-{token_hex(16)}", "created": int(time.time()), "model": model}
        self._chunk = partial(write_chunk, self._head, 0)
        self._wants_usage = bool(mapping(request.get("stream_options")).get("include_usage"))
        self._said: dict[str, list[str]] = {"content": [], "reasoning_content": []}
        self._blocks: list[JsonObject] = []
        self._signed = 0
        """How many pieces of reasoning have gone into a signed block."""

    def open(self) -> bytes:
        return self._chunk({"role": "assistant", "content": ""})

    def add(self, piece: ReplyDelta) -> bytes:
        if piece.kind in ("text", "thought"):
            key = "content" if piece.kind == "text" else "reasoning_content"
            self._said[key].append(piece.text)
            return self._chunk({key: piece.text})
        thoughts = self._said["reasoning_content"]
        self._blocks.append(thinking_block("".join(thoughts[self._signed :]), piece))
        self._signed = len(thoughts)
        return b""

    def end(self, end: ReplyEnd) -> bytes:
        used, calls, finish = end.usage, list(map(chat_call, end.calls)), FINISH_REASONS[end.finish]
        usage = {
            "prompt_tokens": used.prompt,
            "completion_tokens": used.completion,
            "total_tokens": used.prompt + used.completion,
            "prompt_tokens_details": {"cached_tokens": used.cached},
        }
        said: JsonObject = {key: "".join(pieces) for key, pieces in self._said.items()}
        said |= {"thinking_blocks": self._blocks, "tool_calls": calls}
        message = {"role": "assistant", "content": None} | {key: value for key, value in said.items() if value}
        choice = {"index": 0, "message": message, "finish_reason": finish}
        self.body = {**self._head, "object": "chat.completion", "choices": [choice], "usage": usage}
        events = [self._chunk({"thinking_blocks": self._blocks})] if self._blocks else []
        events += (self._chunk({"tool_calls": [{"index": at, **call}]}) for at, call in enumerate(calls))
        # The engine bills by the usage, and a client that did not ask may not expect a chunk with no choices.
        if self._wants_usage:
            events += [self._chunk({}, finish), self._chunk({}, choices=[], usage=usage)]
        else:
            events.append(self._chunk({}, finish, usage=usage))
        return b"".join([*events, b"data: [DONE]\n\n"])

    def fail(self, error: JsonObject) -> bytes:
        return write_event(error)
