"""MiniMax-M3: nested elements named for their keys, with a token before every tag. Lists are `<item>` elements."""

import re
from typing import Any

from terret.core.jsontext import MAX_DEPTH, JsonObject
from terret.core.messages import Call
from terret.layers.realization.formats.format import Cursor, Format, call_of
from terret.layers.realization.formats.patterns import NAME, Growing
from terret.layers.realization.formats.wrappers import MINIMAX
from terret.layers.realization.lenient_json import CutOffError, UnreadableError
from terret.layers.realization.schema import value_from_text

_TOKEN = re.compile(MINIMAX)
_OPEN = re.compile(rf"{MINIMAX}<([^/<>\s][^<>\n]{{0,127}})>")
_CLOSE = re.compile(rf"{MINIMAX}</([^<>\n]{{1,128}})>")


def _read(cursor: Cursor, head: re.Match[str]) -> list[Call]:
    tool = cursor.tool(head[1])
    arguments: JsonObject = {}
    for key, value in _children(cursor, 0):
        cursor.put(arguments, key, value_from_text(value, tool, key) if isinstance(value, str) else value)
    _close(cursor, "invoke")
    return [call_of(head[1], arguments)]


def _children(cursor: Cursor, depth: int) -> list[tuple[str, Any]]:
    children = []
    while tag := cursor.take(_OPEN):
        children.append((tag[1], _content(cursor, depth + 1)))
        _close(cursor, tag[1])
    return children


def _content(cursor: Cursor, depth: int) -> Any:
    if 2 * depth > MAX_DEPTH:
        raise UnreadableError(cursor.at)
    if not (children := _children(cursor, depth)):
        if not (token := _TOKEN.search(cursor.text, cursor.at)):
            raise CutOffError(len(cursor.text))
        start, cursor.at = cursor.at, token.start()
        return cursor.text[start : cursor.at]
    if all(key == "item" for key, _ in children):
        return [value for _, value in children]
    members: JsonObject = {}
    for key, value in children:
        cursor.put(members, key, value)
    return members


def _close(cursor: Cursor, key: str) -> None:
    tag = cursor.take(_CLOSE)
    if not tag and not _CLOSE.search(cursor.text, cursor.at):
        raise CutOffError(len(cursor.text))
    if not tag or tag[1] != key:
        raise UnreadableError(len(cursor.text))


MINIMAX_M3 = Format("minimax", Growing(rf'{MINIMAX}<invoke name="({NAME})">'), _read)
