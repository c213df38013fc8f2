"""Reads a tool's result as data: JSON, a Python literal or YAML. Nothing in it is ever run."""

import ast
import math
import re
import warnings
from typing import Any

from terret.core.jsontext import JsonError, loads
from terret.policy.problems import PolicyError
from terret.policy.yamltree import read_yaml

MAX_LENGTH = 100_000
"""Of a Python literal or YAML, which are far slower to read than JSON."""

_OPENS_LITERAL = re.compile(r"\s*+[\[({]")
_OPENS_JSON = re.compile(r'[\s\[{]*+["\]}]')
_FIELD = r"[a-z_][\w.-]{0,99}+"
_OPENS_RECORD = re.compile(rf"\s*+(?:---\s*\n)?(?:- )?{_FIELD}:\s")
_IS_FIELD = re.compile(_FIELD)


def json_or_text(text: str) -> Any:
    try:
        return loads(text)
    except JsonError:
        return text


def parsed_result(text: str) -> Any:
    """Its value if it is plainly data, or else its text."""
    if (value := json_or_text(text)) is not text:
        return value
    try:
        if _OPENS_LITERAL.match(text) and isinstance(value := python_value(text), list | dict):
            return value
        if _OPENS_RECORD.match(text) and _are_records(value := yaml_value(text)):
            return value
    except ValueError:
        pass
    return text


def is_slow_to_read(text: str) -> bool:
    """It begins as YAML does, or as a Python literal and not as JSON."""
    return bool(_OPENS_RECORD.match(text) or (_OPENS_LITERAL.match(text) and not _OPENS_JSON.match(text)))


def yaml_value(text: str) -> Any:
    """Raises `ValueError`, also for tags, a key written twice, and aliases that multiply."""
    try:
        return read_yaml("", _bounded(text)).plain()
    except PolicyError:
        raise ValueError from None


def python_value(text: str) -> Any:
    """Tuples and sets become lists. Raises `ValueError`."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of odd escapes, which are no concern of the operator's
            return _value(ast.parse(_bounded(text).strip(), mode="eval").body)
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError from None


def _bounded(text: str) -> str:
    if len(text) > MAX_LENGTH:
        raise ValueError
    return text


def _are_records(value: Any) -> bool:
    """`Note: it is late` is YAML too. Data has field names such as `order_id`, and more than one value."""
    records = value if isinstance(value, list) else [value]
    if not all(isinstance(record, dict) and all(map(_IS_FIELD.fullmatch, record)) for record in records):
        return False
    values = [each for record in records for each in record.values()]
    return len(values) > 1 or any(isinstance(each, list | dict) for each in values)


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(value=None | str() | int() | float() as value):
            return value
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            return -number
        case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
            return [_value(item) for item in items]
        case ast.Dict(keys=keys, values=values):
            members = {str(_value(key)): _value(each) for key, each in zip(keys, values, strict=True)}
            if len(members) == len(keys):
                return members
        # Database drivers print their numbers so.
        case ast.Call(func=ast.Name(id="Decimal"), args=[ast.Constant(value=str(digits))], keywords=[]):
            if math.isfinite(number := float(digits)):
                return number
    raise ValueError
