"""The records in a file of JSON, JSON Lines, or JSON values one after another."""

import codecs
import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO, NamedTuple

from msgspec import Raw

from terret.core.jsontext import JsonError, items, loads

_SPACE = re.compile(r"\s*")


class Record(NamedTuple):
    place: str
    """Such as `line 3`."""
    text: bytes
    problem: str = ""


def records(file: BinaryIO) -> Iterator[Record]:
    """JSON Lines are read a line at a time, so an export of any size fits in memory."""
    numbered = ((at, line.removeprefix(codecs.BOM_UTF8)) for at, line in enumerate(file, 1))
    blank = b""
    for at, line in numbered:
        if not line.strip():
            blank += line
        elif b"\0" in line and not line.startswith((b'{"', b"[{")):
            yield Record(f"line {at}", b"", "this is not UTF-8 text. Unpack the file, or save it as UTF-8")
            return
        elif _is_json(line):
            yield from _lines(chain([(at, line)], numbered))
        else:
            yield from _whole(b"".join([blank, line, *(rest for _, rest in numbered)]))


def _is_json(line: bytes) -> bool:
    try:
        loads(line)
    except JsonError:
        return False
    return True


def _lines(numbered: Iterator[tuple[int, bytes]]) -> Iterator[Record]:
    for at, line in numbered:
        if line.strip():
            yield from _spread(f"line {at}", line)


def _whole(data: bytes) -> Iterator[Record]:
    """Values that span lines. From one that is broken, these may be JSON Lines after all."""
    text = data.decode(errors="surrogateescape")
    at, line, counted = 0, 1, 0
    while (at := _end_of_space(text, at)) < len(text):
        line, counted = line + text.count("\n", counted, at), at
        try:
            end = json.JSONDecoder().raw_decode(text, at)[1]
        except (ValueError, RecursionError) as error:
            rest = text[at:].encode(errors="surrogateescape").split(b"\n")
            if rest[0].strip() != b"[" and any(row.startswith((b"{", b"[")) and _is_json(row) for row in rest):
                yield from _lines(enumerate(rest, line))
            else:
                yield Record(f"line {getattr(error, 'lineno', line)}", b"", _syntax(error))
            return
        yield from _spread(f"line {line}", text[at:end].encode(errors="surrogateescape"))
        at = end


def _end_of_space(text: str, at: int) -> int:
    return space.end() if (space := _SPACE.match(text, at)) else at


def _spread(place: str, text: bytes) -> Iterator[Record]:
    """A list holds many records, unless it is one transcript's messages."""
    try:
        value = loads(text)
        if not isinstance(value, list):
            yield Record(place, text)
        elif value and isinstance(value[0], dict) and "role" in value[0]:
            yield Record(place, b'{"messages":%b}' % text)
        else:
            for number, item in enumerate(items(Raw(text)), 1):
                nested = bytes(item).startswith(b"[")
                yield Record(f"{place}, item {number}", b'{"messages":%b}' % item if nested else bytes(item))
    except JsonError as error:
        yield Record(place, b"", _syntax(error))


def _syntax(error: Exception) -> str:
    if "codec can't decode" in str(error):
        return "this is not UTF-8 text. Save the file as UTF-8"
    return f"this is not JSON ({re.sub(r'line [0-9]+ | [(]char [0-9]+[)]', '', str(error))})"
