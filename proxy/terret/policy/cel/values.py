"""CEL's values and operators. Whole and fractional numbers are one type, as they are in JSON."""

import operator
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import datetime, timedelta
from math import fmod
from typing import Any

from terret.core.jsontext import dumps_text

MAX_SIZE = 10_000_000
MAX_BITS = 4096

NUMBERS = frozenset({int, float})


class EvaluationError(Exception):
    """The expression has no value. The message is a clause, such as "there is no `amount`"."""


class MissingError(EvaluationError):
    """A map has no such key, or a list no such item."""


class UnknownError(EvaluationError):
    """It depends on something that the conversation has not shown: neither true nor false."""


class LazyMap(dict[str, Any]):
    """A map some of whose members are worked out when they are first read."""

    def __init__(self, lazy: Collection[str], make: Callable[[str], Any], /, **given: Any) -> None:
        super().__init__(given)
        self.lazy, self._make = lazy, make

    def __missing__(self, key: str) -> Any:
        if key not in self.lazy:
            raise KeyError(key)
        value = self[key] = self._make(key)
        return value


def fill(value: Any) -> None:
    """Works out every lazy member of a value, but for those that the conversation has not shown."""
    if isinstance(value, LazyMap):
        for key in value.lazy:
            with suppress(UnknownError):
                value[key]
    elif isinstance(value, list | tuple | dict):
        for member in value.values() if isinstance(value, dict) else value:
            fill(member)


_KINDS: dict[type, str] = {
    bool: "bool",
    int: "number",
    float: "number",
    str: "string",
    list: "list",
    type(None): "null",
    datetime: "timestamp",
    timedelta: "duration",
}


def kind(value: Any) -> str:
    return _KINDS.get(type(value), "map")


def mismatch(action: str, *values: Any) -> EvaluationError:
    return EvaluationError(f"{action} does not apply to {' and '.join(f'a {kind(value)}' for value in values)}")


def truth(value: Any) -> bool:
    if type(value) is not bool:
        raise EvaluationError(f"a {kind(value)} stands where true or false is needed")
    return value


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, datetime):
        return value.isoformat().replace("+00:00", "Z")
    if isinstance(value, timedelta):
        return f"{value.total_seconds():.15g}s"
    return dumps_text(value)


def index(holder: Any, key: Any) -> Any:
    if isinstance(holder, dict) and not isinstance(key, (list, dict)):
        try:
            return holder[key]
        except KeyError:
            raise MissingError(f"there is no `{key}`") from None
    if type(holder) is list and kind(key) == "number":
        if key % 1 == 0 and 0 <= key < len(holder):
            return holder[int(key)]
        raise MissingError(f"a list of {len(holder)} has no item {key}")
    raise (MissingError if holder is None else EvaluationError)(f"a {kind(holder)} has no `{as_text(key)}`")


def select(holder: Any, keys: tuple[str, ...]) -> Any:
    """`a.b.c`, which is most of what an expression does."""
    for key in keys:
        try:
            holder = holder[key]
        except (KeyError, TypeError):
            holder = index(holder, key)
    return holder


def equal(left: Any, right: Any) -> bool:
    """A tool may well read "5" as 5, so values of different types are not unequal: they cannot be compared."""
    if type(left) is type(right) or left is None or right is None or kind(left) == kind(right):
        return bool(left == right)
    raise mismatch("`==`", left, right)


def contained(value: Any, holder: Any) -> bool:
    if isinstance(holder, dict) and not isinstance(value, list | dict):
        return value in holder
    if type(holder) is not list:
        raise mismatch("`in`", value, holder)
    wanted = kind(value)
    alike = [item for item in holder if kind(item) == wanted]
    if alike or value is None or all(item is None for item in holder):
        return value in alike
    raise EvaluationError(f"`in` cannot find a {wanted} in a list that holds none")


def _ordering(sign: str, compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    def ordered(left: Any, right: Any) -> bool:
        if type(left) in NUMBERS and type(right) in NUMBERS:
            return compare(left, right)
        shared = kind(left)
        if shared != kind(right) or shared in ("list", "map", "null"):
            raise mismatch(f"`{sign}`", left, right)
        return compare(left, right)

    return ordered


def _arithmetic(sign: str, apply: Callable[[Any, Any], Any], *others: str) -> Callable[[Any, Any], Any]:
    accepted = {tuple(pair.split()) for pair in others}

    def computed(left: Any, right: Any) -> Any:
        if not (type(left) in NUMBERS and type(right) in NUMBERS) and (kind(left), kind(right)) not in accepted:
            raise mismatch(f"`{sign}`", left, right)
        try:
            value = apply(left, right)
        except (ArithmeticError, ValueError):
            raise EvaluationError(f"`{sign}` divides by zero or overflows") from None
        if value != value or (type(value) is int and value.bit_length() > MAX_BITS):
            raise EvaluationError(f"`{sign}` overflows")
        if type(value) in (str, list) and len(value) > MAX_SIZE:
            raise EvaluationError(f"`{sign}` makes too large a {kind(value)}")
        return value

    return computed


def _divided(left: Any, right: Any) -> Any:
    return left // right if type(left) is type(right) is int and left % right == 0 else left / right


def _remainder(left: Any, right: Any) -> Any:
    if type(left) is type(right) is int:
        return abs(left) % abs(right) * (-1 if left < 0 else 1)
    return fmod(left, right)


def _negated(value: Any) -> Any:
    if kind(value) not in ("number", "duration"):
        raise mismatch("`-`", value)
    return -value


_SPANS = ("timestamp duration", "duration duration")

OPERATORS: dict[str, Callable[..., Any]] = {
    "[]": index,
    "!": lambda value: not truth(value),
    "negate": _negated,
    "==": equal,
    "!=": lambda left, right: not equal(left, right),
    "in": contained,
    "<": _ordering("<", operator.lt),
    "<=": _ordering("<=", operator.le),
    ">": _ordering(">", operator.gt),
    ">=": _ordering(">=", operator.ge),
    "+": _arithmetic("+", operator.add, "string string", "list list", "duration timestamp", *_SPANS),
    "-": _arithmetic("-", operator.sub, "timestamp timestamp", *_SPANS),
    "*": _arithmetic("*", operator.mul),
    "/": _arithmetic("/", _divided),
    "%": _arithmetic("%", _remainder),
}
