"""Repairs a value that its schema refuses, wherever exactly one reading of it fits and nothing is lost."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from terret.core.findings import Repair
from terret.core.jsontext import JsonObject
from terret.layers.realization.lenient_json import UnreadableError, read_strict, read_whole, same
from terret.layers.realization.schema import SchemaPosition, Variant, type_of
from terret.layers.realization.spelling import folded, spelt_like

Field = tuple[str | int, ...]

_MOST_STEPS = 5000
_DEEPEST = 64
_NOTHING = (None, "null", "None")
_BOOLEANS = {"true": True, "false": False}
# "1.000" is a thousand in half of Europe, so it is not read as 1.
_WHOLE = re.compile(r"(-?(?:0|[1-9][0-9]{0,400}))(?:\.00?)?")
_LISTING = re.compile(r"[,;\n]|\A\s*+[\[({]|\s[-|]")
_ADDRESS = re.compile(r"\w[./@:]\w")
_ONE_URL = re.compile(r"https?://[^\s,;?]++\?(?:(?!://|www\.)\S)++")
"""Commas in a query string part no addresses."""
_COMMAND_KEYS = frozenset({"command", "cmd", "args", "argv", "arguments"})


class Coerced(NamedTuple):
    value: Any
    repairs: tuple[Repair, ...] = ()


def coerced(value: Any, place: SchemaPosition) -> Coerced:
    """The value with what can be repaired put right. Faults that remain are left as they were."""
    return _Coercer().value(value, place, ())


def field_name(field: Field) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in field).removeprefix(".")


class _Coercer:
    def __init__(self) -> None:
        self.steps = 0
        """Unions within unions multiply the readings to try, so each is tried once and the work is bounded."""
        self._tried: dict[tuple[int, Field, bytes], tuple[Any, Coerced]] = {}

    def value(self, value: Any, place: SchemaPosition, field: Field) -> Coerced:
        if self.steps > _MOST_STEPS or len(field) > _DEEPEST or place.accepts(value):
            return Coerced(value)
        key = id(value), field, place.identity
        if key not in self._tried:
            self.steps += 1
            # The value is kept so that no other takes its id.
            self._tried[key] = value, self._chosen(value, place, field)
        return self._tried[key][1]

    def _chosen(self, value: Any, place: SchemaPosition, field: Field) -> Coerced:
        readings = [reading for shape in place.shapes for reading in self._readings(value, shape, field)]
        fitting = [reading for reading in readings if place.accepts(reading.value)]
        if not fitting and type_of(value) not in place.types:
            listed = (reading for shape in place.shapes for reading in self._listed(value, shape, field))
            fitting = [reading for reading in listed if place.accepts(reading.value)]
        # A lone reading that does not fit is kept too, so that the finding names the fault that is left.
        best = fitting or readings
        unanimous = best and self.steps <= _MOST_STEPS and all(same(best[0].value, one.value) for one in best[1:])
        return best[0] if unanimous else Coerced(value)

    def _readings(self, value: Any, shape: Variant, field: Field) -> Iterator[Coerced]:
        if type_of(value) in shape.types and isinstance(value, dict | list):
            yield self._inside(value, shape, field)
            return
        name = field_name(field)
        if isinstance(value, str):
            options = spelt_like(value, (option for option in shape.options if isinstance(option, str)))
            yield from (
                Coerced(option, (Repair("enum", f"{name}: {option}"),)) for option in options if option != value
            )
        for converted in _conversions(value, shape):
            inner = self._inside(converted, shape, field)
            yield Coerced(inner.value, (Repair("type", f"{name}: {type_of(value)} to {type_of(converted)}"), *inner[1]))

    def _listed(self, value: Any, shape: Variant, field: Field) -> Iterator[Coerced]:
        """One item, given without its list."""
        if "array" not in shape.types or isinstance(value, list) or value in (*_NOTHING, "", {}):
            return
        item = self.value(value, shape.item(0), (*field, 0))
        if not (isinstance(item.value, str) and _may_be_several(item.value, field)):
            yield Coerced([item.value], (Repair("type", f"{field_name(field)}: one item to array"), *item.repairs))

    def _inside(self, value: Any, shape: Variant, field: Field) -> Coerced:
        if isinstance(value, dict):
            return self._members(value, shape, field)
        if not isinstance(value, list):
            return Coerced(value)
        items = [self.value(item, shape.item(at), (*field, at)) for at, item in enumerate(value)]
        return Coerced([item.value for item in items], tuple(repair for item in items for repair in item.repairs))

    def _members(self, value: JsonObject, shape: Variant, field: Field) -> Coerced:
        members: JsonObject = {}
        repairs: list[Repair] = []
        respelt = _respelt(value, shape)
        for written, given in value.items():
            key = respelt.get(written, written)
            place, name = shape.member(key), field_name((*field, key))
            if key != written:
                repairs.append(Repair("key", f"{written} to {name}"))
            member = self.value(given, place, (*field, key))
            if member.value in _NOTHING and key in shape.keys and key not in shape.required and _void(member, place):
                repairs.append(Repair("null", f"{name}: left out"))
            else:
                members[key] = member.value
                repairs += member.repairs
        return Coerced(members, tuple(repairs))


def _void(member: Coerced, place: SchemaPosition) -> bool:
    """Whether it is a placeholder for "no value" that the schema refuses, so that the field should be left out."""
    return not place.accepts(member.value) and (member.value is None or "string" not in place.types)


def _respelt(value: JsonObject, shape: Variant) -> dict[str, str]:
    """Undeclared keys, each with the declared one that it alone spells. An object that may keep them does."""
    strangers = [key for key in value if key not in shape.keys]
    if not strangers or (not shape.closed and shape.required <= value.keys()):
        return {}
    declared: dict[str, list[str]] = {}
    written: dict[str, list[str]] = {}
    for keys, groups in ((shape.keys, declared), (value, written)):
        for key in keys:
            groups.setdefault(folded(key), []).append(key)
    pairs = ((keys, declared.get(fold, [])) for fold, keys in written.items())
    return {given[0]: meant[0] for given, meant in pairs if len(given) == len(meant) == 1}


def _conversions(value: Any, shape: Variant) -> Iterator[Any]:
    """The same value in another type that the shape allows. A change of type is no way round a limit."""
    if type_of(value) in shape.types and not shape.options:
        return
    if isinstance(value, str):
        yield from (read for read in _read(value.strip(), shape) if type_of(read) in shape.types)
    elif type_of(value) == "integer" and "string" in shape.types and "integer" not in shape.types:
        yield str(value)
    elif isinstance(value, list) and len(value) == 1 and type_of(value[0]) in shape.types - {"null"}:
        yield value[0]


def _read(text: str, shape: Variant) -> Iterator[Any]:
    if text in _NOTHING:
        yield None
    elif text.lower() in _BOOLEANS:
        yield _BOOLEANS[text.lower()]
    elif "number" not in shape.types and (whole := _WHOLE.fullmatch(text)):
        yield int(whole[1])
    else:
        try:
            value = read_whole(text) if text.startswith(("{", "[")) else read_strict(text)
        except UnreadableError:
            return
        if not isinstance(value, str):
            yield value


def _may_be_several(text: str, field: Field) -> bool:
    """Text that could as well be split into items: a list in words, several addresses, or a command line."""
    if _ONE_URL.fullmatch(text):
        return False
    words = text.split()
    addresses = sum(1 for word in words if _ADDRESS.search(word))
    command = len(words) > 1 and bool(field) and field[-1] in _COMMAND_KEYS
    return not words or addresses > 1 or command or bool(_LISTING.search(text))
