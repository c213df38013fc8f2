"""A streamed Messages reply: classifying its events for the gate, and writing a different end to it."""

from collections.abc import Iterator, Sequence

from terret.core.jsontext import JsonObject, dumps_text, loads_object
from terret.dialects.dialect import Frame, Kind, names_call, unknown_event_kind
from terret.dialects.event_log import EventLog
from terret.dialects.messages.accumulator import MessageAccumulator
from terret.dialects.messages.blocks import BLOCKS, UNSIGNED, is_call
from terret.dialects.messages.event_order import EventOrder
from terret.dialects.sse import SseEvent, typed_event
from terret.dialects.untyped_json import count, json_text, mapping, mappings, string

_STOP_KEYS = ("stop_reason", "stop_sequence", "stop_details", "container")
_STREAMED_INPUT = ("tool_use", "server_tool_use", "mcp_tool_use")


class MessagesStream:
    def __init__(self) -> None:
        self.finished = self.swallowed_error = False
        self._log = EventLog(MessageAccumulator)
        self._order = EventOrder()
        self._disordered = False
        self._block_types: dict[int, str] = {}

    @property
    def irregular(self) -> tuple[str, ...]:
        return self._log.whole().irregular + (("event-order",) if self._disordered else ())

    def read(self, event: SseEvent) -> Frame:
        data = loads_object(event.data) if event.data else None
        if not data or not ("type" in data or "error" in data):
            return self._log.record(event, unknown_event_kind(event))
        kind, text = self._kind(data)
        if kind is Kind.ERROR:
            bare = typed_event({"type": "error", "error": data["error"]}) if names_call(event) else b""
            return Frame(kind, event.raw, text, bare if data.keys() - {"type", "error", "request_id"} else b"")
        if self._order.is_regular(event, data):
            return self._log.record(event, kind, text)
        self._disordered = True
        # A piece of arguments that belongs to no call is missing from some call.
        delta, block_type = mapping(data.get("delta")), self._block_types.get(count(data.get("index")))
        placed = delta.get("type") == "input_json_delta" and block_type in _STREAMED_INPUT
        stray = delta.get("partial_json") and not placed
        return self._log.record(event, Kind.TORN if stray else Kind.CALL)

    def _kind(self, data: JsonObject) -> tuple[Kind | None, str]:
        match data.get("type"):
            case "content_block_delta":
                return self._delta_kind(mapping(data.get("delta")), count(data.get("index")))
            case "content_block_start":
                return self._block_kind(mapping(data.get("content_block")), count(data.get("index")))
            case "message_start" if mapping(data.get("message")).get("content"):
                return Kind.CALL, ""  # whole blocks, as when the server's own code calls a tool
            case "message_delta" | "message_stop":
                self.finished |= data["type"] == "message_stop" or bool(mapping(data.get("delta")).get("stop_reason"))
                return Kind.END, ""
            case "ping":
                return None, ""
        return (Kind.ERROR, dumps_text(data)) if data.get("error") else (Kind.OTHER, "")

    def _block_kind(self, block: JsonObject, index: int) -> tuple[Kind, str]:
        self._block_types[index] = string(block.get("type"))
        if (text := BLOCKS.prose(block)) is None:
            return (Kind.CALL if is_call(block) else Kind.OTHER), ""
        return (Kind.TEXT if text else Kind.LEAD), text

    def _delta_kind(self, delta: JsonObject, index: int) -> tuple[Kind | None, str]:
        match delta.get("type"):
            case "text_delta":
                text = string(delta.get("text"))
                return (Kind.TEXT if text else None), text
            case "thinking_delta":
                return Kind.THOUGHT, string(delta.get("thinking"))
            case "input_json_delta" if self._block_types.get(index) == "tool_use":
                return Kind.CALL, string(delta.get("partial_json"))
        return None, ""

    def body(self) -> JsonObject:
        message = self._log.whole().message()
        for block in () if self.finished else message["content"][-1:]:
            if block.get("type") == "thinking" and not block.get("signature"):
                block["signature"] = UNSIGNED
        return message

    def cut(self, frame: Frame, at: int) -> tuple[Frame, Frame]:
        head = self._log.data(frame)
        head["delta" if head["type"] == "content_block_delta" else "content_block"]["text"] = frame.text[:at]
        delta = {"type": "text_delta", "text": frame.text[at:]}
        rest = {"type": "content_block_delta", "index": head.get("index"), "delta": delta}
        return self._log.cut(frame, at, head, rest)

    def heartbeat(self, held: Sequence[Frame]) -> bytes:
        return typed_event({"type": "ping"})

    def resume(self, held: Sequence[Frame], body: JsonObject) -> bytes:
        sent = MessageAccumulator(self._log.sent(held))
        events = [] if sent.started else [_opening(body)]
        blocks = BLOCKS.continued([(block.wire(), block.closed) for block in sent.blocks], body["content"])
        for begun, block in zip(sent.blocks, blocks, strict=False):
            if not begun.closed:
                events += _finish_block(begun.index, begun.wire(), block)
        for index, block in list(enumerate(blocks))[len(sent.blocks) :]:
            empty = _emptied(block)
            events.append({"type": "content_block_start", "index": index, "content_block": empty})
            events += _finish_block(index, empty, block)
        closing = self._log.whole().closing
        delta = mapping(closing.get("delta")) | {key: body[key] for key in _STOP_KEYS if key in body}
        events.append({**closing, "type": "message_delta", "delta": delta, "usage": body.get("usage")})
        return b"".join(map(typed_event, [*events, {"type": "message_stop"}]))

    def fail(self, held: Sequence[Frame], error: JsonObject) -> bytes:
        return typed_event({**error, "type": "error"})


def text_deltas(event: JsonObject) -> Iterator[tuple[int, JsonObject, str]]:
    holder = mapping(event.get("delta") or event.get("content_block"))
    if holder.get("type") in ("text", "text_delta") and string(holder.get("text")):
        yield 0, holder, "text"


def _opening(body: JsonObject) -> JsonObject:
    unstopped = {key: None for key in ("stop_reason", "stop_sequence", "stop_details") if key in body}
    usage = {**mapping(body.get("usage")), "output_tokens": 0}
    empty: JsonObject = {key: [] for key in ("content", "incomplete_content") if key in body}
    return {"type": "message_start", "message": {**body, **empty, **unstopped, "usage": usage}}


def _emptied(block: JsonObject) -> JsonObject:
    """A block as `content_block_start` gives it. One of a type that has no deltas comes whole."""
    if block.get("type") == "text":
        return {**block, "text": ""} | ({"citations": []} if block.get("citations") else {})
    if block.get("type") == "thinking":
        return {**block, "thinking": "", "signature": ""}
    return {**block, "input": {}} if block.get("type") in _STREAMED_INPUT else block


def _finish_block(index: int, begun: JsonObject, block: JsonObject) -> list[JsonObject]:
    deltas = [{"type": "content_block_delta", "index": index, "delta": delta} for delta in _deltas(begun, block)]
    return [*deltas, {"type": "content_block_stop", "index": index}]


def _deltas(begun: JsonObject, block: JsonObject) -> Iterator[JsonObject]:
    for citation in mappings(block.get("citations"))[len(mappings(begun.get("citations"))) :]:
        yield {"type": "citations_delta", "citation": citation}
    for key in ("text", "thinking"):
        if more := string(block.get(key))[len(string(begun.get(key))) :]:
            yield {"type": f"{key}_delta", key: more}
    if block.get("signature") and not begun.get("signature"):
        yield {"type": "signature_delta", "signature": block["signature"]}
    if block.get("type") in _STREAMED_INPUT and begun.get("input") == {}:
        yield {"type": "input_json_delta", "partial_json": json_text(block.get("input"))}
