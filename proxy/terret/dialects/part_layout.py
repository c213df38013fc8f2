"""Replies that are a list of parts: Messages' blocks, Responses' items, and the content of such an item.

A streaming client has the first parts before the reply is judged, so a rebuilt list moves no part that stays.
"""

from collections.abc import Callable, Sequence

from msgspec import Struct

from terret.core.jsontext import JsonObject


class PartLayout(Struct, frozen=True):
    is_call: Callable[[JsonObject], bool]
    prose: Callable[[JsonObject], str | None]
    """A part's text, or None if it is not a part for prose."""
    reworded: Callable[[JsonObject, str], JsonObject | None]
    """A part with other text, or None if nothing is left of it."""
    fresh: Callable[[str], JsonObject]
    """A new part with this text."""

    def text(self, parts: Sequence[JsonObject]) -> str:
        return "".join(self.prose(part) or "" for part in parts)

    def rebuilt(self, parts: Sequence[JsonObject], text: str, calls: Sequence[JsonObject] = ()) -> list[JsonObject]:
        """The parts with this prose and these calls in place of their own."""
        parts = self._with_room(parts, text, bool(calls))
        pieces = [piece for part in parts if (piece := self.prose(part)) is not None]
        shares, unplaced = iter(_share_out(pieces, text)), iter(calls)
        built: list[JsonObject | None] = []
        for part in parts:
            if self.is_call(part):
                built.append(next(unplaced, None))
            else:
                built.append(part if self.prose(part) is None else self._saying(part, next(shares)))
        return [*(part for part in built if part is not None), *unplaced]

    def _with_room(self, parts: Sequence[JsonObject], text: str, calling: bool) -> Sequence[JsonObject]:
        """New prose joins the last part for prose. Without calls it must come last: no reply may end in reasoning."""
        old, staying = self.text(parts), [part for part in parts if not self.is_call(part)]
        if not text.startswith(old) or not (added := text[len(old) :]).strip():
            return parts
        if any(self.prose(part) is not None for part in (staying if calling else staying[-1:])):
            return parts
        at = next((at for at, part in enumerate(parts) if calling and self.is_call(part)), len(parts))
        return [*parts[:at], self.fresh(added), *parts[at:]]

    def _saying(self, part: JsonObject, text: str) -> JsonObject | None:
        """No part is left blank, since Anthropic refuses one when the client sends it back."""
        return part if text and text == self.prose(part) else self.reworded(part, text if text.strip() else "")

    def continued(self, sent: Sequence[tuple[JsonObject, bool]], wanted: Sequence[JsonObject]) -> list[JsonObject]:
        """`wanted`, rearranged to begin with the parts in `sent`, each of which comes with whether it is closed."""
        arranged, ahead = [], list(reversed(wanted))
        for part, closed in sent:
            said = self.prose(part)
            if not ahead or not self._extends(ahead[-1], part) or (closed and said == ""):
                arranged.append(part)
            elif closed and said and (more := self.text(ahead[-1:])[len(said) :]):
                arranged.append(part)
                ahead[-1:] = [self.fresh(more)] if more.strip() else []
            else:
                arranged.append(ahead.pop())
        return arranged + ahead[::-1]

    def _extends(self, part: JsonObject, sent: JsonObject) -> bool:
        return part.get("type") == sent.get("type") and self.text([part]).startswith(self.text([sent]))


def shared_length(old: str, new: str) -> int:
    """How many characters two texts begin with in common."""
    differing = (at for at, (one, other) in enumerate(zip(old, new, strict=False)) if one != other)
    return next(differing, min(len(old), len(new)))


def _share_out(pieces: Sequence[str], text: str) -> list[str]:
    """Split `text` into one string for each old piece. Pieces that it still begins or ends with stay whole."""
    if not pieces:
        return []
    first, start = 0, 0
    while first < len(pieces) - 1 and text.startswith(pieces[first], start):
        start += len(pieces[first])
        first += 1
    streamed = start + shared_length(pieces[first], text[start:])
    last, end = len(pieces), len(text)
    while last > first + 1 and text.endswith(pieces[last - 1], streamed, end):
        last -= 1
        end -= len(pieces[last])
    return [*pieces[:first], text[start:end], *[""] * (last - first - 1), *pieces[last:]]
