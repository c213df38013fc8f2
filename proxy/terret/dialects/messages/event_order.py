"""Whether an event stands where the vendor's own streams would have it.

Clients differ on any other. Anthropic's SDK skips an event by its SSE name, finds a block by its position, and ignores
a delta that it does not know. So such an event is held back, and the reply is written again from what was judged.
"""

from terret.core.jsontext import JsonObject
from terret.dialects.sse import BOM, SseEvent, name_of
from terret.dialects.untyped_json import mapping, string

DEFINING = frozenset({"type", "id", "name", "input", "text", "thinking", "partial_json"})
"""The members that say what a block is. No delta of an unknown type may change them."""

_BLOCK_FOR = {"text_delta": "text", "thinking_delta": "thinking", "input_json_delta": "tool_use"}


class EventOrder:
    def __init__(self) -> None:
        self._blocks: list[JsonObject] | None = None
        """None until the message has started."""
        self._naming: str | None = None
        """The SSE name of the first event, or `typed` if it was named for its type."""

    def is_regular(self, event: SseEvent, data: JsonObject) -> bool:
        kind = string(data.get("type"))
        if kind == "ping":
            return True
        name = name_of(event)
        naming, is_first = "typed" if name == kind else f"named {name}", self._naming is None
        self._naming = self._naming or naming
        return self._fits(kind, data) and naming == self._naming and (is_first or not event.raw.startswith(BOM))

    def _block_at(self, data: JsonObject) -> JsonObject | None:
        index, blocks = data.get("index"), self._blocks or []
        return blocks[index] if type(index) is int and 0 <= index < len(blocks) else None

    def _fits(self, kind: str, data: JsonObject) -> bool:
        match kind:
            case "content_block_delta":
                block = self._block_at(data)
                return block is not None and _continues(block, mapping(data.get("delta")))
            case "content_block_start" if self._blocks is not None:
                self._blocks.append(block := mapping(data.get("content_block")))
                return bool(block) and self._block_at(data) is block
            case "message_start" if self._blocks is None:
                given = mapping(data.get("message")).get("content") or []
                self._blocks = [mapping(block) for block in given] if isinstance(given, list) else []
                return self._blocks == given
            case "content_block_stop" if data.get("incomplete") is True and self._blocks:
                return self._block_at(data) is self._blocks.pop()  # a block that follows has the same index
            case "message_delta":
                return not (data.get("content") or mapping(data.get("delta")).get("content"))
        # Older SDKs take the type of an event that has none from its name.
        return kind not in ("message_start", "content_block_start", "")


def _continues(block: JsonObject, delta: JsonObject) -> bool:
    if wanted := _BLOCK_FOR.get(string(delta.get("type"))):
        return string(block.get("type")).endswith(wanted) and not block.get("input")
    return DEFINING.intersection(delta) <= {"type"}
