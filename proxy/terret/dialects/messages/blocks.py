"""Content blocks: which are prose, which are calls, and how each is rewritten."""

from collections.abc import Sequence
from typing import Any

from terret.core.jsontext import JsonObject, dumps_text, loads_object
from terret.core.messages import Call, Draft
from terret.dialects.part_layout import PartLayout, shared_length
from terret.dialects.untyped_json import mappings, string

THINKING_TYPES = ("thinking", "redacted_thinking")

UNSIGNED = "terret-stopped-before-signature"
"""The signature of thinking that Terret cut short. The server would refuse that block, so it never goes back."""


def is_call(block: JsonObject) -> bool:
    """`server_tool_use` and `mcp_tool_use` are run by the server, and are not calls for Terret."""
    return block.get("type") == "tool_use"


def text_block(text: str) -> JsonObject:
    return {"type": "text", "text": text}


def blocks_of(content: Any) -> list[JsonObject]:
    """A `content` as blocks. The server reads a string as one text block."""
    return [text_block(content)] if content and isinstance(content, str) else mappings(content)


def _prose(block: JsonObject) -> str | None:
    return string(block.get("text")) if block.get("type") == "text" else None


def _reworded(block: JsonObject, text: str) -> JsonObject | None:
    if not text:
        return None
    return {**block, "text": text} if shared_length(string(block.get("text")), text) else text_block(text)


BLOCKS = PartLayout(is_call, _prose, _reworded, text_block)


def arguments_of(block: JsonObject) -> str:
    """An `input` that is a string holds arguments as they were written: streamed ones that are not JSON, say."""
    given = block.get("input")
    return given if isinstance(given, str) else "" if given is None else dumps_text(given)


def read_calls(blocks: Sequence[JsonObject]) -> tuple[Call, ...]:
    return tuple(
        Call(string(block.get("id")), string(block.get("name")), arguments_of(block), origin=at)
        for at, block in enumerate(filter(is_call, blocks))
    )


def with_draft(blocks: Sequence[JsonObject], draft: Draft, source: Sequence[JsonObject]) -> list[JsonObject]:
    """The blocks with a draft's prose and calls. Each call keeps the other fields of its origin in `source`."""
    origins = list(filter(is_call, source))
    calls = [_write_call(call, {} if call.origin is None else origins[call.origin]) for call in draft.calls]
    return BLOCKS.rebuilt(blocks, draft.text, calls)


def _write_call(call: Call, origin: JsonObject) -> JsonObject:
    parsed = loads_object(call.arguments or "{}", exact=True)
    arguments = call.arguments if parsed is None else parsed
    return {**origin, "type": "tool_use", "id": call.id, "name": call.name, "input": arguments}
