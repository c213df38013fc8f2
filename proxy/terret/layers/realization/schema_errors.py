"""Puts schema validation errors into words that a small model can act on."""

import re
from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any

from jsonschema_rs import ValidationError

from terret.core.jsontext import MAX_DEPTH, JsonError, check_depth, dumps_text
from terret.core.wording import Wording
from terret.layers.realization.coercion import Field, field_name
from terret.layers.realization.schema import Schema, SchemaPosition, Variant

_MOST_FAULTS = 5
_MOST_LISTED = 40
_SHALLOW = 4
_LONGEST_VALUE = 80
_LONGEST_RULE = 300
_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
_LIMITS = frozenset(
    {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "pattern", "format"}
    | {"minLength", "maxLength", "minItems", "maxItems", "uniqueItems"}
)
_CAPITAL = re.compile("[A-Z]")


def faults(value: Any, schema: Schema, wording: Wording) -> list[tuple[str, str]]:
    """The kind and the sentence of each of the first few faults."""
    if schema.accepts(value):
        return []
    value, place, field = _nearer(value, schema.root)
    teller = _Explainer(place, field, wording)
    if not place.can_list_errors(value):
        return [("schema", teller.misfit(field, value, teller.allowed([place])))]
    found = list(dict.fromkeys(fault for error in place.errors(value) for fault in teller.faults(error)))
    if len(found) > _MOST_FAULTS:
        found[_MOST_FAULTS:] = [(found[_MOST_FAULTS][0], wording.say("fault.more"))]
    return found


def described(schema: Schema, wording: Wording) -> str:
    return _Explainer(schema.root, (), wording).allowed([schema.root])


def shown(value: Any, longest: int = _LONGEST_VALUE) -> str:
    text = dumps_text(value)
    return text if len(text) <= longest else text[:longest] + "…"


def listed(words: Iterable[str], wording: Wording) -> str:
    known = list(words)
    return ", ".join(known[:_MOST_LISTED] + ["…"] * (len(known) > _MOST_LISTED)) or wording.say("allowed.nothing")


def _nearer(value: Any, place: SchemaPosition) -> tuple[Any, SchemaPosition, Field]:
    """A deep value's faulty part. Listing the errors of nested unions takes time exponential in their depth."""
    field: Field = ()
    while isinstance(value, dict | list) and ((deep := _is_deep(value)) or not place.can_list_errors(value)):
        parts = value.items() if isinstance(value, dict) else enumerate(value)
        inner = ((step, part, place.child(step)) for step, part in parts if isinstance(part, dict | list) or not deep)
        faulty = next((one for one in inner if one[2] and not any(child.accepts(one[1]) for child in one[2])), None)
        if faulty is None:
            break
        field, value, place = (*field, faulty[0]), faulty[1], faulty[2][0]
    return value, place, field


def _is_deep(value: Any) -> bool:
    try:
        check_depth(value, above=MAX_DEPTH - _SHALLOW)
    except JsonError:
        return True
    return False


class _Explainer:
    """Describes the errors in the value named `field`, whose part of the schema is `place`."""

    def __init__(self, place: SchemaPosition, field: Field, wording: Wording) -> None:
        self.place, self.field, self.wording, self.say = place, field, wording, wording.say

    def faults(self, error: ValidationError) -> Iterator[tuple[str, str]]:
        field, keyword, detail = (*self.field, *error.instance_path), error.kind.name, error.kind.as_dict()
        if keyword == "required":
            field = (*field, detail["property"])
            yield "missing", self.say("fault.missing", field=field_name(field), allowed=self.allowed(self._at(field)))
        elif keyword in ("additionalProperties", "unevaluatedProperties"):
            keys = dict.fromkeys(key for place in self._at(field) for shape in place.shapes for key in shape.keys)
            for key in detail["unexpected"][: _MOST_FAULTS + 1]:
                name = field_name((*field, key[:_LONGEST_VALUE]))
                yield "unknown-field", self.say("fault.unknown-field", field=name, allowed=listed(keys, self.wording))
        elif branch := _meant_branch(detail.get("context", []), len(error.instance_path)):
            for inner in branch:
                yield from self.faults(inner)
        else:
            kind, allowed = self._objection(error, field)
            yield kind, self.misfit(field, error.instance, allowed)

    def misfit(self, field: Field, value: Any, allowed: str) -> str:
        key = "fault.value" if field else "fault.whole"
        return self.say(key, field=field_name(field), given=shown(value), allowed=allowed)

    def allowed(self, places: list[SchemaPosition], *, brief: bool = False) -> str:
        kinds = dict.fromkeys(kind for place in places for shape in place.shapes for kind in self._kinds(shape, brief))
        if not kinds:
            return self.say("allowed.any")
        return reduce(lambda one, other: self.say("allowed.either", one=one, other=other), kinds)

    def _objection(self, error: ValidationError, field: Field) -> tuple[str, str]:
        keyword, detail = error.kind.name, error.kind.as_dict()
        if keyword in _LIMITS:
            return "limit", self._limit(keyword, next(iter(detail.values()), ""))
        if keyword in ("enum", "const"):
            return "enum", self._options(detail["options"] if keyword == "enum" else [detail["expected_value"]])
        if keyword == "type":
            typed = [place for place in self._at(field) if place.types <= {*detail["types"], "integer"}]
            names = " / ".join(self.say(f"allowed.{name}") for name in detail["types"])
            return "type", self.allowed(typed) if typed else names
        if keyword in ("anyOf", "oneOf") and not any(map(_past_type, detail["context"])):
            return "type", self.allowed(self._at(field))
        return "schema", self.say("allowed.rule", limit=shown(self.place.schema.rule(error.schema_path), _LONGEST_RULE))

    def _kinds(self, shape: Variant, brief: bool) -> Iterator[str]:
        if shape.options:
            yield self._options(shape.options)
        elif len(shape.types) < len(_TYPES):
            names = shape.types - {"integer"} if "number" in shape.types else shape.types
            yield from (self._kind(name, shape, brief) for name in _TYPES if name in names)

    def _kind(self, name: str, shape: Variant, brief: bool) -> str:
        if name == "array" and not brief and shape.item(0).paths:
            return self.say("allowed.list-of", item=self.allowed([shape.item(0)], brief=True))
        if name == "object" and shape.keys:
            return self.say("allowed.object-with", fields=listed((f"`{key}`" for key in shape.keys), self.wording))
        bounds = ("minimum", "maximum") if name in ("integer", "number") else ()
        limits = [self._limit(bound, node[bound]) for _, node in shape.nodes for bound in bounds if bound in node]
        return ", ".join([self.say(f"allowed.{name}"), *limits])

    def _options(self, options: list[Any]) -> str:
        key = "allowed.const" if len(options) == 1 else "allowed.enum"
        return self.say(key, limit=listed(map(shown, options), self.wording))

    def _limit(self, keyword: str, limit: Any) -> str:
        return self.say("allowed." + _CAPITAL.sub(lambda capital: "-" + capital[0].lower(), keyword), limit=limit)

    def _at(self, field: Field) -> list[SchemaPosition]:
        places = [self.place]
        for step in field[len(self.field) :]:
            places = list(dict.fromkeys(child for place in places for child in place.child(step)))[:_MOST_LISTED]
        return places


def _past_type(errors: list[ValidationError]) -> bool:
    return not any(error.kind.name in ("type", "enum", "const") for error in errors)


def _meant_branch(branches: list[list[ValidationError]], depth: int) -> list[ValidationError]:
    """The errors of the one branch of a union that the value's type, or else its tag, points to."""
    near = [errors for errors in branches if _past_type([e for e in errors if len(e.instance_path) == depth])]
    if len(near) > 1:
        tags = ("const", "enum")
        near = [errors for errors in near if not any(e.kind.name in tags for e in errors)]
    return near[0] if len(near) == 1 else []
