"""Compiles clients' schemas, whatever state they are in. Nothing is fetched, and patterns match in linear time."""

from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import unquote

import jsonschema_rs
from jsonschema_rs import Validator

from terret.core.jsontext import JsonObject

T = TypeVar("T")

_LINEAR = jsonschema_rs.RegexOptions()
_ONE = frozenset({"items", "additionalProperties", "propertyNames"})
_LISTS = frozenset({"allOf", "anyOf", "prefixItems"})
_MAPS = frozenset({"properties", "dependentSchemas", "$defs", "definitions"})
_ASSERTIONS = frozenset(
    {"type", "enum", "const", "required", "dependentRequired", "pattern", "format", "multipleOf", "uniqueItems"}
    | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}
    | {end + what for end in ("min", "max") for what in ("Length", "Items", "Properties")}
)


def compiled(schema: Any, *, formats: bool = False, registry: jsonschema_rs.Registry | None = None) -> Validator | None:
    try:
        return jsonschema_rs.validator_for(
            schema, offline=True, pattern_options=_LINEAR, validate_formats=formats, registry=registry
        )
    except (ValueError, jsonschema_rs.ReferencingError):
        return None


def registry_of(uri: str, schema: JsonObject) -> jsonschema_rs.Registry | None:
    try:
        return jsonschema_rs.Registry([(uri, schema)], retriever=_refuse)
    except (ValueError, jsonschema_rs.ReferencingError):
        return None


def _refuse(uri: str) -> Any:
    raise LookupError(uri)


def judged(judge: Callable[[Any], T], value: Any) -> T:
    """The validator cannot hold a lone surrogate, so it is shown a stand-in of the same length."""
    try:
        return judge(value)
    except UnicodeEncodeError:
        return judge(_encodable(value))


def _encodable(value: Any) -> Any:
    if isinstance(value, str):
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if isinstance(value, dict):
        return {_encodable(key): _encodable(item) for key, item in value.items()}
    return [_encodable(item) for item in value] if isinstance(value, list) else value


def path_of(reference: Any) -> tuple[str, ...] | None:
    """The steps of a `$ref` that points into its own schema."""
    if not isinstance(reference, str) or not (reference == "#" or reference.startswith("#/")):
        return None
    return tuple(step.replace("~1", "/").replace("~0", "~") for step in unquote(reference).split("/")[1:])


def node_at(root: Any, path: tuple[str, ...]) -> Any:
    """The part of a schema at a path, or None."""
    node = root
    for step in path:
        if isinstance(node, list) and step.isdecimal() and int(step) < len(node):
            node = node[int(step)]
        elif isinstance(node, dict):
            node = node.get(step)
        else:
            return None
    return node


def salvaged(schema: JsonObject) -> JsonObject:
    """What can be enforced of a schema that cannot be compiled as it is, or that uses OpenAPI's `nullable`.

    It never refuses what the schema would allow, so keywords under which a looser part makes a stricter whole
    (`not`, `if`, the "only one" of `oneOf`) are left out too.
    """
    referrers: list[JsonObject] = []
    root = _sound(schema, referrers)
    for node in referrers:
        path = path_of(node["$ref"])
        if path is None or not isinstance(node_at(root, path), dict):
            del node["$ref"]
    return root


def _sound(node: Any, referrers: list[JsonObject]) -> JsonObject:
    if not isinstance(node, dict):
        return {"not": {}} if node is False else {}
    kept: JsonObject = {}
    for key, value in node.items():
        keyword = "anyOf" if key == "oneOf" else key
        if (part := _sound_part(keyword, value, referrers)) is not None:
            kept[keyword] = part
    if "patternProperties" in node:
        kept.pop("additionalProperties", None)
    if "$ref" in kept:
        referrers.append(kept)
    return _nullable(kept) if node.get("nullable") is True else kept


def _sound_part(keyword: str, value: Any, referrers: list[JsonObject]) -> Any:
    if keyword in _ONE:
        return value if isinstance(value, bool) else _sound(value, referrers)
    if keyword in _LISTS and isinstance(value, list) and value:
        return [_sound(item, referrers) for item in value]
    if keyword in _MAPS and isinstance(value, dict):
        return {name: _sound(item, referrers) for name, item in value.items()}
    return value if keyword == "$ref" or (keyword in _ASSERTIONS and compiled({keyword: value})) else None


def _nullable(node: JsonObject) -> JsonObject:
    definitions: JsonObject = {key: node.pop(key) for key in ("$defs", "definitions") if key in node}
    return {"anyOf": [node, {"type": "null"}], **definitions}
