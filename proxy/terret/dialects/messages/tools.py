"""A contract's changes to the tools of a Messages request, and to what refers to them."""

from typing import Any

from terret.core.jsontext import JsonObject, loads
from terret.core.request import Document
from terret.core.tools import Toolset
from terret.core.validators import compiled, judged
from terret.dialects.messages.request import is_callable, is_custom
from terret.dialects.splice import Splice
from terret.dialects.tool_definitions import offer, redefine
from terret.dialects.untyped_json import mapping, mappings, member, string

_REFERRING = (b'"tool_reference"', b'"tool_definition"')
_HOLDERS = ("content", "tool_references", "tool_changes")


def retool(splice: Splice, document: Document, tools: Toolset) -> None:
    offer(splice, tools, _revised)
    if not any(word in document.body for word in _REFERRING):
        return
    # The server refuses a history that refers to a tool which is not on offer.
    hideable = {string(wire.get("name")): is_callable(wire) for wire in mappings(member(document, "tools"))}
    for at, part in enumerate(map(bytes, document.parts)):
        if any(word in part for word in _REFERRING) and _follow(loads(part), tools, hideable):
            _follow(message := splice.entry(at), tools, hideable)
            if not message["content"]:
                splice.drop(at)


def _follow(holder: Any, tools: Toolset, hideable: dict[str, bool]) -> bool:
    """Fit the tools that a message names or defines to `tools`, in place. Whether that changed anything."""
    changed = False
    for key in _HOLDERS:
        if isinstance(inner := mapping(holder).get(key), list):
            kept = [block for block in inner if not _is_hidden(mapping(block), tools, hideable)]
            holder[key], changed = kept, changed or len(kept) < len(inner)
        for block in holder[key] if isinstance(inner, list) else [inner] if isinstance(inner, dict) else ():
            wire = mapping(mapping(mapping(block).get("tool")).get("definition"))
            changed |= _redefine(wire, tools) | _follow(block, tools, hideable)
    return changed


def _is_hidden(block: JsonObject, tools: Toolset, hideable: dict[str, bool]) -> bool:
    named = mapping(block.get("tool")) or block
    if definition := mapping(named.get("definition")):
        return is_callable(definition) and definition["name"] not in tools
    name = string(named.get("tool_name") or named.get("name"))
    return named.get("type") == "tool_reference" and name not in tools and hideable.get(name, not tools.partial)


def _revised(listed: Any, tools: Toolset) -> list[JsonObject]:
    kept: list[JsonObject] = []
    for wire in mappings(listed):
        _redefine(wire, tools)
        if not is_callable(wire) or wire["name"] in tools:
            kept.append(wire)
        elif kept and wire.get("cache_control") and not kept[-1].get("defer_loading"):
            kept[-1]["cache_control"] = wire["cache_control"]
    if 0 < len(kept) < len(listed) and all(wire.get("defer_loading") for wire in kept):
        del kept[0]["defer_loading"]  # the server refuses a list in which every tool is deferred
    return kept


def _redefine(wire: JsonObject, tools: Toolset) -> bool:
    """The server refuses an example that does not fit its schema, so one that a limit rules out is dropped."""
    if not (is_custom(wire) and (tool := tools.get(string(wire.get("name"))))):
        return False
    before = dict(wire)
    redefine(wire, tool, "input_schema")
    examples, tightened = mappings(wire.get("input_examples")), wire.get("input_schema") != before.get("input_schema")
    if examples and tightened:
        schema = compiled(tool.schema, formats=True)
        wire["input_examples"] = [each for each in examples if schema and judged(schema.is_valid, each)]
        if not wire["input_examples"]:
            del wire["input_examples"]
    return wire != before
