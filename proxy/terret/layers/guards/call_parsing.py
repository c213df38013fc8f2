"""A call's name and arguments, as any client might parse them. Where clients differ, a guard assumes the worst."""

import json
import re
import unicodedata
from functools import lru_cache
from typing import Any, NoReturn

from terret.core.cached_property import cached_property
from terret.core.jsontext import JsonObject, dumps_text, loads_object
from terret.core.messages import Call
from terret.core.tools import Tool, Toolset
from terret.dialects.untyped_json import mapping, mappings, string
from terret.layers.realization.tool_names import resolve
from terret.policy.expressions import EvaluationError
from terret.policy.patterns import Glob

_LONGEST_NAME = 400

_TOKENS = re.compile(r"<[^<>]*+>|\[[A-Z_]++\]")
_PIECE = re.compile(r"[\w.:/-]++")
_COUNTER = re.compile(r"[.:/]++\d*+\Z")
_NAMESPACE = re.compile(r"__|[.:/]")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")


def bounded(name: str) -> str:
    """Short enough to compare and to cache. A tool's name stands before any stray text, or after a long namespace."""
    if len(name) <= _LONGEST_NAME:
        return name
    name, half = name.strip(), _LONGEST_NAME // 2
    return f"{name[:half]} {name[-half:]}"


def _snake(name: str) -> str:
    return _HUMP.sub("_", name).replace("-", "_").casefold()


@lru_cache(maxsize=8192)
def may_mean(name: str, tool: Glob) -> bool:
    """Whether a client might run this name as the tool: in another case, behind a namespace, or among stray tokens."""
    if tool.covers(name) or (tool.literal and resolve(name, Toolset([Tool(tool.source)]))):
        return True
    visible = "".join(c for c in unicodedata.normalize("NFKC", name) if unicodedata.category(c) != "Cf")
    pieces = [_COUNTER.sub("", piece) for piece in _PIECE.findall(_TOKENS.sub(" ", visible))]
    starts = [(piece, [0, *(cut.end() for cut in _NAMESPACE.finditer(piece))]) for piece in [*pieces, "_".join(pieces)]]
    endings = {piece[start:] for piece, cuts in starts for start in cuts}
    if tool.literal:
        return _snake(tool.source).replace("_", "") in {_snake(ending).replace("_", "") for ending in endings}
    return any(map(Glob(_snake(tool.source)).matches, map(_snake, endings)))


def arguments_of(call: Call) -> JsonObject:
    if call.freeform:
        return {"input": call.arguments}
    try:
        arguments = _DECODER.decode(call.arguments.strip() or "{}")
    except (ValueError, RecursionError):
        raise EvaluationError("the arguments are not valid JSON") from None
    if not isinstance(arguments, dict):
        raise EvaluationError("the arguments are not a JSON object")
    if len({key.casefold() for key in arguments}) < len(arguments):
        raise EvaluationError("two keys of the arguments differ only in case")
    return arguments


def wrapped_in(call: Call) -> list[Call]:
    """The calls inside the wrapper that OpenAI's models sometimes emit, which some clients unpack and run."""
    if "multi_tool_use" not in call.name:
        return []
    uses = mappings(mapping(loads_object(call.arguments)).get("tool_uses"))
    return [Call("", string(use.get("recipient_name")), dumps_text(use.get("parameters", {}))) for use in uses]


class _AnyCase(dict[str, Any]):
    """Go and .NET read keys in any case. `Force` is `force` to them and nothing to others, so it has no one value."""

    def __getitem__(self, key: str) -> Any:
        self._check(key)
        return super().__getitem__(key)

    def __contains__(self, key: object) -> bool:
        self._check(key)
        return super().__contains__(key)

    @cached_property
    def _spellings(self) -> dict[str, int]:
        counts: dict[str, int] = {}
        for key in map(str.casefold, self):
            counts[key] = counts.get(key, 0) + 1
        return counts

    def _check(self, key: object) -> None:
        if isinstance(key, str) and self._spellings.get(key.casefold(), 0) > super().__contains__(key):
            raise EvaluationError(f"`{key}` is written in another case")


def _object(members: list[tuple[str, Any]]) -> JsonObject:
    unique = _AnyCase(members)
    if len(unique) < len(members):
        raise EvaluationError("the arguments have the same key twice")
    return unique


def _not_a_number(word: str) -> NoReturn:
    raise ValueError(word)


def _integer(digits: str) -> int | float:
    """Python refuses to read an integer of thousands of digits. As a float it still compares as huge."""
    return int(digits) if len(digits) < 1000 else float(digits)


_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_constant=_not_a_number, parse_int=_integer)
