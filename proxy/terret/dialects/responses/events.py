"""Writing the stream events of an output item, from its start or from where the server's own left off."""

from collections.abc import Iterable, Iterator

from terret.core.jsontext import JsonObject
from terret.dialects.responses.accumulator import (
    ARGUMENT_EVENTS,
    PART_KINDS,
    PartKind,
    StreamedItem,
    StreamedPart,
)
from terret.dialects.responses.calls import WRITTEN
from terret.dialects.sse import typed_event
from terret.dialects.untyped_json import mappings, string

_PART_LISTS = {"message": ("content",), "reasoning": ("summary", "content")}
_BY_TYPE = {kind.type: kind for kind in PART_KINDS}


def item_events(index: int, item: JsonObject, begun: StreamedItem | None = None) -> Iterator[JsonObject]:
    kind = string(item.get("type"))
    where = {"item_id": item.get("id"), "output_index": index}
    if begun is None:
        yield {"type": "response.output_item.added", "output_index": index, "item": _emptied(kind, item)}
    for list_key in _PART_LISTS.get(kind, ()):
        sent = begun.part_lists.get(list_key, {}) if begun else {}
        for at, part in enumerate(mappings(item.get(list_key))):
            if part_kind := _BY_TYPE.get(string(part.get("type"))):
                yield from _part_events(part_kind, where | {f"{list_key}_index": at}, part, sent.get(at))
    if subject := ARGUMENT_EVENTS.get(kind):
        key = WRITTEN[kind]
        name = {"name": item.get("name")} if kind == "function_call" else {}
        yield {"type": f"{subject}.delta", **where, "delta": item.get(key)}
        yield {"type": f"{subject}.done", **where, **name, key: item.get(key)}
    yield {"type": "response.output_item.done", "output_index": index, "item": item}


def _emptied(kind: str, item: JsonObject) -> JsonObject:
    """An item as `output_item.added` gives it. One of a type that has no deltas comes whole."""
    empty: JsonObject = {list_key: [] for list_key in _PART_LISTS.get(kind, ()) if item.get(list_key)}
    if kind in ARGUMENT_EVENTS:
        empty[WRITTEN[kind]] = ""
    return item | empty | ({"status": "in_progress"} if item.get("status") else {})


def _part_events(
    kind: PartKind, where: JsonObject, part: JsonObject, begun: StreamedPart | None
) -> Iterator[JsonObject]:
    if begun is None:
        begun = StreamedPart(part | {kind.text_key: ""} | ({"annotations": []} if part.get("annotations") else {}))
        yield {"type": f"{kind.part_event}.added", **where, "part": begun.fields}
    if not begun.said and not begun.closed:
        text, sent = string(part.get(kind.text_key)), begun.wire()
        logprobs: JsonObject = {"logprobs": []} if kind.type == "output_text" else {}
        if more := text[len(string(sent.get(kind.text_key))) :]:
            yield {"type": f"{kind.text_event}.delta", **where, "delta": more, **logprobs}
        for at, note in list(enumerate(mappings(part.get("annotations"))))[len(mappings(sent.get("annotations"))) :]:
            yield {"type": "response.output_text.annotation.added", **where, "annotation_index": at, "annotation": note}
        yield {"type": f"{kind.text_event}.done", **where, kind.text_key: text, **logprobs}
    if not begun.closed:
        yield {"type": f"{kind.part_event}.done", **where, "part": part}


def numbered(events: Iterable[JsonObject], first: int) -> bytes:
    return b"".join(typed_event({**event, "sequence_number": number}) for number, event in enumerate(events, first))
