"""The part of a tool's schema that every server's grammar takes: types, fields and choices, with no references.

Bounds and patterns are left to validation. Servers refuse many patterns, and a grammar that enforced a maximum of 100
would turn the 500 that the model meant into a valid 50. What cannot be expressed becomes `{}`, which allows anything.
Steering is another matter: there the operator means to make the model choose.
"""

from itertools import count
from typing import Any

from terret.core.jsontext import JsonObject
from terret.core.validators import node_at, path_of
from terret.layers.grammar_pattern import grammar_pattern

_SCALARS = ("null", "boolean", "integer", "number", "string")
_LISTS_FIELDS_ELSEWHERE = ("patternProperties", "anyOf", "oneOf", "allOf", "$ref", "then", "dependentSchemas")
_MOST_NODES = 2000
_MOST_DEPTH = 16


def grammar_schema(schema: JsonObject) -> JsonObject:
    return _Simplifier(schema).simplified(schema, 0)


def narrowed(node: JsonObject, keys: list[str], limit: JsonObject) -> JsonObject:
    """A copy of a simplified schema, with steering's `enum` or `pattern` on the field that the keys lead to."""
    if (
        not keys
        and "enum" in limit
        and (node.get("type") != "array" or any(isinstance(v, list) for v in limit["enum"]))
    ):
        arrays = [narrowed(each, keys, limit) for each in node.get("anyOf", ()) if each.get("type") == "array"]
        return {"anyOf": [limit, *arrays]} if arrays else limit
    if "anyOf" in node:
        options = [narrowed(option, keys, limit) for option in node["anyOf"] if option != {"type": "null"}]
        return {"anyOf": options} if options else node
    if node.get("type") == "array":
        return {**node, "items": narrowed(node.get("items", {}), keys, limit)}
    if keys and node.get("type") == "object":
        key, properties = keys[0], node.get("properties", {})
        required = dict.fromkeys([*node.get("required", ()), key])
        field = narrowed(properties.get(key, {}), keys[1:], limit)
        return {**node, "properties": {**properties, key: field}, "required": list(required)}
    if not keys and node in ({}, {"type": "string"}) and (pattern := grammar_pattern(limit["pattern"])):
        return {"type": "string", "pattern": pattern}
    return node


class _Simplifier:
    def __init__(self, root: JsonObject) -> None:
        self._root, self._nodes = root, count()

    def simplified(self, node: object, depth: int) -> JsonObject:
        if not isinstance(node, dict) or depth > _MOST_DEPTH or next(self._nodes) > _MOST_NODES:
            return {}
        options: list[JsonObject]
        if choices := [node["const"]] if "const" in node else _listed(node.get("enum")):
            options = [{"enum": choices}]
        elif "properties" not in node and (alternatives := self._alternatives(node)):
            options = [self.simplified(alternative, depth + 1) for alternative in alternatives]
        else:
            kinds = _listed(node.get("type")) or [node.get("type", "object" if "properties" in node else None)]
            options = [self._typed(kind, node, depth) for kind in kinds]
        if node.get("nullable") is True:
            options.append({"type": "null"})
        if not all(options):
            return {}
        return options[0] if len(options) == 1 else {"anyOf": options}

    def _alternatives(self, node: JsonObject) -> list[Any]:
        if isinstance(reference := node.get("$ref"), str):
            path = path_of(reference)
            return [None if path is None else node_at(self._root, path)]
        wrapped = _listed(node.get("allOf"))
        return wrapped if len(wrapped) == 1 else _listed(node.get("anyOf") or node.get("oneOf"))

    def _typed(self, kind: object, node: JsonObject, depth: int) -> JsonObject:
        if kind == "object":
            return self._object(node, depth)
        if kind == "array":
            items = {} if "prefixItems" in node else self.simplified(node.get("items"), depth + 1)
            return {"type": "array", "items": items} if items else {"type": "array"}
        return {"type": kind} if kind in _SCALARS else {}

    def _object(self, node: JsonObject, depth: int) -> JsonObject:
        """Fields that the schema does not list are shut out, unless it asks for them or may list them elsewhere."""
        listed = node.get("properties")
        if not isinstance(listed, dict):
            return {"type": "object", "additionalProperties": True}
        required = [key for key in _listed(node.get("required")) if isinstance(key, str)]
        properties = {key: self.simplified(listed.get(key), depth + 1) for key in dict.fromkeys([*listed, *required])}
        asks_for_more = node.get("additionalProperties", depth > 0 and not listed) is not False
        is_open = asks_for_more or any(keyword in node for keyword in _LISTS_FIELDS_ELSEWHERE)
        return {"type": "object", "properties": properties, "required": required, "additionalProperties": is_open}


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
