"""Content blocks: which are prose, which are calls, and how each is rewritten."""

from collections.abc import Sequence

from terret.core.jsontext import JsonObject, loads_object
from terret.core.messages import Call, Draft
from terret.dialects.part_layout import PartLayout, shared_length
from terret.dialects.untyped_json import json_text, string

THINKING_TYPES = ("thinking", "redacted_thinking")

UNSIGNED = "terret-stopped-before-signature"
"""The signature of thinking that Terret cut short. The server would refuse that block, so it never goes back."""


def is_call(block: JsonObject) -> bool:
    """`server_tool_use` and `mcp_tool_use` are run by the server, and are not calls for Terret."""
    return block.get("type") == "tool_use"


def is_signed(block: JsonObject) -> bool:
    """The server takes it back only behind the very blocks that it followed."""
    return block.get("type") in (*THINKING_TYPES, "connector_text")


def text_block(text: str) -> JsonObject:
    return {"type": "text", "text": text}


def _prose(block: JsonObject) -> str | None:
    return string(block.get("text")) if block.get("type") == "text" else None


def _reworded(block: JsonObject, text: str) -> JsonObject | None:
    if not text:
        return None
    return {**block, "text": text} if shared_length(string(block.get("text")), text) else text_block(text)


BLOCKS = PartLayout(is_call, _prose, _reworded, text_block)


def input_of(arguments: str) -> JsonObject | str:
    """A call's `input`. Arguments that are no JSON object stay a string, as they were written."""
    parsed = loads_object(arguments, exact=True)
    return arguments if parsed is None else parsed


def read_calls(blocks: Sequence[JsonObject]) -> tuple[Call, ...]:
    return tuple(
        Call(string(block.get("id")), string(block.get("name")), json_text(block.get("input")), origin=at)
        for at, block in enumerate(filter(is_call, blocks))
    )


def with_draft(blocks: Sequence[JsonObject], draft: Draft, source: Sequence[JsonObject]) -> list[JsonObject]:
    """The blocks with a draft's prose and calls. Each call keeps the other fields of its origin in `source`."""
    origins = list(filter(is_call, source))
    calls = [_write_call(call, {} if call.origin is None else origins[call.origin]) for call in draft.calls]
    return still_signed(blocks, BLOCKS.rebuilt(blocks, draft.text, calls))


def still_signed(written: Sequence[JsonObject], changed: list[JsonObject]) -> list[JsonObject]:
    """`changed`, without the signed blocks that follow its first difference from what the model wrote."""
    pairs = enumerate(zip(written, changed, strict=False))
    same = next((at for at, (old, new) in pairs if old != new), len(written))
    return changed[:same] + [block for block in changed[same:] if not is_signed(block)]


def _write_call(call: Call, origin: JsonObject) -> JsonObject:
    return {**origin, "type": "tool_use", "id": call.id, "name": call.name, "input": input_of(call.arguments or "{}")}
