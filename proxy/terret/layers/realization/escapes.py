"""Backslashes in a string that a model wrote."""

import re

_ESCAPE = re.compile(
    r"\\(u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}"
    r"|U000[0-9a-fA-F]{5}|.)",
    re.DOTALL,
)
_SIMPLE = {'"': '"', "'": "'", "\\": "\\", "/": "/", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
_PYTHON_ONLY = frozenset("av01234567\n")
"""Python gives these a meaning that the writer of a pattern, a path or a script seldom intends."""


def unescaped(body: str, *, python: bool) -> str | None:
    r"""The string that stands between two quotes, or None if it has two readings.

    An unknown escape, as in `\d+` or `C:\Users`, shows that backslashes were not doubled, so they are kept. But then
    a known escape in the same string (`\bword\d`, `C:\Users\new`) may or may not be meant as one.
    """
    if "\\" not in body:
        return body
    escapes = set(_ESCAPE.findall(body))
    unknown = {escape for escape in escapes if len(escape) == 1 and escape not in _SIMPLE}
    if not python and any(len(escape) > 1 and escape[0] != "u" for escape in escapes):
        return None
    if not unknown:
        return _ESCAPE.sub(_character, body)
    if escapes - unknown - {'"'} or (python and unknown & _PYTHON_ONLY):
        return None
    return body.replace('\\"', '"')


def _character(found: re.Match[str]) -> str:
    escape = found[1]
    if len(escape) == 1:
        return _SIMPLE[escape]
    if "\\" in escape:
        return bytes.fromhex(escape[1:5] + escape[7:]).decode("utf-16-be")
    return chr(int(escape[1:], 16))
