"""A parameter's dotted path, followed through a schema or through arguments. It passes through lists."""

from collections.abc import Iterator
from typing import Any

from terret.core.jsontext import JsonObject


def split(path: str, schema: JsonObject | None) -> list[str]:
    """A parameter's own name may hold a dot."""
    properties = (schema or {}).get("properties")
    return [path] if isinstance(properties, dict) and path in properties else path.split(".")


def _entry_schema(schema: Any) -> Any:
    while isinstance(schema, dict) and isinstance(schema.get("items"), dict):
        schema = schema["items"]
    return schema


def declaration(schema: JsonObject | None, path: str) -> tuple[JsonObject, str] | None:
    """The object schema that declares the parameter, and its key. None behind a `$ref`, which others may share."""
    node: Any = schema
    for key in split(path, schema):
        parent = _entry_schema(node)
        properties = parent.get("properties") if isinstance(parent, dict) else None
        node = properties.get(key) if isinstance(properties, dict) else None
        if not isinstance(node, dict) or "$ref" in node:
            return None
    return parent, key


def holders(arguments: JsonObject, schema: JsonObject | None, path: str) -> Iterator[tuple[JsonObject, str]]:
    """Each object in the arguments where the parameter belongs, with its key."""
    *above, key = split(path, schema)
    level = [arguments]
    for name in above:
        level = [item for holder in level for item in _leaves(holder.get(name)) if isinstance(item, dict)]
    return ((holder, key) for holder in level)


def _leaves(value: Any) -> list[Any]:
    return [leaf for item in value for leaf in _leaves(item)] if isinstance(value, list) else [value]
