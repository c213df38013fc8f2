"""Changing the tools on offer, in the dialects that list the server's own tools beside the client's."""

from collections.abc import Callable
from typing import Any

from terret.core.jsontext import JsonObject, dumps
from terret.core.tools import Tool, Toolset
from terret.dialects.loose import string
from terret.dialects.splice import Splice


def offer(splice: Splice, tools: Toolset, revise: Callable[[Any, Toolset], Any]) -> None:
    """The server's own tools stay even when none of the client's does."""
    splice.retool("tools", tools, revise)
    if not tools and "tools" in splice.fields:
        splice.remove("tool_choice", "parallel_tool_calls")
        if dumps(splice.fields["tools"]) == b"[]":
            splice.remove("tools")


def redefine(wire: JsonObject, tool: Tool, schema_key: str) -> None:
    if tool.description != string(wire.get("description")):
        wire["description"] = tool.description
    if tool.schema is not None and tool.schema != wire.get(schema_key):
        wire[schema_key] = tool.schema
