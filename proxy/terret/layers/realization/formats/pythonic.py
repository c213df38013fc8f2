"""Calls as Python writes them: `[tool(key=value), ...]`, or one without the brackets."""

import re

from terret.core.jsontext import JsonObject
from terret.core.messages import Call
from terret.layers.realization.formats.format import Cursor, Format, call_of, sole_parameter
from terret.layers.realization.formats.patterns import GAP, NAME, Growing
from terret.layers.realization.lenient_json import UnreadableError

_CALLEE = re.compile(rf"(print\()?(?:call:)?({NAME})\(")
_KEYWORD = re.compile(r"([^\W\d][\w\-]{0,127}+)\s{0,8}+=")
_COMMA, _OPEN_LIST, _END_LIST, _END_CALL = (re.compile(re.escape(mark)) for mark in ",[])")


def _read(cursor: Cursor, _head: re.Match[str]) -> list[Call]:
    if not cursor.take(_OPEN_LIST):
        return [_call(cursor)]
    calls = []
    while not cursor.take(_END_LIST):
        calls.append(_call(cursor))
        cursor.take(_COMMA)
    return calls


def _call(cursor: Cursor) -> Call:
    callee = cursor.take(_CALLEE)
    if not callee:
        raise cursor.stuck()
    # Llama writes its built-in tools as `tool.call(...)`, and Gemma prints the call.
    name = callee[2] if callee[2] in cursor.tools else callee[2].removesuffix(".call")
    arguments: JsonObject = {}
    while not cursor.take(_END_CALL):
        _argument(cursor, name, arguments)
        if not cursor.take(_COMMA) and not cursor.sees(_END_CALL):
            raise cursor.stuck()
    if callee[1] and not cursor.take(_END_CALL):
        raise cursor.stuck()
    return call_of(name, arguments)


def _argument(cursor: Cursor, name: str, arguments: JsonObject) -> None:
    keyword = cursor.take(_KEYWORD)
    try:
        value = cursor.value(python=True)
    except UnreadableError as error:
        raise cursor.stuck() if error.at == cursor.ahead() else error from None
    if keyword:
        cursor.put(arguments, keyword[1], value)
    elif not arguments and isinstance(value, dict) and cursor.sees(_END_CALL):
        arguments.update(value)
    elif not arguments and (key := sole_parameter(cursor.tool(name))):
        arguments[key] = value
    else:
        raise UnreadableError(cursor.at)


PYTHONIC = Format("python", Growing(rf"(?=(?:\[{GAP}|call:)?{NAME}\()"), _read)
