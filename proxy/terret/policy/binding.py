"""From a YAML tree to sections, by their type annotations, and from several policies' sections to one."""

from collections.abc import Mapping, Sequence
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import msgspec
from msgspec.structs import FieldInfo, fields

from terret.policy.patterns import Compiled, SourceError
from terret.policy.problems import PolicyError, Problem, suggestion
from terret.policy.yamltree import Item, scalar

S = TypeVar("S", bound=msgspec.Struct)

_NOUNS = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}


def bind(file: str, tree: Item, section: type[S]) -> S:
    """Raises `PolicyError` with every problem that it finds."""
    binder = _Binder(file)
    bound: S = binder.value(tree, section, "The file")
    if binder.problems:
        raise PolicyError(sorted(dict.fromkeys(binder.problems), key=lambda problem: problem.line))
    return bound


def combined(written: Sequence[tuple[Any, Item]]) -> Any:
    """Lists and maps add up. Of other values, the last that was written wins; a default replaces nothing."""
    last = written[-1][0]
    written = [(value, tree) for value, tree in written if type(value) is type(last)]
    if len(written) == 1:
        return last
    if isinstance(last, msgspec.Struct):
        parts = {
            field.name: [(getattr(value, field.name), tree.value[key]) for value, tree in written if key in tree.value]
            for key, field in _fields(type(last)).items()
        }
        return msgspec.structs.replace(last, **{name: combined(part) for name, part in parts.items() if part})
    if isinstance(last, dict):
        keys = dict.fromkeys(key for value, _ in written for key in value)
        return {key: combined([(v[key], tree.value[key]) for v, tree in written if key in v]) for key in keys}
    if isinstance(last, tuple | list | frozenset):
        items = [item for value, _ in written for item in value]
        return type(last)(item for at, item in enumerate(items) if item not in items[:at])
    return last


@cache
def _fields(section: type[msgspec.Struct]) -> dict[str, FieldInfo]:
    return {field.encode_name: field for field in fields(section)}


def _bare(hint: Any) -> Any:
    return get_args(hint)[0] if get_origin(hint) is Annotated else hint


def _shape(hint: Any) -> type:
    """What YAML writes it as: a dict, a list, or else a scalar."""
    base = get_origin(_bare(hint)) or _bare(hint)
    if base in (tuple, list, frozenset, Sequence):
        return list
    return dict if base in (dict, Mapping) or _is(base, msgspec.Struct) else object


def _is(hint: Any, base: type) -> bool:
    return isinstance(hint, type) and issubclass(hint, base)


class _Binder:
    def __init__(self, file: str) -> None:
        self._file = file
        self.problems: list[Problem] = []

    def value(self, item: Item, hint: Any, name: str) -> Any:
        bare = _bare(hint)
        if bare is Any:
            return item.plain()
        if item.value is None and not item.text:
            return self._refuse(item, f"{name} has no value.", "Give it one, or remove it.")
        if get_origin(bare) in (Union, UnionType):
            return self._either(item, get_args(bare), name)
        if _shape(bare) is list:
            items = item.value if isinstance(item.value, list) else [item]
            return self._list(items, bare, name)
        if _shape(bare) is not dict:
            return self._scalar(item, hint, name)
        if not isinstance(item.value, dict):
            keys = f" Its keys are: {', '.join(_fields(bare))}." if _is(bare, msgspec.Struct) else ""
            return self._refuse(item, f"{name} must be a map.", f"Write `key: value` lines under it.{keys}")
        if _is(bare, msgspec.Struct):
            return self._section(item, bare, name)
        return self._map(item, *get_args(bare))

    def _refuse(self, item: Item, message: str, fix: str = "") -> Any:
        self.problems.append(Problem(self._file, item.line, message, fix))

    def _either(self, item: Item, hints: tuple[Any, ...], name: str) -> Any:
        options = [hint for hint in hints if hint is not NoneType]
        if item.value is None and len(options) < len(hints) and not _is(options[0], Compiled):
            return None
        shape = type(item.value) if item.text is None else object
        fitting = [hint for hint in options if _shape(hint) is shape] or options
        exact = [hint for hint in fitting if _bare(hint) is type(item.value) or item.value in get_args(hint)]
        return self.value(item, (exact or fitting)[0], name)

    def _list(self, items: list[Item], hint: Any, name: str) -> Any:
        make = get_origin(hint) if get_origin(hint) in (list, frozenset) else tuple
        return make(self.value(item, get_args(hint)[0], f"An entry of {name}") for item in items)

    def _map(self, item: Item, key_hint: Any, hint: Any) -> dict[Any, Any]:
        return {
            self.value(Item(member.line, key, key), key_hint, "This key"): self.value(member, hint, f"`{key}`")
            for key, member in item.value.items()
        }

    def _section(self, item: Item, section: type[msgspec.Struct], name: str) -> Any:
        known, before, values = _fields(section), len(self.problems), {}
        for key, member in item.value.items():
            if key in known:
                values[known[key].name] = self.value(member, known[key].type, f"`{key}`")
            else:
                cut = member.text == "" and " " in key
                fix = "Inside `{ }`, a value that holds a comma needs quotes." if cut else suggestion(key, known)
                self._refuse(member, f"`{key}` is not a key here.", fix)
        if item.value.keys() <= known.keys():
            for key in (key for key, field in known.items() if field.required and key not in item.value):
                self._refuse(item, f"{name} has no `{key}`.", f"Add `{key}:{' 1' * (key == 'version')}`.")
        if len(self.problems) > before:
            return None
        try:
            return section(**values)
        except ValueError as error:
            return self._refuse(item, str(error), getattr(error, "fix", ""))

    def _scalar(self, item: Item, hint: Any, name: str) -> Any:
        bare = _bare(hint)
        if get_origin(bare) is Literal:
            choices = {str(choice).lower(): choice for choice in get_args(bare)}
            if (word := (item.text or "").lower()) in choices:
                return choices[word]
            shown = "a list or a map" if item.text is None else f"`{item.text}`"
            return self._refuse(item, f"{name} cannot be {shown}.", suggestion(word, choices))
        if item.text is None:
            fix = "If this is text that holds `: ` or begins with a bracket, put it in quotes."
            return self._refuse(item, f"{name} must be {_NOUNS.get(bare, 'text')}, not a list or a map.", fix)
        try:
            if _is(bare, Compiled):
                return bare(item.text)
            return msgspec.convert(item.text if bare is str else item.value, hint)
        except SourceError as error:
            return self._refuse(item, str(error), error.fix)
        except msgspec.ValidationError as error:
            if bare is not str and isinstance(item.value, str) and isinstance(scalar(item.text), int | float):
                return self._refuse(item, f"{name} must be {_NOUNS.get(bare, 'text')}.", "Remove the quotes.")
            bound = "" if ", got" in str(error) else str(error).rpartition("`")[2]
            return self._refuse(item, f"{name} cannot be `{item.text}`.", f"Use {_NOUNS.get(bare, 'text')}{bound}.")
