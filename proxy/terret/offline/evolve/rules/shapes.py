"""The form of a short text, as a pattern and in words."""

import re
from typing import NamedTuple

_RUNS = re.compile(r"[A-Z]+|[a-z]+|[0-9]+|.", re.DOTALL)
_CLASSES = {"[A-Z]": "capital letter", "[a-z]": "lowercase letter", "[0-9]": "digit"}
_MOST_RUNS = 14


class Shape(NamedTuple):
    pattern: str
    words: str


_KNOWN = (
    Shape(r"^\d{4}-\d\d-\d\d$", "an ISO date, YYYY-MM-DD"),
    Shape(r"^\d{4}-\d\d-\d\dT\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)$", "an ISO 8601 time with its time zone"),
    Shape(r"^\d{4}-\d\d-\d\dT\d\d:\d\d(:\d\d(\.\d+)?)?$", "an ISO 8601 time, YYYY-MM-DDTHH:MM:SS, with no time zone"),
    Shape(r"^\d\d:\d\d$", "a 24-hour time, HH:MM"),
    Shape(r"^-?\d+(\.\d+)?$", "a bare number, with no unit, symbol, separator or other text"),
    Shape(r"^[^@\s]+@[^@\s]+$", "an email address"),
    Shape(r"^/", "an absolute path, starting with /"),
)
_LOOSE = (
    Shape(r"^[^a-z]*$", "uppercase"),
    Shape(r"^[^A-Z]*$", "lowercase"),
    Shape(r"^\S*$", "without spaces"),
    Shape(r"^[^A-Z\s]*$", "lowercase, without spaces"),
)


def escaped(text: str) -> str:
    """For RE2, which refuses some of the escapes that `re.escape` writes."""
    return re.sub(r"[\\.^$*+?{}\[\]|()]", r"\\\g<0>", text)


def shapes_of(text: str) -> list[Shape]:
    """Those that it has, the most telling first."""
    known, loose = (
        [shape for shape in group if re.search(shape.pattern, text, re.ASCII)] for group in (_KNOWN, _LOOSE)
    )
    runs = _RUNS.findall(text)
    if not 0 < len(runs) <= _MOST_RUNS or not text.isprintable():
        return known + loose
    lead = re.match(r"[A-Za-z]*[^\w\s]?_?(?=.)", text)
    prefix = lead[0] if lead and not text[lead.end() :].isalpha() else ""
    forms = [(prefix, False), (prefix, True), ("", False), ("", True)]
    spelt = [_spelt(start, _RUNS.findall(text.removeprefix(start)), exact) for start, exact in forms]
    starts = [Shape(f"^{escaped(prefix)}", f'prefixed with "{prefix}"')] if prefix else []
    return list(dict.fromkeys([*known, *spelt, *starts, *loose]))


def inner_shape(text: str) -> str:
    """A pattern for it inside a longer text."""
    return _spelt("", _RUNS.findall(text)[:_MOST_RUNS], exact=False).pattern[1:-1]


def _spelt(prefix: str, runs: list[str], exact: bool) -> Shape:
    patterns, words = [escaped(prefix)], [f'the prefix "{prefix}"'] if prefix else []
    for run in runs:
        kind = next((kind for kind in _CLASSES if re.match(kind, run)), None)
        if kind is None:
            patterns.append(escaped(run))
            words.append(f'"{run}"')
        else:
            patterns.append(f"{kind}{{{len(run)}}}" if exact else f"{kind}+")
            words.append(f"{len(run)} {_CLASSES[kind]}{'s' * (len(run) > 1)}" if exact else f"{_CLASSES[kind]}s")
    return Shape(f"^{''.join(patterns)}$", ", then ".join(words))
