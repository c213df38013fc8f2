"""The tools of a Responses request: functions, free-text tools, namespaces of both, and built-in ones."""

from collections.abc import Iterator
from typing import Any

from terret.core.jsontext import JsonObject
from terret.core.tools import Tool, Toolset
from terret.dialects.responses.calls import is_hosted
from terret.dialects.tool_definitions import late_names, read_tool, redefine
from terret.dialects.untyped_json import mappings, string

TOOL_CARRIERS = ("additional_tools", "tool_search_output")
"""The input items that add tools."""

_NAMED = {"function": "function_call", "custom": "custom_tool_call"}
_CLIENT_RUN = ("local_shell", "shell", "apply_patch", "computer")
_SERVER_RUN = ("web_search", "file_search", "code_interpreter", "image_generation", "tool_search", "shell", "clock")


def name_of(tool: JsonObject) -> str:
    """What a call of this tool is named, or "" if the client does not run it."""
    kind = string(tool.get("type")) or "function"
    if kind in _NAMED:
        return string(tool.get("name"))
    if kind.startswith("computer_use"):
        return "computer"
    return kind if (kind in _CLIENT_RUN and not is_hosted(tool)) or tool.get("execution") == "client" else ""


def namespaced(lists: Any) -> Iterator[tuple[JsonObject, JsonObject]]:
    """Each tool in a list of lists, paired with its namespace, which is empty if it has none."""
    for tool in (tool for listed in lists for tool in mappings(listed)):
        space, inner = (tool, mappings(tool.get("tools"))) if tool.get("type") == "namespace" else ({}, [tool])
        yield from ((space, each) for each in inner)


def read_tools(lists: Any) -> Toolset:
    """Tools go by their bare names, as guards name them. A name that two namespaces share is held to neither schema."""
    tools: dict[str, Tool] = {}
    namespaces: dict[str, set[str]] = {}
    partial = False
    for space, wire in namespaced(lists):
        if not (name := name_of(wire)):
            partial = partial or not string(wire.get("type")).startswith(_SERVER_RUN)
            continue
        namespaces.setdefault(name, set()).add(string(space.get("name")))
        tool = read_tool(name, wire, "parameters", freeform=wire.get("type") == "custom")
        tools[name] = tool if len(namespaces[name]) == 1 else Tool(name, freeform=tool.freeform)
    own = ({**wire, "name": name_of(wire)} for _, wire in namespaced(lists[:1]))
    return Toolset(tools.values(), partial=partial, late=late_names(own, tools))


def call_templates(lists: Any) -> dict[str, JsonObject]:
    """For each tool, the `type` and other fields that a call of it must have."""
    templates: dict[str, JsonObject] = {}
    for space, wire in namespaced(lists):
        name, namespace = name_of(wire), string(space.get("name"))
        template = {"type": _NAMED.get(string(wire.get("type")) or "function", f"{name}_call")}
        template |= {"namespace": namespace} if namespace else {}
        template |= {"execution": "client"} if wire.get("execution") == "client" else {}
        # Which of two namespaces was meant is not for Terret to guess.
        templates[name] = template if templates.get(name, template) == template else {"type": template["type"]}
    return templates


def revised(listed: Any, tools: Toolset) -> list[JsonObject]:
    kept = []
    for wire in mappings(listed):
        if wire.get("type") == "namespace":
            if inner := revised(wire.get("tools"), tools):
                kept.append({**wire, "tools": inner})
        elif not (name := name_of(wire)):
            kept.append(wire)
        elif tool := tools.get(name):
            kept.append(_redefined(wire, tool))
    return kept


def _redefined(wire: JsonObject, tool: Tool) -> JsonObject:
    if "name" not in wire:
        return wire
    own = string(wire.get("description"))
    if (
        tool.schema is None
        and not tool.description.startswith(own)
        and (wire.get("parameters") or not tool.description)
    ):
        # A name that two namespaces share was read with no description, so the new one is only Terret's note.
        return {**wire, "description": f"{own}\n\n{tool.description}"} if tool.description else wire
    redefine(wire, tool, "parameters")
    return wire
