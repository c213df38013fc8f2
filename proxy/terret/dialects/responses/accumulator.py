"""Putting a response together from its events."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from msgspec import Struct

from terret.core.jsontext import JsonObject, loads_object
from terret.dialects.responses.calls import WRITTEN, irregularities, is_call, read_call, read_calls
from terret.dialects.untyped_json import count, mapping, mappings, string

OPENINGS = ("response.created", "response.queued", "response.in_progress")
ENDINGS = ("response.completed", "response.incomplete", "response.done")


class PartKind(Struct, frozen=True):
    """A type of part inside an item, and the events that carry it."""

    type: str
    text_key: str
    list_key: str
    """The key of the item's list that holds it."""
    part_event: str
    text_event: str


PART_KINDS = (
    PartKind("output_text", "text", "content", "response.content_part", "response.output_text"),
    PartKind("refusal", "refusal", "content", "response.content_part", "response.refusal"),
    PartKind("reasoning_text", "text", "content", "response.content_part", "response.reasoning_text"),
    PartKind("summary_text", "text", "summary", "response.reasoning_summary_part", "response.reasoning_summary_text"),
)
ARGUMENT_EVENTS = {
    "function_call": "response.function_call_arguments",
    "custom_tool_call": "response.custom_tool_call_input",
}
_BY_TEXT_EVENT = {kind.text_event: kind for kind in PART_KINDS}
_PART_LISTS = {kind.part_event: kind.list_key for kind in PART_KINDS}


def output_in(event: JsonObject) -> list[JsonObject]:
    """The items of the whole response, in an event that carries it."""
    return mappings(event["response"].get("output")) if isinstance(event.get("response"), dict) else []


@dataclass
class StreamedPart:
    fields: JsonObject
    text_key: str = "text"
    pieces: list[str] = field(default_factory=list)
    said: bool = False
    """Its `.done` event, which has the whole text, has come."""
    closed: bool = False

    def wire(self) -> JsonObject:
        return {**self.fields, self.text_key: "".join(self.pieces)} if self.pieces else self.fields


@dataclass
class StreamedItem:
    index: int
    fields: JsonObject
    closed: bool = False
    part_lists: dict[str, dict[int, StreamedPart]] = field(default_factory=dict)
    pieces: list[str] = field(default_factory=list)
    """The deltas of its arguments."""
    restated: str = ""
    """Its arguments, as the event after their last piece gave them."""

    def wire(self) -> JsonObject:
        if self.closed:
            return self.fields
        item = self.fields | {name: [part.wire() for part in parts.values()] for name, parts in self.part_lists.items()}
        if self.pieces and (key := WRITTEN.get(string(item.get("type")))):
            item[key] = "".join(self.pieces)
        return item

    def add(self, subject: str, stage: str, event: JsonObject) -> None:
        if kind := _BY_TEXT_EVENT.get(subject):
            part = self._part(kind.list_key, event, {"type": kind.type})
            part.text_key = kind.text_key
            if stage == "delta":
                part.pieces.append(string(event.get("delta")))
            else:
                part.pieces, part.said = [string(event.get(kind.text_key))], True
        elif subject in _PART_LISTS:
            part = self._part(_PART_LISTS[subject], event, {})
            part.fields, part.closed = mapping(event.get("part")), stage == "done"
        elif subject == "response.output_text.annotation":
            fields = self._part("content", event, {"type": "output_text"}).fields
            fields["annotations"] = [*mappings(fields.get("annotations")), event.get("annotation")]
        elif subject in ARGUMENT_EVENTS.values():
            given = string(event.get("delta") or event.get("arguments") or event.get("input"))
            if stage == "delta" or not self.pieces:
                self.pieces.append(given)
            else:
                self.restated = given

    def _part(self, list_key: str, event: JsonObject, fields: JsonObject) -> StreamedPart:
        parts, index = self.part_lists.setdefault(list_key, {}), count(event.get(f"{list_key}_index"))
        return parts.get(index) or parts.setdefault(index, StreamedPart(fields))


class ResponseAccumulator:
    def __init__(self, events: Iterable[JsonObject]) -> None:
        self.opening: JsonObject = {}
        """The response as it was first announced."""
        self.sequence = -1
        self.items: list[StreamedItem] = []
        self._final: JsonObject | None = None
        self._by_index: dict[int, StreamedItem] = {}
        self._by_id: dict[str, StreamedItem] = {}
        self._named: set[str] = set()
        """Every tool that any event said was called."""
        self._stated: set[tuple[str, str]] = set()
        """Every call that any event gave with its arguments."""
        for event in events:
            self._add(event)

    def response(self) -> JsonObject:
        """Some servers leave `output` out of the last event, and some give items there that they never streamed."""
        streamed = [self._settled(item) for item in self.items]
        if self._final is None:
            return {**self.opening, "status": None, "output": streamed}
        final = mappings(self._final.get("output"))
        if self._restates(final):
            return self._final
        calls = list(filter(is_call, final))
        if calls and _meanings(calls) != _meanings(streamed):
            streamed = [item for item in streamed if not is_call(item)] + calls
        kinds = [item.get("type") for item in streamed]
        unseen = [item for item in final if item.get("type") not in kinds]
        return {**self._final, "output": streamed + unseen}

    @property
    def irregular(self) -> tuple[str, ...]:
        """Clients differ in which event they take a call from, so all must say what Terret judged."""
        streamed = _meanings([self._settled(item) for item in self.items])
        final = _meanings(mappings(mapping(self._final).get("output")))
        restated = all(
            _meaning(told) == _meaning(read_call(item.wire()).arguments)
            for item in self.items
            if item.pieces and is_call(item.fields)
            for told in ("".join(item.pieces), *filter(None, [item.restated]))
        )
        known = self._named <= {"", *(name for name, _ in streamed)} and all(
            (name, _meaning(arguments)) in streamed for name, arguments in self._stated
        )
        if restated and known and (not final or final == streamed):
            return irregularities([item.fields for item in self.items])
        return ("events-disagree",)

    def _restates(self, final: list[JsonObject]) -> bool:
        streamed = [item.fields.get("type") for item in self.items]
        return [item.get("type") for item in final[: len(streamed)]] == streamed

    def _settled(self, item: StreamedItem) -> JsonObject:
        wire = item.wire()
        whole = item.closed or mapping(self._final).get("status") == "completed"
        return wire if whole or not is_call(wire) else {**wire, "status": "incomplete"}

    def _add(self, event: JsonObject) -> None:
        kind, number = string(event.get("type")), event.get("sequence_number")
        self.sequence = number if isinstance(number, int) else self.sequence + 1
        subject, _, stage = kind.rpartition(".")
        if stage != "delta":
            calls = read_calls([mapping(event.get("item")), *output_in(event)])
            self._named.update(call.name for call in calls)
            # A built-in call is announced with empty members, which are filled in later.
            if kind != "response.output_item.added" or string(mapping(event.get("item")).get("type")) in WRITTEN:
                self._stated.update((c.name, c.arguments) for c in calls if c.arguments not in ("", "{}"))
            self._named.add(string(event.get("name")) if subject in ARGUMENT_EVENTS.values() else "")
        if kind in OPENINGS:
            self.opening = self.opening or mapping(event.get("response"))
        elif kind in ENDINGS:
            status = "incomplete" if stage == "incomplete" else "completed"
            self._final = {**self.opening, "status": status, "output": [], **mapping(event.get("response"))}
        elif subject == "response.output_item":
            self._place(event, mapping(event.get("item")), closed=stage == "done")
        elif item := self._find(event, event.get("item_id")):
            item.add(subject, stage, event)

    def _find(self, event: JsonObject, name: object) -> StreamedItem | None:
        """Some servers give no index, or the same one to every item; some change an item's id in every event."""
        found = self._by_id.get(string(name))
        if found and not found.closed:
            return found
        index = event.get("output_index")
        return self._by_index.get(index) if isinstance(index, int) else found or next(reversed(self.items), None)

    def _place(self, event: JsonObject, fields: JsonObject, *, closed: bool) -> None:
        if not fields:
            return
        item = self._find(event, fields.get("id")) if closed else None
        if item is None or item.closed or item.fields.get("type") != fields.get("type"):
            index = event.get("output_index")
            self.items.append(item := StreamedItem(index if isinstance(index, int) else len(self.items), fields))
            self._by_index[item.index] = item
            if name := string(fields.get("id")):
                self._by_id[name] = item
        item.fields, item.closed = fields, closed


def _meaning(arguments: str) -> object:
    parsed = loads_object(arguments)
    return arguments if parsed is None else parsed


def _meanings(items: list[JsonObject]) -> list[tuple[str, object]]:
    return [(call.name, _meaning(call.arguments)) for call in read_calls(items)]
