"""The tools and the system prompt as the model is to see them."""

from typing import Any

from msgspec.structs import replace

from terret.core.edits import Edit, Retool, SystemNote
from terret.core.jsontext import JsonObject, dumps, dumps_text, loads
from terret.core.tools import Tool, Toolset
from terret.core.weak_cache import weak_cache
from terret.core.wording import Wording
from terret.layers.context import LayerContext
from terret.layers.contract.paths import declaration, split
from terret.policy.rules import Rules
from terret.policy.sections.contract import Parameter, ToolContract

_OF_LISTS = ("minItems", "maxItems")
"""Every other limit on a list applies to its entries."""


def contracted(tools: Toolset, rules: Rules, chosen: frozenset[str] = frozenset()) -> Toolset:
    """`chosen` names the tools that `tool_choice` asks for, which stay even if hidden: a server would refuse."""
    if not rules.contract.tools and not rules.contract.hide:
        return tools
    changed = _contracted(tools, rules, chosen)
    return tools if changed is None else changed


def contract_edits(context: LayerContext) -> list[Edit]:
    notes = context.rules.contract.system
    edits: list[Edit] = [SystemNote("\n\n".join(note.strip() for note in notes), "contract")] if notes else []
    if context.rules.syntax:
        edits += (
            SystemNote(terms, "contract") for terms in _terms_as_text(context.rules.syntax.toolset, context.rules)
        )
    elif not context.syntax and context.tools != context.request.tools:
        edits.append(Retool(context.tools, "contract"))
    return edits


@weak_cache(2)
def _terms_as_text(declared: Toolset, rules: Rules) -> tuple[str, ...]:
    """An agent with text actions sends no tool list to edit, so what would have changed in it is said."""
    unlisted = [Tool(name) for name in rules.contract.tools if declared.partial and name not in declared]
    tools = Toolset([*declared.values(), *unlisted])
    told, say = contracted(tools, rules), rules.wording.say
    said = [say("contract.hidden", tool=name) for name in tools if name not in told]
    for name, tool in told.items():
        schema = say("contract.limits", limits=dumps_text(tool.schema)) if tool.schema != tools[name].schema else ""
        if terms := f"{tool.description} {schema}".strip():
            said.append(say("actions.contract", tool=name, terms=terms))
    return ("\n".join(said),) if said else ()


@weak_cache(2)
def _contracted(tools: Toolset, rules: Rules, chosen: frozenset[str]) -> Toolset | None:
    contract = rules.contract
    shown = [
        _under_contract(tool, contract.tools[entry], rules.wording)
        if (entry := contract.entry_for(name, tools))
        else tool
        for name, tool in tools.items()
        if name in chosen or not contract.hides(name, tools)
    ]
    changed = Toolset(shown, partial=tools.partial)
    return None if changed == tools else changed


def _under_contract(tool: Tool, terms: ToolContract, wording: Wording) -> Tool:
    schema = loads(dumps(tool.schema), exact=True) if terms.parameters else tool.schema
    notes, demands = list(terms.note), []
    for path, parameter in terms.parameters.items():
        place = declaration(schema, path)
        left = _tighten(*place, parameter, tool.strict) if place else parameter.limits()
        said = [*parameter.note, *([wording.say("contract.limits", limits=dumps_text(left))] if left else [])]
        required_in_words = parameter.required and (tool.strict or not place)
        # In a tool's own schema a format is only a remark.
        unenforced = left | ({"format": parameter.format} if parameter.format else {})
        if unenforced or required_in_words:
            demands.append(limits_schema(split(path, schema), unenforced, required_in_words))
        if required_in_words:
            notes.append(wording.say("contract.required", parameter=path))
        if said and place:
            node = place[0]["properties"][place[1]]
            node["description"] = _appended(node.get("description"), said)
        elif said:
            notes.append(wording.say("contract.parameter", parameter=path, note=" ".join(said)))
    description = _appended(tool.description, notes)
    return replace(tool, description=description, schema=schema, demands={"allOf": demands} if demands else None)


def limits_schema(keys: list[str], limits: JsonObject, required: bool) -> JsonObject:
    """A schema that holds only these limits, whether each key of the path leads to one value or to a list."""
    of_entries = {keyword: limit for keyword, limit in limits.items() if keyword not in _OF_LISTS}
    if "enum" in of_entries:
        of_entries["enum"] = [*limits["enum"], None]
    of_list = {"items": of_entries, **{keyword: limits[keyword] for keyword in _OF_LISTS if keyword in limits}}
    value = {"if": {"type": "array"}, "then": of_list, "else": of_entries}
    if required:
        value["not"] = {"type": "null"}
    demand: JsonObject = {"properties": {keys[-1]: value}, "required": keys[-1:] if required else []}
    for key in reversed(keys[:-1]):
        demand = {"properties": {key: {**demand, "items": demand}}}
    return demand


def _appended(description: Any, notes: list[str]) -> str:
    first = [description] if description and isinstance(description, str) else []
    return "\n\n".join([*first, *(note.strip() for note in notes)])


def _tighten(parent: JsonObject, key: str, parameter: Parameter, strict: bool) -> JsonObject:
    """Write the limits into the schema, and return those that it cannot take."""
    required = parent.get("required", [])
    if parameter.required and not strict and isinstance(required, list) and key not in required:
        parent["required"] = [*required, key]
    left = {}
    for keyword, limit in parameter.limits().items():
        node = _limited_node(parent["properties"][key], keyword)
        # Servers that enforce a schema differ in the keywords that they accept, but all of them accept `enum`.
        tighter = None if strict and keyword != "enum" else _tighter(node, keyword, limit)
        if tighter is None:
            left[keyword] = limit
        else:
            node[keyword] = tighter
    return left


def _limited_node(node: JsonObject, keyword: str) -> JsonObject:
    while keyword not in _OF_LISTS and isinstance(node.get("items"), dict):
        node = node["items"]
    return node


def _tighter(node: JsonObject, keyword: str, limit: Any) -> Any:
    """The keyword's value under both the tool's limit and the policy's, or None if one value cannot say it."""
    declared, own = node.get("type"), node.get(keyword)
    if not isinstance(declared, str) or (declared == "array" and keyword not in _OF_LISTS):
        return None
    if keyword == "enum":
        values = [dumps_text(v) if declared == "string" and not isinstance(v, str) else v for v in limit]
        return [value for value in own if value in values] or None if isinstance(own, list) else values
    if own is None or own == limit:
        return limit
    if isinstance(own, int | float) and keyword.startswith(("min", "max")):
        return max(own, limit) if keyword.startswith("min") else min(own, limit)
    return None
