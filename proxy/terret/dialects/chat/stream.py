"""A streamed chat reply: classifying its chunks for the gate, and writing a different end to it."""

from collections import Counter
from collections.abc import Iterator, Sequence

from terret.core.jsontext import JsonObject, loads_object
from terret.core.request import Document
from terret.dialects.chat.accumulator import ChoiceAccumulator, prose_in
from terret.dialects.chat.calls import is_misshapen, wire_calls
from terret.dialects.chat.request import definition
from terret.dialects.content import text_of
from terret.dialects.dialect import Frame, Kind, names_call, unknown_event_kind
from terret.dialects.sse import BOM, EventReader, SseEvent, name_of, write_event
from terret.dialects.untyped_json import count, mapping, mappings, member, string

_DONE = b"[DONE]"
_IDENTITY = ("id", "object", "created", "model", "system_fingerprint")
_REWRITTEN = ("content", "tool_calls", "function_call")


class ChatStream:
    def __init__(self, document: Document) -> None:
        self.finished = self.swallowed_error = False
        self._document = document
        self._head: JsonObject = {}
        self._usage: JsonObject = {}
        self._choices: dict[int, ChoiceAccumulator] = {}
        self._only: ChoiceAccumulator | None = None
        """Choice 0, for `skim`. It is set once the stream's id is known, so that skimming loses nothing."""
        self._envelopes: set[tuple[object, ...]] = set()
        """Of the chunks with calls. Clients skip a chunk by its envelope, so with two they may lose part of a call."""
        self._said_done = self._misnumbered = False

    @property
    def irregular(self) -> tuple[str, ...]:
        kinds = {kind: None for choice in self._choices.values() for kind in choice.irregular}
        if pieces := {piece for choice in self._choices.values() for piece in choice.name_pieces}:
            offered = mappings(member(self._document, "tools") or member(self._document, "functions"))
            if any(string(definition(tool).get("name")) in pieces for tool in offered):
                kinds["name-in-pieces"] = None
        if len(self._envelopes) > 1 or (self._envelopes and self._misnumbered):
            kinds["event-order"] = None
        return tuple(kinds)

    def skim(self, chunk: bytes) -> str:
        if self._only is None or not (text := prose_in(chunk)):
            return ""
        self._only.text.append(text)
        self.swallowed_error = False
        return text

    def read(self, event: SseEvent) -> Frame:
        data = event.data.decode()
        chunk = loads_object(data) if data else None
        if chunk is None:
            self._said_done |= event.data.startswith(_DONE)
            if event.data.strip() != _DONE:
                return Frame(unknown_event_kind(event) or Kind.OTHER, event.raw)
            self.finished = True
            return Frame(Kind.END, event.raw)
        if chunk.get("error"):
            bare = write_event({"error": chunk["error"]}) if names_call(event) and chunk.get("choices") else b""
            return Frame(Kind.ERROR, event.raw, data, bare)
        if not self._head.get("id"):  # Azure's first chunk has an empty one
            self._head = {key: chunk[key] for key in _IDENTITY if key in chunk}
        if usage := chunk.get("usage"):
            self._usage = mapping(usage)
        frame = Frame(Kind.OTHER, event.raw)
        wires = mappings(chunk.get("choices"))
        self._misnumbered |= len(wires) > 1 and len({count(wire.get("index")) for wire in wires}) < len(wires)
        for wire in wires:
            if mapping(wire.get("delta")).get("tool_calls"):
                envelope = event.raw.startswith(BOM), name_of(event), string(chunk.get("object")), self._said_done
                self._envelopes.add(envelope)
            kind, text = self._read_choice(wire)
            if frame.kind not in (Kind.CALL, Kind.END):
                frame = Frame(kind, event.raw, text)
        self._only = self._choices.get(0) if self._head.get("id") else None
        return frame

    def _read_choice(self, wire: JsonObject) -> tuple[Kind, str]:
        index, delta = count(wire.get("index")), mapping(wire.get("delta"))
        # OpenAI's SDK finds a choice by its position too.
        given = wire.get("index", 0)
        self._misnumbered |= type(given) is not int or not 0 <= given <= len(self._choices)
        empty = delta.get("content") == "" and delta.keys() <= {"role", "content"}
        self.swallowed_error = empty and index in self._choices
        choice = self._choices.get(index) or self._choices.setdefault(index, ChoiceAccumulator())
        choice.add(delta)
        whole = mapping(wire.get("message"))  # OpenAI's JavaScript SDK lets it replace what the deltas said
        if restated := bool(whole and (wire_calls(whole) or is_misshapen(whole))):
            choice.irregular["call-shape"] = None
        if wire.get("finish_reason"):
            choice.end(wire)
            self.finished = all(choice.finish_reason for choice in self._choices.values())
            return Kind.END, ""
        if calls := wire_calls(delta):
            return Kind.CALL, string(mapping(calls[0].get("function")).get("arguments"))
        if restated or is_misshapen(delta):
            return Kind.CALL, ""
        if text := text_of(delta.get("content"), ""):
            return Kind.TEXT, text
        thought = string(delta.get("reasoning_content") or delta.get("reasoning"))
        return (Kind.THOUGHT if thought else Kind.OTHER), thought

    def body(self) -> JsonObject:
        choices = [
            {"index": index, "message": choice.message(), "finish_reason": choice.finish_reason, **choice.ending}
            for index, choice in sorted((self._choices or {0: ChoiceAccumulator()}).items())
        ]
        usage = {"usage": self._usage} if self._usage else {}
        return {**self._head, "object": "chat.completion", "choices": choices, **usage}

    def cut(self, frame: Frame, at: int) -> tuple[Frame, Frame]:
        (chunk,) = _chunks([frame])
        wire, head, rest = chunk["choices"][-1], frame.text[:at], frame.text[at:]
        wire["delta"]["content"] = head
        later = write_chunk(self._head, count(wire.get("index")), {"content": rest})
        return Frame(Kind.TEXT, write_event(chunk), head), Frame(Kind.TEXT, later, rest)

    def heartbeat(self, held: Sequence[Frame]) -> bytes:
        """An empty delta. LangChain's idle timer does not count comments."""
        return write_chunk({"id": "", "created": 0, "model": "", **self._head}, 0, {})

    def resume(self, held: Sequence[Frame], body: JsonObject) -> bytes:
        head = {key: body[key] for key in _IDENTITY if key in body}
        chunks = list(_chunks(held))
        unsent = Counter[int]()
        events, indexes = [], {count(wire.get("index")) for wire in body["choices"]}
        for wire in (wire for chunk in chunks for wire in mappings(chunk.get("choices"))):
            index, delta = count(wire.get("index")), mapping(wire.get("delta"))
            unsent[index] += len(text_of(delta.get("content"), ""))
            kept = {key: value for key, value in delta.items() if value and key not in _REWRITTEN}
            if kept and index in indexes:
                events.append(write_chunk(head, index, kept))
        for wire in body["choices"]:
            index = count(wire.get("index"))
            events += (write_chunk(head, index, delta) for delta in self._rest(index, wire["message"], unsent[index]))
            events.append(write_chunk(head, index, {}, wire["finish_reason"]))
        return b"".join([*events, *self._closing(head, chunks, body), b"data: [DONE]\n\n"])

    def _rest(self, index: int, message: JsonObject, unsent: int) -> Iterator[JsonObject]:
        """The deltas of a message that the client has not had."""
        read = self._choices.get(index)
        known = read.message() if read else {}
        if fields := {key: value for key, value in message.items() if value and key not in (*_REWRITTEN, *known)}:
            yield fields
        if text := text_of(message.get("content"), "")[len(text_of(known.get("content"), "")) - unsent :]:
            yield {"content": text}
        for at, call in enumerate(message.get("tool_calls") or ()):
            yield {"tool_calls": [{**call, "index": at}]}
        if old := message.get("function_call"):
            yield {"function_call": old}

    def _closing(self, head: JsonObject, chunks: list[JsonObject], body: JsonObject) -> Iterator[bytes]:
        """The usage chunk, with whatever else the server put in its last chunks, such as timings."""
        extras = {key: value for chunk in chunks[-2:] for key, value in chunk.items() if key not in _IDENTITY and value}
        extras.pop("choices", None)
        wanted = self._usage or mapping(member(self._document, "stream_options")).get("include_usage")
        if wanted and body.get("usage"):
            extras["usage"] = body["usage"]
        if extras:
            # A client that did not ask for usage may not expect a chunk with no choices.
            choices = [] if "usage" in extras else [{"index": 0, "delta": {}, "finish_reason": None}]
            yield write_event({**head, "object": "chat.completion.chunk", "choices": choices, **extras})

    def fail(self, held: Sequence[Frame], error: JsonObject) -> bytes:
        return write_event(error)


def text_deltas(chunk: JsonObject) -> Iterator[tuple[int, JsonObject, str]]:
    for choice in mappings(chunk.get("choices")):
        if string((delta := mapping(choice.get("delta"))).get("content")):
            yield count(choice.get("index")), delta, "content"


def _chunks(frames: Sequence[Frame]) -> Iterator[JsonObject]:
    reader = EventReader()
    events = [*reader.feed(b"".join(frame.raw for frame in frames)), *reader.close()]
    return (chunk for event in events if (chunk := loads_object(event.data, exact=True)))


def write_chunk(head: JsonObject, index: int, delta: JsonObject, finish: str | None = None, **more: object) -> bytes:
    """`more` adds members to the chunk, or replaces its `choices`."""
    choice = {"index": index, "delta": delta, "finish_reason": finish}
    return write_event({**head, "object": "chat.completion.chunk", "choices": [choice], **more})
