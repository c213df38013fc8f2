"""JSON in and out, losing nothing.

msgspec does the work. It refuses lone surrogates, NaN and numbers beyond a double, all of which real clients send,
so those documents take the standard library's slower road.
"""

import json
from decimal import Decimal
from typing import Any

import msgspec
from msgspec import Raw

JsonObject = dict[str, Any]

MAX_DEPTH = 200
MAX_VALUES = 1_000_000
"""A value may take two bytes as text and a hundred once it is parsed."""


class JsonError(ValueError):
    """The text is not JSON, not of the expected kind, or nested too deeply."""


class TooLargeError(JsonError):
    """The text holds more than Terret will parse."""


def _exact_number(text: str) -> float | Decimal:
    number, written = float(text), Decimal(text)
    return number if Decimal(repr(number)) == written else written


_FAST = msgspec.json.Decoder()
_EXACT = msgspec.json.Decoder(float_hook=_exact_number)
_MEMBERS = msgspec.json.Decoder(dict[str, Raw])
_ITEMS = msgspec.json.Decoder(list[Raw])
_ENCODER = msgspec.json.Encoder(decimal_format="number")
_SORTED = msgspec.json.Encoder(decimal_format="number", order="sorted")
_PIECE = 2**18
_TOO_DEEP = f"JSON is nested more than {MAX_DEPTH} levels deep"


def loads(text: bytes | str | Raw, *, exact: bool = False) -> Any:
    """Parse JSON. With `exact`, a number that a float would alter is a Decimal, so that `dumps` gives it back."""
    try:
        return (_EXACT if exact else _FAST).decode(text)
    except (ValueError, ArithmeticError, RecursionError):
        pass
    try:
        source = bytes(text) if isinstance(text, Raw) else text
        return json.loads(source, parse_float=_exact_number, parse_constant=Decimal) if exact else json.loads(source)
    except RecursionError:
        raise JsonError(_TOO_DEEP) from None
    except (ValueError, ArithmeticError) as error:
        raise JsonError(str(error)) from None


def loads_object(text: bytes | str | Raw, *, exact: bool = False) -> JsonObject | None:
    """The object that the text holds, or None if it holds anything else."""
    try:
        value = loads(text, exact=exact)
    except JsonError:
        return None
    return value if isinstance(value, dict) else None


def dumps(value: Any, *, sort: bool = False) -> bytes:
    """Compact JSON. A `Raw` is copied as it stands."""
    try:
        return (_SORTED if sort else _ENCODER).encode(value)
    except ValueError:
        return _dumps_slowly(value, sort)


def dumps_text(value: Any, *, sort: bool = False) -> str:
    return dumps(value, sort=sort).decode()


def text_or_json(value: Any) -> str:
    """A string as it is, and any other value as JSON."""
    return value if isinstance(value, str) else dumps_text(value)


def _dumps_slowly(value: Any, sort: bool) -> bytes:
    if isinstance(value, Decimal):
        return str(value).encode()
    if isinstance(value, str):
        return json.dumps(value).encode()
    if isinstance(value, dict):
        keys = sorted(value) if sort else value
        return b"{%b}" % b",".join(dumps(key) + b":" + dumps(value[key], sort=sort) for key in keys)
    if isinstance(value, list | tuple):
        return b"[%b]" % b",".join(dumps(item, sort=sort) for item in value)
    return dumps(msgspec.to_builtins(value), sort=sort)


def members(text: bytes | Raw) -> dict[str, Raw]:
    """An object's members, each left unparsed."""
    try:
        return _MEMBERS.decode(text)
    except (ValueError, RecursionError):
        value = loads(text, exact=True)
    if not isinstance(value, dict):
        raise JsonError("expected a JSON object")
    check_depth(value)
    return {key: Raw(dumps(member)) for key, member in value.items()}


def items(text: Raw) -> list[Raw]:
    """An array's items, each left unparsed."""
    try:
        return _ITEMS.decode(text)
    except (ValueError, RecursionError):
        value = loads(text, exact=True)
    if not isinstance(value, list):
        raise JsonError("expected a JSON array")
    check_depth(value)
    return [Raw(dumps(item)) for item in value]


def check_depth(value: Any, *, above: int = 0) -> None:
    """Refuse a value that, lying inside `above` containers, is nested beyond the limit."""
    level = [value]
    for _ in range(MAX_DEPTH + 1 - above):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return
        level = [child for item in containers for child in (item.values() if isinstance(item, dict) else item)]
    raise JsonError(_TOO_DEEP)


def check_size(text: bytes) -> None:
    """Refuse a text with too many values, without parsing it. It is taken in pieces, so that other threads can run."""
    if len(text) < 2 * MAX_VALUES:
        return
    values, in_string, escape = 1, False, b""
    for start in range(0, len(text), _PIECE):
        piece = (escape + text[start : start + _PIECE]).replace(b"\\\\", b"").replace(b'\\"', b"")
        escape = b"\\" * piece.endswith(b"\\")
        between_quotes = piece.split(b'"')
        outside = b"s".join(between_quotes[in_string::2])
        in_string ^= len(between_quotes) % 2 == 0
        # Each value but the outermost comes after a comma, or is the first in its container.
        values += sum(map(outside.count, (b",", b"[", b"{"))) - sum(map(outside.count, (b"[]", b"{}")))
        if values > MAX_VALUES:
            raise TooLargeError(f"it holds more than {MAX_VALUES:,} JSON values")


def utf8(text: str) -> bytes:
    """Bytes for hashing any string that JSON can carry."""
    return text.encode("utf-8", "surrogatepass")
