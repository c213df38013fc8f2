"""Putting a message together from its events."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from terret.core.jsontext import JsonObject
from terret.dialects.cumulative_arguments import restated_arguments
from terret.dialects.messages.blocks import input_of, is_call
from terret.dialects.messages.event_order import DEFINING
from terret.dialects.untyped_json import count, mapping, mappings, string, without

_GROWING = {"text_delta": "text", "thinking_delta": "thinking", "input_json_delta": "partial_json"}


@dataclass
class StreamedBlock:
    index: int
    fields: JsonObject
    closed: bool = False
    pieces: dict[str, list[str]] = field(default_factory=dict)

    def add(self, delta: JsonObject) -> None:
        kind = string(delta.get("type"))
        if key := _GROWING.get(kind):
            self.pieces.setdefault(key, []).append(string(delta.get(key)))
        elif kind == "citations_delta":
            self.fields["citations"] = [*mappings(self.fields.get("citations")), delta.get("citation")]
        else:
            self.fields |= without(delta, *DEFINING)

    def wire(self) -> JsonObject:
        grown = {key: string(self.fields.get(key)) + "".join(pieces) for key, pieces in self.pieces.items()}
        if written := grown.pop("partial_json", ""):
            return {**self.fields, **grown, "input": input_of(written)}
        if self.fields.get("input") == {} and not self.closed:
            grown["input"] = "{"  # the stream ended before the arguments began
        return {**self.fields, **grown}


class MessageAccumulator:
    def __init__(self, events: Iterable[JsonObject]) -> None:
        self.started = False
        self.irregular: tuple[str, ...] = ()
        self.blocks: list[StreamedBlock] = []
        self.closing: JsonObject = {}
        """The last `message_delta`, without any blocks, which some clients would take in place of those judged."""
        self._fields: JsonObject = {}
        self._by_index: dict[int, StreamedBlock] = {}
        for event in events:
            self._add(event)

    def message(self) -> JsonObject:
        return {**self._fields, "content": [block.wire() for block in self.blocks]}

    def _add(self, event: JsonObject) -> None:
        index = count(event.get("index"))
        block = self._by_index.get(index)
        match event.get("type"):
            case "content_block_delta" if block:
                block.add(mapping(event.get("delta")))
            case "content_block_stop" if block and event.get("incomplete") is True:
                self._leave_out(block)
            case "content_block_stop" if block:
                block.closed = True
            case "content_block_start":
                self._open(StreamedBlock(index, without(mapping(event.get("content_block")), "partial_json")))
            case "message_start":
                self.started, self._fields = True, mapping(event.get("message"))
                for whole in mappings(self._fields.get("content")):
                    self._open(StreamedBlock(len(self.blocks), whole, closed=True))
            case "message_delta":
                self._close(event)

    def _leave_out(self, block: StreamedBlock) -> None:
        """The server stopped before the block was whole. A call is not sent at all, since no guard has judged it."""
        self.blocks = [each for each in self.blocks if each is not block]
        self._fields["incomplete_content"] = [block.wire() | {"type": f"incomplete_{block.fields.get('type')}"}]
        del self._by_index[block.index]
        if is_call(block.fields):
            self.irregular = ("incomplete-call",)

    def _open(self, block: StreamedBlock) -> None:
        self.blocks.append(block)
        self._by_index[block.index] = block

    def _close(self, event: JsonObject) -> None:
        self.closing = without(event, "content") | {"delta": without(mapping(event.get("delta")), "content")}
        counted = {key: value for key, value in mapping(event.get("usage")).items() if value is not None}
        self._fields |= mapping(event.get("delta")) | {"usage": mapping(self._fields.get("usage")) | counted}
        self._fields |= without(event, "type", "delta", "usage")
        if self._fields.get("stop_reason") in ("end_turn", "tool_use"):  # some gateways leave the last block open
            for block in self.blocks:
                block.closed = True
                if whole := restated_arguments(block.pieces.get("partial_json", ())):
                    block.pieces["partial_json"], self.irregular = [whole], ("restated-arguments",)
