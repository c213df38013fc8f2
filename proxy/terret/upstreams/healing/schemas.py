"""Tool schemas in a form that the server takes.

A schema is only ever loosened here. Calls are still checked against the client's own, so nothing is lost but the
server's help, and what was taken out is put in a description for the model.
"""

import re
from collections.abc import Callable
from typing import Any

from msgspec import Raw

from terret.core.jsontext import JsonObject, dumps, dumps_text, loads
from terret.core.lru import Lru
from terret.core.request import Document
from terret.core.wording import Wording
from terret.dialects.healing import Demand, HealingContext
from terret.dialects.untyped_json import mapping, mappings, string, without
from terret.upstreams.healing.profiles import SCHEMA_DEMANDS

_COMBINATORS = ("allOf", "anyOf", "oneOf")
_HOLD_SCHEMAS = (*_COMBINATORS, "items", "prefixItems", "additionalProperties", "not", "if", "then", "else")
_NAME_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions")
_REFERENCES_FOLLOWED = 200
"""For one tool. Definitions that each use the next one twice would otherwise double the schema at every level."""

_GEMINI_LIMITS = ("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems", "pattern")
_GEMINI_KEYS = {
    *("type", "format", "title", "description", "nullable", "enum", "default", "example", "items", "anyOf"),
    *("properties", "required", "propertyOrdering", "minProperties", "maxProperties", *_GEMINI_LIMITS),
}
_GEMINI_FORMATS = ("enum", "date-time", "int32", "int64", "float", "double")
_NOT_WORTH_DESCRIBING = ("$schema", "$id", "$comment", "$defs", "definitions", "additionalProperties")
_TYPE_NAMES = {str: "string", bool: "boolean", int: "integer", list: "array", dict: "object"}

_MOST_REPETITIONS = 1000
"""llama.cpp refuses a grammar that repeats a rule 2,000 times, or fewer if repetitions are nested."""
_BEYOND_GRAMMAR = re.compile(r"\\[dDwWsSbBpP1-9]|\(\?(?!:)")
_FITTED: Lru[tuple[bytes, Demand, str], bytes] = Lru(8_000_000)
"""Every turn sends the same tools again. Empty for a list that needs no change."""


class _SchemaFitter:
    """Fits one tool's schema to a server's demands. The original is left unchanged."""

    def __init__(self, root: JsonObject, demands: Demand, wording: Wording) -> None:
        self._root, self._demands, self._wording = root, demands, wording
        self._references_left = _REFERENCES_FOLLOWED

    def fitted(self) -> JsonObject:
        schema = self._root
        if Demand.OBJECT_SCHEMA in self._demands:
            schema = self._as_one_object(schema)
        if Demand.ARRAY_ITEMS in self._demands and "properties" not in schema:
            schema = {**schema, "properties": {}}
        return self._walk(schema, ())

    def _walk(self, node: JsonObject, within: tuple[str, ...]) -> JsonObject:
        """`within` lists the references that were followed to get here."""
        if Demand.OPENAPI_SCHEMA in self._demands:
            node, within = self._resolved(node, within)
        rules: dict[Demand, Callable[[JsonObject], JsonObject]] = {
            Demand.CURRENT_SCHEMA: _in_current_draft,
            Demand.NO_BOOLEAN_SCHEMA: _without_booleans,
            Demand.OPENAPI_SCHEMA: self._as_openapi,
            Demand.ARRAY_ITEMS: _with_items,
            Demand.GRAMMAR_SCHEMA: self._within_grammar,
        }
        for demand, rule in rules.items():
            if demand in self._demands:
                node = rule(node)

        def inner(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(inner, value))
            return self._walk(value, within) if isinstance(value, dict) else value

        walked = {key: inner(node[key]) for key in _HOLD_SCHEMAS if key in node}
        for key in _NAME_SCHEMAS:
            if named := mapping(node.get(key)):
                walked[key] = {name: inner(value) for name, value in named.items()}
        return node | walked

    def _resolved(self, node: JsonObject, within: tuple[str, ...] = ()) -> tuple[JsonObject, tuple[str, ...]]:
        """The node with what it refers to in place of its `$ref`. A definition inside itself keeps only its type."""
        if len(only := mappings(node.get("allOf"))) == 1:
            node = only[0] | without(node, "allOf")
        while reference := string(node.get("$ref")):
            target = self._root if reference.startswith("#") else {}
            for key in reference.split("/")[1:]:
                target = mapping(target.get(key.replace("~1", "/").replace("~0", "~")))
            self._references_left -= 1
            if reference in within or self._references_left < 0:
                target = {"type": target.get("type", "object")}
            node, within = target | without(node, "$ref"), (*within, reference)
        return node, within

    def _as_one_object(self, root: JsonObject) -> JsonObject:
        """Alternatives at the top become one object, with the properties of them all."""
        refused = [key for key in (*_COMBINATORS, "not", "enum", "const") if key in root]
        if root.get("type") == "object" and not refused:
            return root
        root = self._resolved(root)[0]
        properties, required = self._members(root, 0)
        loose = without(self._moved_to_description(root, *refused), "additionalProperties") if refused else root
        return loose | {"type": "object", "properties": properties} | ({"required": required} if required else {})

    def _members(self, node: JsonObject, depth: int) -> tuple[JsonObject, list[str]]:
        """Every property that the node or a branch of it declares, and the names that are required in any case."""
        own, required = mapping(node.get("properties")), _required(node)
        forms: dict[str, list[Any]] = {}
        for key in _COMBINATORS if depth < len(_COMBINATORS) else ():
            branches = [self._members(self._resolved(each)[0], depth + 1) for each in mappings(node.get(key))]
            for properties, needed in branches:
                required += (name for name in needed if key == "allOf" or all(name in each for _, each in branches))
                for name, form in properties.items():
                    if form not in forms.setdefault(name, []):
                        forms[name].append(form)
        merged = {name: each[0] if len(each) == 1 else {"anyOf": each} for name, each in forms.items()}
        return own | {name: form for name, form in merged.items() if not own.get(name)}, list(dict.fromkeys(required))

    def _as_openapi(self, node: JsonObject) -> JsonObject:
        """Gemini reads a schema into a fixed structure, and refuses any field or value that has no place in it."""
        node = dict(node)
        if "oneOf" in node and "anyOf" not in node:
            node["anyOf"] = node.pop("oneOf")
        if "const" in node:
            node["enum"] = [node.pop("const")]
        values = node["enum"] if isinstance(node.get("enum"), list) else []
        if values and "type" not in node:
            node["type"] = list(dict.fromkeys(_TYPE_NAMES.get(type(v), "number") for v in values if v is not None))
        if isinstance(node.get("type"), list):
            kinds = node.pop("type")
            named = [{"type": kind} for kind in kinds if kind != "null"]
            node = (named[0] if len(named) == 1 else {"anyOf": named} if named else {}) | node
            node |= {"nullable": True} if "null" in kinds else {}
        if "required" in node:
            node["required"] = [name for name in _required(node) if name in mapping(node.get("properties"))]
        if node.get("type") == "array" and not mapping(node.get("items")):
            node["items"] = {"anyOf": [{"type": kind} for kind in ("string", "number", "boolean", "object")]}
        refused = [key for key in node if key not in _GEMINI_KEYS]
        if values and not (node.get("type") == "string" and all(map(string, values))):
            refused.append("enum")
        if node.get("format", "enum") not in _GEMINI_FORMATS:
            refused.append("format")
        return self._moved_to_description(node, *refused)

    def _within_grammar(self, node: JsonObject) -> JsonObject:
        """llama.cpp turns schemas into a grammar, and fails the request for one that it cannot."""
        bounds = ("minLength", "maxLength", "minItems", "maxItems")
        refused = [key for key in bounds if isinstance(node.get(key), int) and node[key] > _MOST_REPETITIONS]
        pattern = string(node.get("pattern"))
        if pattern and (pattern[0] != "^" or pattern[-1] != "$" or _BEYOND_GRAMMAR.search(pattern)):
            refused.append("pattern")
        return self._moved_to_description(node, *refused)

    def _moved_to_description(self, node: JsonObject, *keys: str) -> JsonObject:
        """The node with these keywords moved into its description."""
        rest = without(node, *keys)
        if moved := {key: node[key] for key in keys if key in node and key not in _NOT_WORTH_DESCRIBING}:
            said = self._wording.say("healing.schema", schema=dumps_text(moved))
            rest["description"] = f"{string(node.get('description'))} {said}".lstrip()
        return rest


def _in_current_draft(node: JsonObject) -> JsonObject:
    """Forms from old drafts, and the nulls that Go writes for empty fields, are invalid in JSON Schema 2020-12."""
    node = {key: value for key, value in node.items() if value is not None or key in ("default", "const")}
    if not isinstance(node.get("required", []), list):
        del node["required"]
    if isinstance(node.get("items"), list):
        node["prefixItems"] = node.pop("items")
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(node.get(exclusive), bool) and node.pop(exclusive) and bound in node:
            node[exclusive] = node.pop(bound)
    return node


def _without_booleans(node: JsonObject) -> JsonObject:
    """`true` is a schema that takes anything, but not to a server that reads each property as an object."""
    properties = mapping(node.get("properties"))
    if any(isinstance(form, bool) for form in properties.values()):
        kept: JsonObject = {key: {} if form is True else form for key, form in properties.items() if form is not False}
        node = node | {"properties": kept}
    return node | {"items": {}} if node.get("items") is True else node


def _with_items(node: JsonObject) -> JsonObject:
    kinds = node.get("type")
    is_array = kinds == "array" or (isinstance(kinds, list) and "array" in kinds)
    return node | {"items": {}} if is_array and "items" not in node else node


def _required(node: JsonObject) -> list[str]:
    names = node.get("required")
    return list(filter(string, names)) if isinstance(names, list) else []


def with_fitting_schemas(document: Document, healing: HealingContext) -> bytes | None:
    """The request's body with other schemas, or None if the server takes them as they are."""
    name = "tools" if "tools" in document.fields else "functions"
    if name not in document.fields or not healing.demands & SCHEMA_DEMANDS:
        return None
    listed = bytes(document.fields[name])
    key = listed, healing.demands, healing.wording.say("healing.schema")
    if (fitted := _FITTED.get(key)) is None:
        tools = loads(listed, exact=True)
        fitted = dumps(tools) if _fit_each(tools, healing) else b""
        _FITTED.put(key, fitted, len(listed) + len(fitted) + 200)
    if not fitted:
        return None
    healing.record("schema")
    return dumps({**document.fields, name: Raw(fitted)})


def _fit_each(tools: Any, healing: HealingContext) -> int:
    """Change the tools in place, those in a namespace too, and count the changes."""
    return sum(
        _fit(mapping(tool.get("function")) or tool, healing) + _fit_each(tool.get("tools"), healing)
        for tool in mappings(tools)
    )


def _fit(definition: JsonObject, healing: HealingContext) -> bool:
    key = "input_schema" if "input_schema" in definition else "parameters"
    schema = definition.get(key)
    if not isinstance(schema, dict) or (not schema and key == "parameters"):  # it stands for no parameters
        return False
    fitted = _SchemaFitter(schema, healing.demands, healing.wording).fitted()
    if fitted == schema:
        return False
    definition[key] = fitted
    if definition.get("strict"):  # a loosened schema does not meet the rules of strict mode
        definition["strict"] = False
    return True
