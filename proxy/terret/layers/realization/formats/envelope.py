"""JSON that names its tool: `{"name": ..., "arguments": {...}}`, its other spellings, and lists of them."""

import re
from typing import Any

from terret.core.jsontext import JsonObject
from terret.core.messages import Call
from terret.core.tools import Toolset
from terret.layers.realization.formats.format import Cursor, Format, call_of, parameters_of
from terret.layers.realization.formats.patterns import GAP, Growing
from terret.layers.realization.lenient_json import UnreadableError
from terret.layers.realization.tool_names import resolve

_NAMES = ("name", "tool_name", "tool", "function", "function_name", "action", "recipient_name")
_ARGUMENTS = ("arguments", "parameters", "args", "params", "input", "action_input", "tool_input")
_LABELS = ("type", "id", "tool_call_id", "call_id", "index")
_HOLDERS = ("tool_calls", "tool_call", "function_call", "function")
_DOUBLED = re.compile(r"\{(?=\{)")
_Q = "[\"']"


def _key(*keys: str) -> str:
    return rf"{_Q}?(?:{'|'.join(keys)}){_Q}? ?:{GAP}"


BARE_HEAD = Growing(
    rf"(?:\[{GAP})?\{{{GAP}(?:{_key(*_NAMES, *_LABELS)}{_Q}?[\w.:\-]{{1,128}}{_Q}?{GAP},{GAP}){{0,4}}"
    rf"(?:{_key(*_ARGUMENTS)}|{_key(*_HOLDERS)}[\[{{])"
)
"""What JSON with no mark must begin with, to be told from an answer that merely has a `name`."""
NAME_MEMBER = re.compile(rf"\b{_key(*_NAMES)}{_Q}([\w.\-]{{1,128}}){_Q}")


def begins_bare_call(text: str, at: int, tools: Toolset) -> bool | None:
    """Whether JSON here begins like a call, and names no tool that is not on offer. None if it is too soon to say."""
    if not BARE_HEAD.may_match(text, at):
        return False
    if not (head := BARE_HEAD.match(text, at)):
        return None
    name = NAME_MEMBER.search(head[0])
    return not name or resolve(name[1], tools) is not None


def read_envelopes(cursor: Cursor, _head: re.Match[str]) -> list[Call]:
    # Qwen2.5's first template showed the braces doubled, and the models copy it.
    cursor.take(_DOUBLED)
    value = cursor.value()
    if isinstance(value, dict) and value.keys() <= {"tool_calls", *_LABELS}:
        value = value.get("tool_calls")
    return [_call(cursor, item) for item in (value if isinstance(value, list) else [value])]


def _call(cursor: Cursor, item: Any) -> Call:
    if not isinstance(item, dict):
        raise UnreadableError(cursor.at)
    members = _flattened(cursor, item)
    name_key = next((key for key in _NAMES if isinstance(members.get(key), str)), None)
    if name_key is None:
        return _keyed_by_name(cursor, members)
    name = members.pop(name_key)
    declared = parameters_of(cursor.tool(name))
    given = [key for key in members if key not in _LABELS]
    if len(given) == 1 and given[0] in _ARGUMENTS:
        arguments = members[given[0]]
        if _is_schema(arguments) and "properties" not in declared:
            raise UnreadableError(cursor.at)
        if isinstance(arguments, dict) or given[0] not in declared:
            return call_of(name, {} if arguments is None else arguments)
    if not all(key in declared for key in given):
        raise UnreadableError(cursor.at)
    beside = {key: value for key, value in members.items() if key in declared and (key, value) != ("type", "function")}
    return call_of(name, beside)


def _is_schema(arguments: Any) -> bool:
    """The model has copied the tool's definition."""
    return isinstance(arguments, dict) and arguments.get("type") == "object" and "properties" in arguments


def _flattened(cursor: Cursor, item: JsonObject) -> JsonObject:
    """OpenAI's form keeps the name and arguments one level down."""
    members: JsonObject = {}
    for key, value in item.items():
        for inner in value.items() if key in _HOLDERS and isinstance(value, dict) else [(key, value)]:
            cursor.put(members, *inner)
    return members


def _keyed_by_name(cursor: Cursor, members: JsonObject) -> Call:
    """Apertus writes `{"tool": {...}}`."""
    if len(members) == 1:
        [(name, arguments)] = members.items()
        if name in cursor.tools and isinstance(arguments, dict):
            return call_of(name, arguments)
    raise UnreadableError(cursor.at)


ENVELOPE = Format("json", Growing(rf"(?=\{{|\[{GAP}[{{\]])"), read_envelopes)
