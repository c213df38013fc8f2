"""The records in a file of JSON, JSON Lines, or JSON values one after another."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from msgspec import Raw

from terret.core.jsontext import items

_VALUE = re.compile(r"[^\s,]")
_NEXT_RECORD = re.compile(r"^[\[{0-9]", re.MULTILINE)
_NOT_UTF8 = "this is not UTF-8 text. Unpack the file, or save it as UTF-8"


class Record(NamedTuple):
    place: str
    """Such as `line 3`."""
    text: bytes
    problem: str = ""


def records(file: Iterable[bytes]) -> Iterator[Record]:
    """JSON Lines are read a line at a time, so an export of any size fits in memory."""
    lines = (line.decode("utf-8-sig", "surrogateescape") for line in file)  # a bad byte costs only its record
    line_by_line = False
    for number, line in enumerate(lines, 1):
        found = list(_values(line, number))
        if not line_by_line and found and found[0].problem and not line[:2].strip().isprintable():
            yield Record(f"line {number}", b"", _NOT_UTF8)  # UTF-16 or an archive, in which every line would fail
            return
        if not line_by_line and any(record.problem for record in found):
            # The first value does not end on its line, so the rest of the file is one text.
            yield from _values(line + "".join(lines), number)
        else:
            line_by_line |= bool(found)
            yield from found


def _values(text: str, first_line: int) -> Iterator[Record]:
    """After a broken value, reading goes on at the next line that may start a record."""
    line, start, found = first_line, 0, _VALUE.search(text)
    while found:
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            value, end = json.JSONDecoder().raw_decode(text, start)
            yield from _records_in(f"line {line}", value, text[start:end].encode())
            found = _VALUE.search(text, end)
        except (ValueError, RecursionError) as error:
            yield Record(f"line {line}", b"", _cause(error, first_line))
            found = _NEXT_RECORD.search(text, start + 1)


def _records_in(place: str, value: Any, text: bytes) -> Iterator[Record]:
    """A list holds many records, unless it is one transcript's messages."""
    if not isinstance(value, list):
        yield Record(place, text)
    elif value and isinstance(value[0], dict) and "role" in value[0]:
        yield Record(place, b'{"messages":%b}' % text)
    else:
        for number, item in enumerate(map(bytes, items(Raw(text))), 1):
            yield Record(f"{place}, item {number}", b'{"messages":%b}' % item if item.startswith(b"[") else item)


def _cause(error: Exception, first_line: int) -> str:
    if isinstance(error, json.JSONDecodeError):
        where = f"line {first_line + error.lineno - 1}, column {error.colno}"
        return f"this is not JSON ({error.msg.removesuffix(' at')}, at {where})"
    return _NOT_UTF8 if isinstance(error, UnicodeError) else f"this JSON is nested too deeply, or too large ({error})"
