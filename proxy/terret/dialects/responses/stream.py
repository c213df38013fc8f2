"""A streamed Responses reply: classifying its events for the gate, and writing a different end to it.

Every event has a sequence number of its own. So once Terret has put one in, a heartbeat or half of a cut one, the later
ones are renumbered. A background response is the exception: its client resumes it by the server's numbers.
"""

from collections.abc import Iterator, Sequence

from terret.core.jsontext import JsonObject, dumps_text, loads_object
from terret.dialects.dialect import Frame, Kind, unknown_event_kind
from terret.dialects.event_log import EventLog
from terret.dialects.responses.accumulator import ENDINGS, OPENINGS, ResponseAccumulator, StreamedItem, output_in
from terret.dialects.responses.calls import is_call
from terret.dialects.responses.events import item_events, numbered
from terret.dialects.responses.items import PARTS, items_layout, prose
from terret.dialects.sse import EventReader, SseEvent, typed_event
from terret.dialects.untyped_json import count, mapping, mappings, string

_DELTAS = {
    "response.output_text.delta": Kind.TEXT,
    "response.reasoning_text.delta": Kind.THOUGHT,
    "response.reasoning_summary_text.delta": Kind.THOUGHT,
    "response.function_call_arguments.delta": Kind.CALL,
    "response.custom_tool_call_input.delta": Kind.CALL,
}


class ResponsesStream:
    def __init__(self, *, background: bool = False) -> None:
        self._background = background
        self.finished = self.swallowed_error = False
        self._log = EventLog(ResponseAccumulator)
        self._spoke = False
        """The latest item's text came in deltas, so the gate has seen it."""
        self._failed = False
        self._last_number: int | None = None
        """Of the events that have left. None while they all have the server's own."""

    @property
    def irregular(self) -> tuple[str, ...]:
        return self._log.whole().irregular

    def read(self, event: SseEvent) -> Frame:
        data = loads_object(event.data) if event.data else None
        if data is None:
            return self._log.record(event, Kind.END if event.data.strip() == b"[DONE]" else unknown_event_kind(event))
        name = string(data.get("type"))
        if kind := _DELTAS.get(name):
            text = string(data.get("delta"))
            self._spoke |= kind is Kind.TEXT
            return self._log.record(event, kind if text or kind is Kind.CALL else None, text)
        if name in ("error", "response.failed") or data.get("error"):
            self._failed = True
            return Frame(Kind.ERROR, event.raw, dumps_text(_error_in(data)), _without_calls(data))
        return self._log.record(event, self._kind(name, data) if name else unknown_event_kind(event))

    def _kind(self, name: str, data: JsonObject) -> Kind | None:
        """Text that comes whole, with no deltas, has not been past the gate. It waits as a call does."""
        item, part = mapping(data.get("item")), mapping(data.get("part"))
        if name in ENDINGS:
            self.finished = True
            return Kind.END
        if any(map(is_call, output_in(data))):
            return Kind.CALL
        if name in OPENINGS:
            return None
        if name == "response.output_item.added":
            self._spoke = False
        whole = prose(item) or PARTS.prose(part) or (name == "response.output_text.done" and data.get("text"))
        if is_call(item) or (whole and not self._spoke):
            return Kind.CALL
        if name.endswith(".added") and "" in (prose(item), PARTS.prose(part)):
            return Kind.LEAD
        return None if name == "keepalive" else Kind.OTHER

    def body(self) -> JsonObject:
        return self._log.whole().response()

    def cut(self, frame: Frame, at: int) -> tuple[Frame, Frame]:
        if self._last_number is None and not self._background:
            self._last_number = -1
        data = self._log.data(frame)
        rest: JsonObject = data | {"delta": frame.text[at:]} | ({"logprobs": []} if data.get("logprobs") else {})
        return self._log.cut(frame, at, data | {"delta": frame.text[:at]}, rest)

    def heartbeat(self, held: Sequence[Frame]) -> bytes:
        """`response.in_progress`, since Codex's idle timer does not count comments. None may precede the opening."""
        first = next((event for event in self._log.sent(held) if event.get("type") in OPENINGS), None)
        if first is None or self._background:
            return b": waiting\n\n"
        own = count(next(self._log.sent_reversed(held)).get("sequence_number"))
        number = self._last_number = max(own, self._last_number or 0) + 1
        response = _unanswered(mapping(first.get("response")))
        return typed_event({"type": "response.in_progress", "sequence_number": number, "response": response})

    def renumbered(self, events: bytes) -> bytes:
        if self._last_number is None:
            return events
        leaving = []
        for event in EventReader().feed(events):
            data = loads_object(event.data, exact=True) if event.data else None
            if data and type(own := data.get("sequence_number")) is int:
                number = self._last_number = max(own, self._last_number + 1)
                leaving.append(event.raw if number == own else typed_event(data | {"sequence_number": number}))
            else:
                leaving.append(event.raw)
        return b"".join(leaving)

    def resume(self, held: Sequence[Frame], body: JsonObject) -> bytes:
        sent = ResponseAccumulator(self._log.sent(held))
        events: list[JsonObject] = []
        if sent.opening:
            body = {**body, "id": sent.opening.get("id")}
        else:
            events += ({"type": name, "response": _unanswered(body)} for name in (OPENINGS[0], OPENINGS[2]))
        layout = items_layout(string(body.get("id")))
        output = layout.continued([(item.wire(), item.closed) for item in sent.items], body["output"])
        for at, begun in enumerate(sent.items):
            output[at] = _continuing(begun, output[at])
            if not begun.closed:
                events += item_events(begun.index, output[at], begun)
        unused = max([len(sent.items), *(item.index + 1 for item in sent.items)])
        for index, item in enumerate(output[len(sent.items) :], unused):
            events += item_events(index, item)
        events.append({"type": f"response.{body['status']}", "response": {**body, "output": output}})
        return numbered(events, sent.sequence + 1)

    def fail(self, held: Sequence[Frame], error: JsonObject) -> bytes:
        """The SDKs raise on an `error` member. Codex reads `response.failed`, and retries most of its codes."""
        sent, detail = ResponseAccumulator(self._log.sent(held)), _error_in(error)["error"]
        told = {key: detail.get(key) for key in ("code", "message", "param")}
        events = [{"type": "error", **told, "error": detail}]
        if sent.opening:
            final = not self._failed and detail.get("type") == "invalid_request_error"
            cause = {"code": "invalid_prompt" if final else told["code"], "message": told["message"]}
            response = {**_unanswered(sent.opening), "status": "failed", "error": cause}
            events.append({"type": "response.failed", "response": response})
        return numbered(events, sent.sequence + 1)


def text_deltas(event: JsonObject) -> Iterator[tuple[int, JsonObject, str]]:
    if event.get("type") == "response.output_text.delta" and string(event.get("delta")):
        yield 0, event, "delta"


def _error_in(data: JsonObject) -> JsonObject:
    """An error event as a plain error body would have it."""
    error = data.get("error") or mapping(data.get("response")).get("error")
    if isinstance(error, str):
        return {"error": {"message": error}}
    return {"error": mapping(error) or {key: data.get(key) for key in ("code", "message", "param")}}


def _without_calls(data: JsonObject) -> bytes:
    if is_call(mapping(data.get("item"))):
        return typed_event({"type": "error", **_error_in(data)})
    output = output_in(data)
    kept = [item for item in output if not is_call(item)]
    return typed_event({**data, "response": {**data["response"], "output": kept}}) if kept != output else b""


def _unanswered(response: JsonObject) -> JsonObject:
    blank: JsonObject = {key: None for key in ("usage", "incomplete_details", "completed_at") if key in response}
    text = {"output_text": ""} if "output_text" in response else {}
    return {**response, "status": "in_progress", "output": [], **blank, **text}


def _continuing(begun: StreamedItem, item: JsonObject) -> JsonObject:
    """An item under the id, and with the parts, that the client already has."""
    item = item | {key: begun.fields[key] for key in ("id",) if key in begun.fields}
    if begun.closed or prose(item) is None:
        return item
    parts = [(part.wire(), part.said or part.closed) for part in begun.part_lists.get("content", {}).values()]
    status = {"status": "completed"} if item.get("status") == "in_progress" else {}
    return item | {"content": PARTS.continued(parts, mappings(item.get("content")))} | status
