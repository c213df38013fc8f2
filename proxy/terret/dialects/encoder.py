"""What the dialects share for providers: the pieces of a provider's reply, and the encoder that takes them."""

from collections.abc import Sequence
from typing import Literal, Protocol

from msgspec import Struct

from terret.core.jsontext import JsonObject
from terret.core.messages import Call, Finish, Usage


class UntranslatableError(Exception):
    """The request holds something that has no chat form. The message is for the client."""

    def __init__(self, what: str, fix: str = "") -> None:
        super().__init__(f"This model is served by a provider, which cannot take {what[:100]}. {fix}".strip())


class ReplyDelta(Struct, frozen=True):
    kind: Literal["text", "thought", "signature", "redacted"]
    """A signature closes the block of reasoning before it."""
    text: str


class ReplyEnd(Struct, frozen=True):
    calls: Sequence[Call]
    finish: Finish
    usage: Usage


class Encoder(Protocol):
    """Builds one reply in the client's dialect. Each method returns the stream events for its step."""

    body: JsonObject
    """The plain reply, once it has ended."""

    def open(self) -> bytes: ...

    def add(self, piece: ReplyDelta) -> bytes: ...

    def end(self, end: ReplyEnd) -> bytes: ...

    def fail(self, error: JsonObject) -> bytes: ...


def chat_call(call: Call) -> JsonObject:
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}


def chat_tool(name: object, description: object, schema: object) -> JsonObject:
    parameters = schema or {"type": "object", "properties": {}}
    return {"type": "function", "function": {"name": name, "description": description or "", "parameters": parameters}}


def picked(source: JsonObject, *names: str) -> JsonObject:
    return {name: source[name] for name in names if source.get(name) is not None}


def thinking_block(thought: str, piece: ReplyDelta) -> JsonObject:
    """A signed or redacted block of reasoning, in the form that Anthropic and LiteLLM share."""
    if piece.kind == "redacted":
        return {"type": "redacted_thinking", "data": piece.text}
    return {"type": "thinking", "thinking": thought, "signature": piece.text}
