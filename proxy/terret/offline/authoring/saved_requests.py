"""Requests and tool lists that were saved to a file, in any dialect."""

import re
from pathlib import Path
from typing import Any

from terret.core.errors import UserError
from terret.core.jsontext import JsonError, JsonObject, dumps, loads
from terret.core.tools import Toolset
from terret.dialects.dialect import Dialect
from terret.dialects.parsing import ParsedRequest, read
from terret.dialects.registry import DIALECTS
from terret.dialects.untyped_json import mapping, mappings, string

MAX_BYTES = 100_000_000

_DATED_TYPE = re.compile(r"_\d{8}\Z")
_TOOL_LISTS = ("tools", "functions")


def read_request(path: Path, dialect: str | None = None) -> ParsedRequest:
    text, body = _json(path)
    if not isinstance(body, dict) or not isinstance(body.get("messages", body.get("input")), list | str):
        raise UserError(f"{path} is not a request. Save the JSON body, which has `messages` or `input`.")
    try:
        return read(DIALECTS[dialect] if dialect else dialect_of(body), text.encode())
    except JsonError as error:
        raise UserError(f"{path} cannot be read: {error}.") from None


def read_tools(path: Path) -> Toolset:
    """From a list of tools, one tool, an MCP server's listing or a whole request."""
    _, value = _json(path)
    body = mapping(mapping(value).get("result", value))
    try:
        if "messages" in body or "input" in body:
            tools = read(dialect_of(body), dumps(body)).request.tools
        else:
            listed = next((body[key] for key in _TOOL_LISTS if key in body), value)
            tools = toolset_of(listed if isinstance(listed, list) else [listed])
    except JsonError as error:
        raise UserError(f"{path} cannot be read: {error}.") from None
    if not tools:
        raise UserError(f"{path} holds no tools. Save a request that offers them, or its `tools` list.")
    return tools


def toolset_of(listed: list[Any] | tuple[Any, ...]) -> Toolset:
    """Each entry is a name or a definition, and is read in the dialect that its own shape shows."""
    bodies = [{"tools": [_definition(entry)]} for entry in listed]
    found = [read(dialect_of(body), dumps(body)).request.tools for body in bodies]
    return Toolset((tool for tools in found for tool in tools.values()), partial=any(each.partial for each in found))


def dialect_of(body: JsonObject) -> Dialect:
    """A request of plain messages reads the same as chat and as Messages, so there the model's name decides."""
    tools, messages = mappings(body.get("tools")), mappings(body.get("messages"))
    blocks = [block for message in messages for block in mappings(message.get("content"))]
    if "input" in body:
        return DIALECTS["responses"]
    if (
        "system" in body
        or any("input_schema" in tool or _DATED_TYPE.search(string(tool.get("type"))) for tool in tools)
        or any("tool_use_id" in block or "signature" in block or "source" in block for block in blocks)
    ):
        return DIALECTS["messages"]
    if "functions" in body or any("function" in tool or "custom" in tool for tool in tools):
        return DIALECTS["chat"]
    if "messages" not in body:
        return DIALECTS["responses"]
    plain = all(message.get("role") in ("user", "assistant") for message in messages)
    claude = string(body.get("model")).startswith("claude") and "max_tokens" in body
    return DIALECTS["messages" if plain and claude else "chat"]


def _definition(entry: Any) -> Any:
    if isinstance(entry, str):
        return {"name": entry}
    return {**entry, "parameters": entry["inputSchema"]} if "inputSchema" in mapping(entry) else entry


def _json(path: Path) -> tuple[str, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path} is larger than 100 MB.")
        text = path.read_text(encoding="utf-8-sig")
        return text, loads(text, exact=True)
    except OSError as error:
        raise UserError(f"{path} cannot be read ({error.strerror}).") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    except JsonError as error:
        raise UserError(f"{path} is not JSON: {error}.") from None
