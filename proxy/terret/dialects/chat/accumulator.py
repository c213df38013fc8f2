"""Putting one choice of a chat stream together from its deltas."""

from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec

from terret.core.jsontext import JsonObject, dumps_text, loads_object
from terret.dialects.chat.calls import is_misshapen, kind_of, listed_calls, old_call
from terret.dialects.content import other_parts, text_of
from terret.dialects.cumulative_arguments import restated_arguments
from terret.dialects.untyped_json import mapping, mappings, string

_GROWING = ("reasoning_content", "reasoning", "refusal")


class _ProseDelta(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    content: str
    role: str | None = None
    tool_calls: None = None
    function_call: None = None
    reasoning_content: None = None
    reasoning: None = None
    refusal: None = None


class _ProseChoice(msgspec.Struct, gc=False):
    delta: _ProseDelta
    index: Literal[0] = 0
    finish_reason: None = None
    message: None = None


class _ProseChunk(msgspec.Struct, gc=False):
    choices: tuple[_ProseChoice]
    usage: None = None
    error: None = None


_PROSE_CHUNK = msgspec.json.Decoder(_ProseChunk)


def prose_in(chunk: bytes) -> str:
    """A fast path: the text, if these bytes are one event with only the first choice's prose. Otherwise empty."""
    if chunk[:5] != b"data:" or chunk[-2:] != b"\n\n" or chunk.find(10, 0, -2) >= 0 or 13 in chunk:
        return ""
    try:
        return _PROSE_CHUNK.decode(chunk[5:]).choices[0].delta.content
    except (ValueError, RecursionError):
        return ""


@dataclass
class _StreamedCall:
    index: Any
    kind: str
    fields: JsonObject = field(default_factory=dict)
    name: str = ""
    pieces: list[str] = field(default_factory=list)

    def wire(self) -> JsonObject:
        key = "input" if self.kind == "custom" else "arguments"
        return {**self.fields, self.kind: {"name": self.name, key: "".join(self.pieces)}}


class ChoiceAccumulator:
    def __init__(self) -> None:
        self.text: list[str] = []
        self.finish_reason: Any = None
        self.ending: JsonObject = {}
        """The last chunk's `native_finish_reason` and `error`."""
        self.irregular: dict[str, None] = {}
        self.name_pieces: set[str] = set()
        """Pieces of tool names that came in several deltas. Some clients join them, and others keep only one."""
        self._growing: dict[str, list[str]] = {}
        self._fields: JsonObject = {"role": "assistant"}
        self._parts: list[JsonObject] = []
        self._calls: list[_StreamedCall] = []
        self._old_call: _StreamedCall | None = None

    def add(self, delta: JsonObject) -> None:
        for key, value in delta.items():
            if not value:
                continue
            if key == "content":
                self.text.append(text_of(value, ""))
                self._parts += other_parts(value)
            elif key in _GROWING:
                self._growing.setdefault(key, []).append(string(value))
            elif key in ("tool_calls", "function_call"):
                self._add_calls({key: value})
            elif key == "thinking_blocks":
                self._add_thinking(mappings(value))
            elif isinstance(value, list) and isinstance(self._fields.get(key), list):
                self._fields[key] += value
            else:
                self._fields[key] = value

    def end(self, wire: JsonObject) -> None:
        """Take in the chunk's choice that has the finish reason."""
        self.finish_reason = wire["finish_reason"]
        self.ending = {key: wire[key] for key in ("native_finish_reason", "error") if wire.get(key)}
        if self.finish_reason not in ("stop", "tool_calls", "function_call"):
            return
        for call in filter(None, (*self._calls, self._old_call)):
            if call.kind == "function" and (whole := restated_arguments(call.pieces)):
                call.pieces, self.irregular["restated-arguments"] = [whole], None

    def message(self) -> JsonObject:
        text = "".join(self.text)
        content = [*self._parts, {"type": "text", "text": text}] if self._parts else text or None
        message = {**self._fields, "content": content} | {key: "".join(parts) for key, parts in self._growing.items()}
        if self._calls:
            message["tool_calls"] = [call.wire() for call in self._calls]
        if self._old_call:
            message["function_call"] = self._old_call.wire()["function"]
        return message

    def _add_thinking(self, pieces: list[JsonObject]) -> None:
        """LiteLLM streams a block in pieces that share an index, if they have one, and the last has its signature."""
        blocks = self._fields.setdefault("thinking_blocks", [])
        for piece in pieces:
            last = blocks[-1] if blocks else {}
            same = last.get("index") == piece.get("index") and last.get("type") == piece.get("type") == "thinking"
            if not same or last.get("signature"):
                blocks.append(dict(piece))
                continue
            so_far, more = string(last.get("thinking")), string(piece.get("thinking"))
            restated = piece.get("signature") and more == so_far
            last |= piece | {"thinking": so_far if restated else so_far + more}

    def _add_calls(self, delta: JsonObject) -> None:
        if is_misshapen(delta):
            self.irregular["call-shape"] = None
        for part in listed_calls(delta):
            self._grow(self._call_for(part), part)
        if old := old_call(delta):
            self._old_call = self._old_call or _StreamedCall(0, "function")
            self._grow(self._old_call, {"function": old})

    def _call_for(self, part: JsonObject) -> _StreamedCall:
        """The call that a delta belongs to. Some servers give no index, and some give every call the index 0."""
        index, kind = part.get("index"), kind_of(part)
        call = next((call for call in reversed(self._calls) if index is None or call.index == index), None)
        if call is None or _begins_another(call, part):
            self._calls.append(call := _StreamedCall(index, kind))
        # OpenAI's SDK takes the index for a position in its list, so that -1 would feed the last call.
        if type(index) is not int or not 0 <= index < len(self._calls) or self._calls[index] is not call:
            self.irregular["index"] = None
        return call

    def _grow(self, call: _StreamedCall, part: JsonObject) -> None:
        for key, value in part.items():
            if value and key not in ("index", "function", "custom"):
                call.fields.setdefault(key, value)
        called = mapping(part.get(call.kind))
        if name := string(called.get("name")):
            if name == call.name:
                self.irregular["repeated-name"] = None
            else:
                self.name_pieces.update((call.name, name) if call.name else ())
                call.name += name
        if kind_of(part) != call.kind and any(mapping(part.get(kind_of(part))).values()):
            self.irregular["call-shape"] = None
        piece = called.get("input" if call.kind == "custom" else "arguments")
        if piece is not None and not isinstance(piece, str):
            self.irregular["arguments-object"] = None
            piece = dumps_text(piece)
        if piece:
            call.pieces.append(piece)


def _begins_another(call: _StreamedCall, part: JsonObject) -> bool:
    called = mapping(part.get(call.kind))
    if not (called.get("name") and call.name):
        return False
    if part.get("id") and call.fields.get("id") and part["id"] != call.fields["id"]:
        return True
    if called["name"] == call.name and not called.get("arguments"):
        return False
    restates = len(call.pieces) > 1 and called.get("arguments") == "".join(call.pieces)
    if restates and called["name"] == call.name and part.get("id"):
        return False
    whole = bool(call.pieces) and call.pieces[-1].rstrip().endswith("}")
    return whole and loads_object("".join(call.pieces)) is not None
