"""Telling in advance when the validator would take exponential time. Once it has begun, it cannot be stopped."""

from collections.abc import Iterator
from typing import Any

from terret.core.jsontext import JsonObject, dumps
from terret.core.validators import node_at, path_of

_MOST_STEPS = 5_000
_BYTES_PER_STEP = 200
_UNKNOWN = object()
"""Where a reference leads that cannot be followed here. It may cost anything."""
_UNEVALUATED = ("unevaluatedProperties", "unevaluatedItems")
_IN_PLACE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else")
_ANY_MEMBER = ("additionalProperties", "unevaluatedProperties")
_ANY_ITEM = ("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains")


class SchemaCost:
    def __init__(self, root: JsonObject) -> None:
        self._root = root
        self._named = {
            prefix + node[keyword]: node
            for node in _objects(root)
            for prefix, keyword in (("", "$id"), ("#", "$anchor"), ("#", "$dynamicAnchor"))
            if isinstance(node.get(keyword), str)
        }

    def can_list_errors(self, node: Any, value: Any) -> bool:
        """A union's error holds those of all its branches, each with a copy of the value, however often it recurs."""
        steps, ahead = _MOST_STEPS + len(dumps(value)), [(node, value, False, frozenset[int]())]
        while ahead and steps > 0:
            node, value, in_union, above = ahead.pop()
            if node is _UNKNOWN:
                return False
            steps -= 1 + (len(dumps(value)) // _BYTES_PER_STEP if in_union else 0)
            if isinstance(node, dict) and id(node) not in above:
                in_union, above = in_union or "anyOf" in node or "oneOf" in node, above | {id(node)}
                ahead += ((inner, value, in_union, above) for inner in self._in_place(node))
                ahead += ((inner, part, in_union, frozenset()) for inner, part in _within(node, value))
        return not ahead

    def can_validate(self) -> bool:
        """Each `unevaluated…` keyword has all that is below it judged again, so nested ones multiply."""
        steps = _MOST_STEPS
        ahead = [(node, 1, frozenset[int]()) for node in _objects(self._root) if _tracks(node)]
        while ahead and steps > 0:
            node, times, above = ahead.pop()
            if node is _UNKNOWN:
                return False
            steps -= times
            if isinstance(node, dict) and id(node) not in above:
                below = [*self._in_place(node), *_listed(node, _ANY_MEMBER + _ANY_ITEM), *_mapped(node, "properties")]
                ahead += ((inner, times * (2 if _tracks(node) else 1), above | {id(node)}) for inner in below)
        return not ahead

    def _in_place(self, node: JsonObject) -> Iterator[Any]:
        """The subschemas that apply to the same value."""
        yield from _listed(node, _IN_PLACE)
        yield from _mapped(node, "dependentSchemas")
        yield from _mapped(node, "dependencies")
        for reference in (node.get(keyword) for keyword in ("$ref", "$dynamicRef", "$recursiveRef")):
            if isinstance(reference, str):
                path = path_of(reference)
                target = self._named.get(reference) if path is None else node_at(self._root, path)
                yield _UNKNOWN if target is None else target


def _within(node: JsonObject, value: Any) -> Iterator[tuple[Any, Any]]:
    """Each member or item of the value, with each subschema that may apply to it."""
    if isinstance(value, list):
        yield from ((inner, item) for inner in _listed(node, _ANY_ITEM) for item in value)
    elif isinstance(value, dict):
        declared = node["properties"] if isinstance(node.get("properties"), dict) else {}
        yield from ((declared[key], member) for key, member in value.items() if key in declared)
        for inner in (*_listed(node, _ANY_MEMBER), *_mapped(node, "patternProperties")):
            yield from ((inner, member) for member in value.values() if isinstance(inner, dict))


def _tracks(node: JsonObject) -> bool:
    return any(keyword in node for keyword in _UNEVALUATED)


def _listed(node: JsonObject, keywords: tuple[str, ...]) -> Iterator[Any]:
    for keyword in keywords:
        if keyword in node:
            yield from node[keyword] if isinstance(node[keyword], list) else [node[keyword]]


def _mapped(node: JsonObject, keyword: str) -> Iterator[Any]:
    return iter(node[keyword].values() if isinstance(node.get(keyword), dict) else ())


def _objects(root: Any) -> Iterator[JsonObject]:
    ahead = [root]
    while ahead:
        if isinstance(node := ahead.pop(), dict):
            yield node
            ahead += node.values()
        elif isinstance(node, list):
            ahead += node
