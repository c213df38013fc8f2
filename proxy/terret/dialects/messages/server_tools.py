"""Tools that the server runs. One may be waiting for the client's results, as code that has called a tool is."""

from collections.abc import Sequence

from terret.core.jsontext import JsonObject
from terret.dialects.messages.blocks import is_call
from terret.dialects.untyped_json import mapping, string

_USE = "server_tool_use"


def caller_of(call: JsonObject) -> str:
    """The id of the server's tool that made this call. Empty if the model did."""
    return string(mapping(call.get("caller")).get("tool_id"))


def unfinished(blocks: Sequence[JsonObject]) -> list[JsonObject]:
    answered = [block.get("tool_use_id") for block in blocks]
    return [block for block in blocks if block.get("type") == _USE and block.get("id") not in answered]


def with_server_tools_settled(blocks: list[JsonObject], last: Sequence[JsonObject]) -> list[JsonObject]:
    """The client sends these blocks back, and the server then wants each of its tools finished, or waiting for a call.

    `last` is the attempt that the calls came from, which may have finished a tool or begun one.
    """
    callers = [caller_of(block) for block in blocks if is_call(block)]
    begun = [
        block for block in last if block.get("type") == _USE and block.get("id") in callers and block not in blocks
    ]
    waiting = [use for use in unfinished(blocks) if use.get("id") not in callers]
    results = {string(block.get("tool_use_id")): block for block in last}
    if "" in callers and not begun and all(use in last for use in waiting):
        return blocks  # called beside the client's tools, they run once those have their results
    added = [results.get(string(use.get("id"))) or _unavailable(use) for use in waiting] + begun
    at = next((at for at, block in enumerate(blocks) if is_call(block)), len(blocks))
    return [*blocks[:at], *added, *blocks[at:]]


def _unavailable(use: JsonObject) -> JsonObject:
    name = string(use.get("name"))
    kind = f"{'tool_search' if name.startswith('tool_search') else name}_tool_result"
    return {
        "type": kind,
        "tool_use_id": use.get("id"),
        "content": {"type": f"{kind}_error", "error_code": "unavailable"},
    }
