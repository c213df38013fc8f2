"""Reading a Messages request."""

from itertools import takewhile
from typing import Any

from terret.core.jsontext import JsonObject, loads
from terret.core.messages import Message, Result
from terret.core.request import Document, OutputFormat, Request
from terret.core.tools import ToolChoice, Toolset
from terret.core.transcript import Transcript
from terret.dialects.content import media_of, text_of
from terret.dialects.messages.blocks import read_calls
from terret.dialects.tool_definitions import HistoryExtras, cached_tools, late_names, read_tool
from terret.dialects.untyped_json import mapping, mappings, member, string

# A vendor's tool has a dated type, such as `bash_20250124`.
_CLIENT_RUN = ("bash", "text_editor", "computer", "memory")
_SERVER_RUN = ("web_search", "web_fetch", "code_execution", "tool_search_tool", "advisor", "mcp_toolset")


def is_result(block: JsonObject) -> bool:
    return block.get("type") == "tool_result"


def read_message(entry: Any) -> Message:
    entry = mapping(entry)
    content = entry.get("content")
    blocks = mappings(content)
    match entry.get("role"):
        case "assistant":
            return Message("assistant", text_of(content, ""), read_calls(blocks))
        case "user":
            results = tuple(_read_result(block) for block in blocks if is_result(block))
            media = media_of([block for block in blocks if not is_result(block)])
            return Message("tool" if results else "user", text_of(content), results=results, media=media)
        case "system":
            return Message("system", text_of(content))
    return Message("other", text_of(content))


def _read_result(block: JsonObject) -> Result:
    content = block.get("content")
    flagged = block.get("is_error") is True or block.get("status") == "failed"
    return Result(string(block.get("tool_use_id")), text_of(content), flagged, media_of(content))


def continues_thread(document: Document) -> bool:
    """The server has the system prompt, the tools and the earlier turns."""
    return mapping(member(document, "thread")).get("type") == "continue"


def has_paused_calls(document: Document) -> bool:
    """A reply that paused comes back with its resumption token, and its calls have no results yet."""
    if not mapping(member(document, "resumption")).get("token"):
        return False
    latest = (read_message(loads(part)) for part in reversed(document.parts))
    return any(message.calls for message in takewhile(lambda message: message.role == "assistant", latest))


def read_request(document: Document, transcript: Transcript) -> Request:
    tools = cached_tools(HistoryExtras.of(document, transcript, _note_tools).tool_lists(document), _read_tools)
    remote = continues_thread(document)
    wanted = mapping(mapping(member(document, "output_config")).get("format") or member(document, "output_format"))
    return Request(
        model=string(member(document, "model")),
        system=text_of(member(document, "system"), "\n\n"),
        transcript=transcript,
        tools=Toolset(tools.values(), partial=True) if remote else tools,
        tool_choice=_read_choice(mapping(member(document, "tool_choice"))),
        output=OutputFormat(mapping(wanted.get("schema")) or None) if wanted.get("type") == "json_schema" else None,
        stream=member(document, "stream") is True,
        remote_history=remote,
        paused_calls=has_paused_calls(document),
    )


def _note_tools(extras: HistoryExtras, entry: JsonObject) -> None:
    """A system message can define tools, and a compaction carries those of the messages that it replaces."""
    for block in mappings(entry.get("content")):
        added = (change for change in (block, *mappings(block.get("tool_changes"))) if change.get("tool"))
        extras.add_tools(mappings([mapping(change["tool"]).get("definition") for change in added]))


def is_custom(tool: JsonObject) -> bool:
    return tool.get("type") in (None, "custom")


def is_callable(tool: JsonObject) -> bool:
    """The client runs it, and it is called by its own name."""
    family = string(tool.get("type")).rpartition("_")[0]
    return bool(string(tool.get("name"))) and (is_custom(tool) or family in _CLIENT_RUN)


def _read_tools(lists: Any) -> Toolset:
    """The members of a toolset, and tools of a type that is new to Terret, are called by names that it cannot list."""
    listed = [tool for tools in lists for tool in mappings(tools)]
    partial = any(not is_callable(tool) and not string(tool.get("type")).startswith(_SERVER_RUN) for tool in listed)
    tools = [read_tool(tool["name"], tool, "input_schema") for tool in listed if is_callable(tool)]
    return Toolset(tools, partial=partial, late=late_names(mappings(lists[0]), (tool.name for tool in tools)))


def _read_choice(choice: JsonObject) -> ToolChoice:
    parallel = choice.get("disable_parallel_tool_use") is not True
    match choice.get("type"):
        case "none":
            return ToolChoice("none", parallel=parallel)
        case "any":
            return ToolChoice("required", parallel=parallel)
        case "tool":
            return ToolChoice("required", frozenset([string(choice.get("name"))]), parallel)
    return ToolChoice(parallel=parallel)
