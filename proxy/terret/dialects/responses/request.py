"""Reading a Responses request."""

from collections.abc import Iterator, Sequence
from typing import Any

from terret.core.jsontext import JsonObject, dumps_text, loads
from terret.core.messages import Message, Result
from terret.core.request import Document, Request
from terret.core.tools import ToolChoice, Toolset
from terret.core.transcript import Transcript
from terret.dialects.chat.request import read_output
from terret.dialects.content import media_of, text_of
from terret.dialects.responses.calls import is_call, read_call
from terret.dialects.responses.tools import TOOL_CARRIERS, name_of, read_tools
from terret.dialects.tool_definitions import HistoryExtras, cached_tools
from terret.dialects.untyped_json import mapping, mappings, member, string

TEXT_RESULTS = ("function_call_output", "custom_tool_call_output", "local_shell_call_output", "apply_patch_call_output")
_RESULT_TYPES = (*TEXT_RESULTS, "shell_call_output", "computer_call_output", "mcp_approval_response")
_NEITHER_SIDE = ("additional_tools", "compaction", "compaction_trigger", "configuration_update")


def read_message(entry: Any) -> Message:
    """Reasoning, the server's own tool calls and references to them are all part of the model's turn."""
    item = mapping(entry)
    kind, content = string(item.get("type")), item.get("content")
    if is_call(item):
        return Message("assistant", calls=(read_call(item),))
    if kind == "shell_call":
        return Message("assistant", hosted=string(item.get("call_id")))
    if kind in _RESULT_TYPES or (kind.endswith("_output") and item.get("execution") == "client"):
        return Message("tool", results=(_read_result(item),))
    if kind in _NEITHER_SIDE:
        return Message("other")
    match item.get("role"):
        case "user":
            return Message("user", text_of(content), media=media_of(content))
        case "system" | "developer":
            return Message("system", text_of(content))
        case "assistant":
            return Message("assistant", text_of(content, ""))
        case None if kind or item.get("id"):
            return Message("assistant")
    return Message("other", text_of(content))


def _read_result(item: JsonObject) -> Result:
    call_id = string(item.get("call_id") or item.get("approval_request_id") or item.get("id"))
    output, failed = item.get("output"), item.get("status") == "failed"
    match item["type"]:
        case "shell_call_output":
            runs = mappings(output)
            text = "\n".join(said for run in runs for key in ("stdout", "stderr") if (said := string(run.get(key))))
            outcomes = [mapping(run.get("outcome")) for run in runs]
            return Result(call_id, text, any(end.get("type") == "timeout" or end.get("exit_code") for end in outcomes))
        case "computer_call_output":
            return Result(call_id, "", failed, media_of([output]))
        case "tool_search_output":
            return Result(call_id, "\n".join(string(tool.get("name")) for tool in mappings(item.get("tools"))))
        case "mcp_approval_response":
            return Result(call_id, dumps_text({"approve": item.get("approve"), "reason": item.get("reason")}))
    return Result(
        call_id, dumps_text(output) if isinstance(output, dict) else text_of(output), failed, media_of(output)
    )


def read_request(document: Document, transcript: Transcript) -> Request:
    extras = HistoryExtras.of(document, transcript, _note_item)
    tools = cached_tools(extras.tool_lists(document), read_tools)
    remote = extras.refers or any(member(document, key) for key in ("previous_response_id", "conversation"))
    # `tools` does not carry over from an earlier response, but tools that came as items do. So do a stored prompt's.
    unseen = (remote and (not tools or "tool_search" in tools)) or bool(member(document, "prompt"))
    wanted = mapping(mapping(member(document, "text")).get("format"))
    system = [text_of(member(document, "instructions"))]
    for entry in transcript.entries:
        if entry.message.role not in ("system", "other"):
            break
        system.append(entry.message.text)
    return Request(
        model=string(member(document, "model")),
        system="\n\n".join(filter(None, system)),
        transcript=transcript,
        tools=Toolset(tools.values(), partial=True) if unseen else tools,
        tool_choice=_read_choice(member(document, "tool_choice"), member(document, "parallel_tool_calls") is not False),
        output=read_output(wanted, wanted.get("schema")),
        stream=member(document, "stream") is True,
        remote_history=remote,
        prewarms=member(document, "generate") is False
        or mapping(member(document, "prompt_cache_options")).get("prewarm") is True,
    )


def _note_item(extras: HistoryExtras, item: JsonObject) -> None:
    if item.get("type") in TOOL_CARRIERS:
        extras.add_tools(mappings(item.get("tools")))
    elif referent(item):
        extras.refers = True


def referent(item: JsonObject) -> str:
    """The id of the stored item that this one stands for, if it is a reference."""
    return string(item.get("id")) if item.get("type") in ("item_reference", None) and "role" not in item else ""


def tool_carriers(document: Document) -> dict[int, JsonObject]:
    """The input items that add tools, by position."""
    return {at: item for at, item in items_naming(document, TOOL_CARRIERS) if item.get("type") in TOOL_CARRIERS}


def items_naming(document: Document, words: Sequence[str]) -> Iterator[tuple[int, JsonObject]]:
    """The position and value of each input item whose JSON has one of these words. No other is parsed."""
    present = [word.encode() for word in words if word.encode() in document.body]
    for at, part in enumerate(map(bytes, document.parts) if present else ()):
        if any(word in part for word in present):
            yield at, mapping(loads(part))


def _read_choice(choice: Any, parallel: bool) -> ToolChoice:
    if choice in ("none", "required"):
        return ToolChoice(choice, parallel=parallel)
    choice = mapping(choice)
    if choice.get("type") == "allowed_tools":
        names = frozenset(name_of(tool) for tool in mappings(choice.get("tools")))
        # A tool that the server runs meets the demand with no call.
        demands = choice.get("mode") == "required" and "" not in names
        return ToolChoice("required" if demands else "auto", frozenset() if "" in names else names, parallel)
    if name := name_of(choice):
        return ToolChoice("required", frozenset([name]), parallel)
    return ToolChoice(parallel=parallel)
