"""Reading a chat request."""

from typing import Any

from terret.core.jsontext import JsonObject, dumps_text
from terret.core.messages import Message, Result
from terret.core.request import Document, OutputFormat, Request
from terret.core.tools import Tool, ToolChoice, Toolset
from terret.core.transcript import Transcript
from terret.dialects.chat.calls import OLD_FORM_ID, read_calls, uses_old_form
from terret.dialects.content import media_of, text_of
from terret.dialects.tool_definitions import cached_tools, read_tool
from terret.dialects.untyped_json import count, mapping, mappings, member, string


def read_message(entry: Any) -> Message:
    entry = mapping(entry)
    content = entry.get("content")
    text = dumps_text(content) if isinstance(content, dict) else text_of(content)
    match entry.get("role"):
        case "assistant":
            return Message("assistant", text, read_calls(entry))
        case "tool":
            return Message("tool", results=(Result(string(entry.get("tool_call_id")), text, media=media_of(content)),))
        case "function":
            return Message("tool", results=(Result(OLD_FORM_ID, text),))
        case "user":
            return Message("user", text, media=media_of(content))
        case "system" | "developer":
            return Message("system", text)
    return Message("other", text)


def read_request(document: Document, transcript: Transcript) -> Request:
    old_form = uses_old_form(document)
    system = []
    for entry in transcript.entries:
        if entry.message.role != "system":
            break
        system.append(entry.message.text)
    wanted = mapping(member(document, "response_format"))
    parallel = not old_form and member(document, "parallel_tool_calls") is not False
    return Request(
        model=string(member(document, "model")),
        system="\n\n".join(system),
        transcript=transcript,
        tools=cached_tools(document.fields.get("functions" if old_form else "tools"), _read_tools),
        tool_choice=_read_choice(member(document, "function_call" if old_form else "tool_choice"), parallel),
        output=read_output(wanted, mapping(wanted.get("json_schema")).get("schema")) if wanted else None,
        stream=member(document, "stream") is True,
        choices=count(member(document, "n")) or 1,
    )


def definition(tool: JsonObject) -> JsonObject:
    """Where a tool's name, description and parameters stand."""
    return mapping(tool.get("function")) or mapping(tool.get("custom")) or tool


def _read_tools(listed: Any) -> Toolset:
    tools = [_read_tool(tool) for tool in mappings(listed)]
    return Toolset((tool for tool in tools if tool.name), partial=not all(tool.name for tool in tools))


def _read_tool(tool: JsonObject) -> Tool:
    defined = definition(tool)
    return read_tool(string(defined.get("name")), defined, "parameters", freeform=tool.get("type") == "custom")


def _read_choice(choice: Any, parallel: bool) -> ToolChoice:
    if choice is None:
        return ToolChoice(parallel=parallel)
    if choice == "none":
        return ToolChoice("none", parallel=parallel)
    if choice in ("required", "any"):
        return ToolChoice("required", parallel=parallel)
    if allowed := mapping(mapping(choice).get("allowed_tools")):
        names = frozenset(string(definition(tool).get("name")) for tool in mappings(allowed.get("tools")))
        return ToolChoice("required" if allowed.get("mode") == "required" else "auto", names, parallel)
    if name := string(definition(mapping(choice)).get("name")):
        return ToolChoice("required", frozenset([name]), parallel)
    return ToolChoice(parallel=parallel)


def read_output(wanted: JsonObject, schema: Any) -> OutputFormat | None:
    return OutputFormat(mapping(schema) or None) if wanted.get("type") in ("json_object", "json_schema") else None
