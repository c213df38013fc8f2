"""A compiled schema, and what it asks of each place in a value."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product
from typing import Any
from urllib.parse import quote

from jsonschema_rs import Registry, ValidationError, Validator

from terret.core.cached_property import cached_property
from terret.core.jsontext import JsonObject, dumps, loads
from terret.core.lru import Lru
from terret.core.tools import Tool
from terret.core.validators import compiled, judged, node_at, path_of, registry_of, salvaged
from terret.layers.realization.lenient_json import UnreadableError, read_strict, read_whole
from terret.layers.realization.schema_cost import SchemaCost

Path = tuple[str, ...]

_URI = "urn:terret:schema"
_MOST_SHAPES = 64
_MOST_PLACES = 2000
_MOST_ERRORS = 50
_UNEVALUATED = b'"unevaluated'
_NULLABLE = b'"nullable":true'
_FREE_TEXT = {
    "type": "object",
    "properties": {"input": {"type": "string"}},
    "required": ["input"],
    "additionalProperties": False,
}
_ANY_TYPE = frozenset({"null", "boolean", "integer", "number", "string", "array", "object"})


class Schema:
    def __init__(self, text: bytes, formats: bool) -> None:
        self.body: JsonObject = loads(text)
        self._formats = formats
        usable = _NULLABLE not in text and (_UNEVALUATED not in text or SchemaCost(self.body).can_validate())
        validator = compiled(self.body, formats=formats) if usable else None
        if validator is None:
            self.body = salvaged(self.body)
            validator = compiled(self.body, formats=formats)
        if validator is None:
            self.body = {}
        self._validators: dict[Path, Validator | None] = {(): validator}
        self._places: dict[tuple[Path, ...], SchemaPosition] = {}
        self.root = self.place(((),))

    def accepts(self, value: Any, path: Path = ()) -> bool:
        validator = self._validator(path)
        return validator is None or judged(validator.is_valid, value)

    def accepts_all(self, values: list[Any], path: Path) -> bool:
        validator = self._validator(path)
        return validator is None or judged(lambda each: all(map(validator.is_valid, each)), values)

    def errors(self, value: Any, path: Path) -> list[ValidationError]:
        validator = self._validator(path)
        return judged(lambda v: list(islice(validator.iter_errors(v), _MOST_ERRORS)), value) if validator else []

    def rule(self, path: Sequence[str | int]) -> JsonObject:
        """The keyword at an error's path, with its value."""
        steps = tuple(map(str, path))
        return {step: node_at(self.body, steps) for step in steps[-1:]}

    def place(self, paths: tuple[Path, ...]) -> "SchemaPosition":
        if len(self._places) > _MOST_PLACES:
            self._places.clear()
        if paths not in self._places:
            self._places[paths] = SchemaPosition(self, paths)
        return self._places[paths]

    @cached_property
    def cost(self) -> SchemaCost:
        return SchemaCost(self.body)

    @cached_property
    def _registry(self) -> Registry | None:
        return registry_of(_URI, self.body)

    def _validator(self, path: Path) -> Validator | None:
        if path not in self._validators:
            pointer = "".join("/" + quote(step.replace("~", "~0").replace("/", "~1"), safe="") for step in path)
            reference = {"$ref": f"{_URI}#{pointer}"}
            self._validators[path] = compiled(reference, formats=self._formats, registry=self._registry)
        return self._validators[path]


class SchemaPosition:
    """A position in a value, such as one field, with the subschemas that all apply to it."""

    def __init__(self, schema: Schema, paths: tuple[Path, ...]) -> None:
        self.schema, self.paths = schema, paths

    def accepts(self, value: Any) -> bool:
        return all(self.schema.accepts(value, path) for path in self.paths)

    def accepts_all(self, values: list[Any]) -> bool:
        return all(self.schema.accepts_all(values, path) for path in self.paths)

    def can_list_errors(self, value: Any) -> bool:
        return all(self.schema.cost.can_list_errors(node_at(self.schema.body, path), value) for path in self.paths)

    def errors(self, value: Any) -> list[ValidationError]:
        return [error for path in self.paths for error in self.schema.errors(value, path)]

    @cached_property
    def identity(self) -> bytes:
        """The same for places that ask the same, such as one `$ref` in each branch of a union."""
        return dumps([node_at(self.schema.body, path) for path in self.paths])

    @cached_property
    def shapes(self) -> tuple["Variant", ...]:
        """One for each way through its unions. None at all if they are too many to be sure that one alone fits."""
        ways: list[tuple[tuple[Path, ...], tuple[Path, ...]]] = [((), self.paths)]
        shapes: list[Variant] = []
        while ways:
            if len(ways) + len(shapes) > _MOST_SHAPES:
                return ()
            taken, ahead = ways.pop()
            if not ahead:
                shapes.append(Variant(self.schema, tuple((path, node_at(self.schema.body, path)) for path in taken)))
            elif ahead[0] in taken or not isinstance(node := node_at(self.schema.body, ahead[0]), dict):
                ways.append((taken, ahead[1:]))
            else:
                ways += [((*taken, ahead[0]), (*ahead[1:], *more)) for more in _continuations(ahead[0], node)]
        return tuple(reversed(shapes))

    @cached_property
    def types(self) -> frozenset[str]:
        return frozenset().union(*(shape.types for shape in self.shapes))

    def child(self, step: str | int) -> list["SchemaPosition"]:
        """Where a member or an item stands, in each shape that could hold it."""
        if isinstance(step, int):
            return [shape.item(step) for shape in self.shapes if "array" in shape.types]
        return [shape.member(step) for shape in self.shapes if "object" in shape.types and step in shape.keys]


def _continuations(path: Path, node: JsonObject) -> Iterator[tuple[Path, ...]]:
    def branches(keyword: str) -> list[Path]:
        listed = node.get(keyword)
        return [(*path, keyword, str(at)) for at in range(len(listed))] if isinstance(listed, list) else []

    target = path_of(node.get("$ref"))
    always = (*branches("allOf"), *([] if target is None else [target]))
    unions = [union for keyword in ("anyOf", "oneOf") if (union := branches(keyword))]
    return ((*always, *chosen) for chosen in islice(product(*unions), _MOST_SHAPES + 1))


@dataclass(frozen=True)
class Variant:
    """Parts of a schema that apply together, with references followed and a branch of each union chosen."""

    schema: Schema
    nodes: tuple[tuple[Path, JsonObject], ...]

    @cached_property
    def types(self) -> frozenset[str]:
        types = _ANY_TYPE
        for _, node in self.nodes:
            if named := node.get("type"):
                listed = {named} if isinstance(named, str) else set(named)
                types &= listed | ({"integer"} if "number" in listed else set())
        return types & {type_of(option) for option in self.options} if self.options else types

    @cached_property
    def options(self) -> list[Any]:
        """The values that `enum` and `const` list."""
        return [one for _, node in self.nodes for one in ([node["const"]] if "const" in node else node.get("enum", ()))]

    @cached_property
    def keys(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(key for _, node in self.nodes for key in node.get("properties", ())))

    @cached_property
    def required(self) -> frozenset[str]:
        return frozenset(key for _, node in self.nodes for key in node.get("required", ()))

    @cached_property
    def closed(self) -> bool:
        """It allows no keys but those declared."""
        closers = ("additionalProperties", "unevaluatedProperties")
        return any(node.get(closer) is False for _, node in self.nodes for closer in closers)

    def member(self, key: str) -> SchemaPosition:
        paths = []
        for path, node in self.nodes:
            if key in node.get("properties", ()):
                paths.append((*path, "properties", key))
            elif "patternProperties" in node:
                patterns = node["patternProperties"]
                paths += [(*path, "patternProperties", pattern) for pattern in patterns if _matches(pattern, key)]
            elif "additionalProperties" in node:
                paths.append((*path, "additionalProperties"))
        return self.schema.place(tuple(paths))

    def item(self, index: int) -> SchemaPosition:
        paths = []
        for path, node in self.nodes:
            older = isinstance(node.get("items"), list)
            first, rest = ("items", "additionalItems") if older else ("prefixItems", "items")
            if index < len(node.get(first, ())):
                paths.append((*path, first, str(index)))
            elif rest in node:
                paths.append((*path, rest))
        return self.schema.place(tuple(paths))


def _matches(pattern: str, key: str) -> bool:
    return schema_of({"pattern": pattern}).accepts(key)


def type_of(value: Any) -> str:
    kinds = {type(None): "null", bool: "boolean", int: "integer", str: "string", list: "array", dict: "object"}
    return kinds.get(type(value), "number")


_SCHEMAS: Lru[tuple[bytes, bool], Schema] = Lru(2_000_000)


def schema_of(body: JsonObject | None, *, formats: bool = False) -> Schema:
    """Compiled once for each content. `format` is an annotation unless `formats` is set."""
    text = dumps(body or {})
    if (schema := _SCHEMAS.get((text, formats))) is None:
        schema = Schema(text, formats)
        _SCHEMAS.put((text, formats), schema, min(len(text) + 1_000, 1_000_000))  # even the largest is kept a while
    return schema


def parameters_of(tool: Tool) -> JsonObject | None:
    """The schema of a tool's arguments as JSON. Free text is carried in one field."""
    return _FREE_TEXT if tool.freeform else tool.schema


def value_from_text(text: str, tool: Tool | None, key: str) -> Any:
    """An argument that a format writes as bare text, in the type that its schema gives it. A string stays verbatim."""
    places = schema_of(parameters_of(tool)).root.child(key) if tool else []
    types = frozenset().union(*(place.types for place in places)) if places else _ANY_TYPE
    if types == {"string"}:
        return text
    try:
        value = read_strict(text) if "string" in types and text != "None" else read_whole(text)
    except UnreadableError:
        return text
    if "string" not in types:
        return value
    if types == _ANY_TYPE:
        # With nothing to go by, text becomes a number only if that loses nothing: a version 2.10 is not 2.1.
        exact = isinstance(value, dict | list) or dumps(value).decode() == text.strip()
        return value if exact and not isinstance(value, str) else text
    if isinstance(value, str) or not any(place.accepts(value) for place in places):
        return text
    listed = any(text in shape.options for place in places for shape in place.shapes)
    as_text = listed or (type_of(value) in ("integer", "number") and any(place.accepts(text) for place in places))
    return text if as_text else value
