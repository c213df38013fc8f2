"""The functions that every expression has. `f(a, b)` and `a.f(b)` are the same."""

import math
import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from decimal import ROUND_HALF_UP, Decimal
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from msgspec import Struct

from terret.core.jsontext import dumps, loads
from terret.policy.cel.values import MAX_SIZE, NUMBERS, MissingError, as_text, kind, mismatch
from terret.policy.parsers.results import python_value, yaml_value
from terret.policy.patterns import Pattern

MAX_RANGE = 100_000

_SPAN = re.compile(r"([0-9]{1,18}(?:\.[0-9]{1,18})?)(ms|us|[dhms])")
_TRUE, _FALSE = ("1", "t", "true", "True", "TRUE"), ("0", "f", "false", "False", "FALSE")
_SECONDS = {"d": 86_400, "h": 3600, "m": 60, "s": 1, "ms": 1e-3, "us": 1e-6}
_MAY_CHANGE = re.compile(r"(?:update|delete|drop|truncate|create|alter|overwrite|grant|revoke)\b", re.IGNORECASE)
_SPECIAL = re.compile(r"[\\^$.|?*+()\[\]{}]")

_LONGEST_CACHED = 4_000
_pattern = lru_cache(maxsize=1024)(Pattern)


class Function(Struct, frozen=True):
    apply: Callable[..., Any]
    takes: str
    """The kinds of each argument, such as `string|list number?`. A `?` marks one that may be left out."""
    consults: bool = False
    """It waits for an answer from outside."""

    @property
    def arity(self) -> range:
        most = len(self.takes.split())
        return range(most - self.takes.count("?"), most + 1)

    def check(self, name: str, values: Sequence[Any]) -> None:
        for value, kinds in zip(values, self.takes.split(), strict=False):
            if kind(value) not in kinds and "any" not in kinds:
                raise mismatch(f"{name}()", *values)


def _double(value: Any) -> float:
    if math.isnan(number := float(value)):
        raise ValueError
    return number


def _timestamp(value: Any) -> datetime:
    if kind(value) == "number":
        return datetime.fromtimestamp(value, UTC)
    time = datetime.fromisoformat(value) if isinstance(value, str) else value
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def _bool(value: bool | str) -> bool:
    if isinstance(value, str) and value not in (*_TRUE, *_FALSE):
        raise ValueError
    return value is True or value in _TRUE


def _duration(text: str) -> timedelta:
    if text in ("0", "-0"):
        return timedelta()
    if _SPAN.sub("", text.removeprefix("-")) or not (spans := _SPAN.findall(text)):
        raise ValueError
    seconds = sum(float(count) * _SECONDS[unit] for count, unit in spans)
    return timedelta(seconds=-seconds if text.startswith("-") else seconds)


def _time_part(of_time: Callable[[datetime], int], unit: int = 0) -> Function:
    def part(value: datetime | timedelta, zone: str = "") -> int:
        if isinstance(value, timedelta):
            return int(value.total_seconds() / unit)
        if zone[:1] in ("", "+", "-"):
            return of_time(value.astimezone(datetime.strptime(zone or "Z", "%z").tzinfo))
        return of_time(value.astimezone(ZoneInfo(zone)))

    return Function(part, "timestamp|duration string?" if unit else "timestamp string?")


def _sum(numbers: list[Any]) -> Any:
    if not (types := set(map(type, numbers))) <= NUMBERS:
        raise TypeError
    # In decimal, so that 0.1 and 0.2 come to 0.3 as they do on a bill.
    return sum(numbers) if float not in types else float(sum(map(Decimal, map(repr, numbers))))


def _round(number: float, places: int = 0) -> float:
    rounded = Decimal(repr(number)).quantize(Decimal(1).scaleb(-places), ROUND_HALF_UP)
    return float(rounded) if places else int(rounded)


def _extreme(choose: Callable[[Any], Any]) -> Function:
    return Function(lambda *values: choose(values[0] if len(values) == 1 else values), "any any? any? any?")


def _remembered(search: Callable[..., Any]) -> Callable[..., Any]:
    """RE2 is slow to call, and rules put the same questions to a tool's name or the task on every turn."""
    cached = lru_cache(maxsize=256)(search)
    return lambda *texts: (cached if sum(map(len, texts)) <= _LONGEST_CACHED else search)(*texts)


_captured = _remembered(lambda text, pattern: _pattern(pattern).capture(text))


def _capture(text: str, pattern: str) -> str:
    found: str | None = _captured(text, pattern)
    if found is None:
        raise MissingError(f"nothing matches `{pattern}`")
    return found


def _replace(text: str, old: str, new: str) -> str:
    if text.count(old) * len(new) > MAX_SIZE:
        raise OverflowError
    return text.replace(old, new)


def _range(*bounds: int) -> list[int]:
    if len(numbers := range(*bounds)) > MAX_RANGE:
        raise OverflowError
    return list(numbers)


def _zip(left: list[Any], right: list[Any]) -> list[Any]:
    """Lists of two lengths are an error, so that a guard cannot overlook the rest of the longer."""
    return [list(pair) for pair in zip(left, right, strict=True)]


def _join(items: list[Any], between: str = "") -> str:
    texts = [as_text(item) for item in items]
    if sum(map(len, texts)) + len(texts) * len(between) > MAX_SIZE:
        raise OverflowError
    return between.join(texts)


def _shell(script: str | list[Any], directory: str = "") -> list[Any]:
    from terret.policy.parsers.shell import commands_in

    return commands_in(script, directory)


def _sql(text: str) -> list[Any]:
    # The parser is slow to import, and most statements only read or insert.
    if not _MAY_CHANGE.search(text):
        return []
    from terret.policy.parsers.sql import changes_in

    return changes_in(text)


def _quote_names(query: str, names: list[Any], complete: bool = False) -> str:
    from terret.policy.parsers.sql_names import quote_names

    return quote_names(query, list(map(as_text, names)), complete)


def _flatten(items: list[Any]) -> list[Any]:
    lists = [item if isinstance(item, list) else [item] for item in items]
    if sum(map(len, lists)) > MAX_SIZE:
        raise OverflowError
    return [item for inner in lists for item in inner]


FUNCTIONS: dict[str, Function] = {
    "size": Function(len, "string|list|map"),
    "type": Function(kind, "any"),
    "int": Function(lambda v: int(v.timestamp() if isinstance(v, datetime) else v), "number|string|timestamp"),
    "double": Function(_double, "number|string"),
    "bool": Function(_bool, "bool|string"),
    "string": Function(as_text, "any"),
    "json": Function(loads, "string"),
    "yaml": Function(yaml_value, "string"),
    "python": Function(python_value, "string"),
    "shell": Function(_shell, "string|list string?"),
    "sql": Function(_sql, "string"),
    "quoteNames": Function(_quote_names, "string list bool?"),
    "contains": Function(str.__contains__, "string string"),
    "startsWith": Function(str.startswith, "string string"),
    "endsWith": Function(str.endswith, "string string"),
    "matches": Function(_remembered(lambda text, pattern: _pattern(pattern).search(text)), "string string"),
    "capture": Function(_capture, "string string"),
    "captures": Function(lambda text, pattern: _pattern(pattern).captures(text), "string string"),
    "replaceMatches": Function(
        _remembered(lambda text, pattern, new: _pattern(pattern).replace(text, new, MAX_SIZE)), "string string string"
    ),
    "escapePattern": Function(lambda text: _SPECIAL.sub(r"\\\g<0>", text), "string"),
    "lowerAscii": Function(str.lower, "string"),
    "upperAscii": Function(str.upper, "string"),
    "trim": Function(str.strip, "string"),
    "split": Function(lambda text, between: text.split(between) if between else list(text), "string string"),
    "replace": Function(_replace, "string string string"),
    "indexOf": Function(str.find, "string string"),
    "substring": Function(lambda text, start, end=None: text[start:end], "string number number?"),
    "join": Function(_join, "list string?"),
    "slice": Function(lambda items, start, end: items[start:end], "list number number"),
    "first": Function(lambda items: items[0], "list"),
    "last": Function(lambda items: items[-1], "list"),
    "reverse": Function(lambda items: items[::-1], "list|string"),
    "sort": Function(sorted, "list"),
    "range": Function(_range, "number number?"),
    "zip": Function(_zip, "list list"),
    "flatten": Function(_flatten, "list"),
    "distinct": Function(lambda items: list({dumps(item, sort=True): item for item in items}.values()), "list"),
    "keys": Function(list, "map"),
    "values": Function(lambda holder: list(holder.values()), "map"),
    "sum": Function(_sum, "list"),
    "min": _extreme(min),
    "max": _extreme(max),
    "abs": Function(abs, "number|duration"),
    "round": Function(_round, "number number?"),
    "floor": Function(math.floor, "number"),
    "ceil": Function(math.ceil, "number"),
    "timestamp": Function(_timestamp, "string|number|timestamp"),
    "duration": Function(_duration, "string"),
    "getFullYear": _time_part(lambda time: time.year),
    "getMonth": _time_part(lambda time: time.month - 1),
    "getDate": _time_part(lambda time: time.day),
    "getDayOfMonth": _time_part(lambda time: time.day - 1),
    "getDayOfYear": _time_part(lambda time: time.timetuple().tm_yday - 1),
    "getDayOfWeek": _time_part(lambda time: time.isoweekday() % 7),
    "getHours": _time_part(lambda time: time.hour, 3600),
    "getMinutes": _time_part(lambda time: time.minute, 60),
    "getSeconds": _time_part(lambda time: time.second, 1),
}

TAKE_PATTERNS = {"matches": 1, "capture": 1, "captures": 1, "replaceMatches": 1, "confirmed": 0}
"""Which of their arguments is a regular expression."""
