"""The JSON Schema of a policy file, for editors. It is made from the sections, and is as lenient as the loader."""

import ast
import inspect
import json
from itertools import pairwise
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from msgspec import NODEFAULT, Struct
from msgspec.structs import fields

from terret.core.jsontext import JsonObject
from terret.policy.document import Sections

FILE = "terret.schema.json"

_TYPES = {bool: "boolean", int: "integer", float: "number", NoneType: "null"}
_BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "description": "description"}
_TEXT = {"type": ["string", "number", "boolean"]}
"""Where text is expected, `404` and `true` are read as text."""


def schema_text() -> str:
    definitions: JsonObject = {}
    root = _section(Sections, definitions) | {"description": "A Terret policy, or its tests."}
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", **root, "definitions": definitions}
    return json.dumps(schema, indent=1, ensure_ascii=False) + "\n"


def _schema(hint: Any, definitions: JsonObject) -> JsonObject:
    origin, inner = get_origin(hint), get_args(hint)
    if origin is Annotated:
        bounds = {word: value for name, word in _BOUNDS.items() if (value := getattr(inner[1], name)) is not None}
        return _schema(inner[0], definitions) | bounds
    if origin in (Union, UnionType):
        return {"anyOf": [_schema(option, definitions) for option in inner]}
    if origin is Literal:
        return {"enum": list(inner)}
    if origin is tuple:
        entry = _schema(inner[0], definitions)
        return {"anyOf": [{"type": "array", "items": entry}, entry]} if entry else {}
    if origin is dict:
        return {"type": "object", "additionalProperties": _schema(inner[1], definitions)}
    if hint is Any:
        return {}
    if issubclass(hint, Struct):
        definitions[hint.__name__] = _section(hint, definitions)
        return {"allOf": [{"$ref": f"#/definitions/{hint.__name__}"}]}
    return {"type": _TYPES[hint]} if hint in _TYPES else dict(_TEXT)


def _section(section: type[Struct], definitions: JsonObject) -> JsonObject:
    described, properties = _descriptions(section), {}
    for field in fields(section):
        schema = properties[field.encode_name] = _schema(field.type, definitions)
        if field.name in described:
            schema["description"] = described[field.name]
        if field.default not in (NODEFAULT, None, (), ""):
            schema["default"] = field.default
    required = [field.encode_name for field in fields(section) if field.required]
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _descriptions(section: type[Struct]) -> dict[str, str]:
    """The string that follows each field in the source, which Python does not keep."""
    described = {}
    for base in (base for base in section.__mro__ if base.__module__.startswith("terret.")):
        (declared,) = ast.parse(inspect.getsource(base)).body
        assert isinstance(declared, ast.ClassDef)
        for pair in pairwise(declared.body):
            match pair:
                case (ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text)))):
                    described[name] = text
    return described
