"""Turns a call of the reply tool back into prose, before the gate or any layer reads it.

Under a constraint, a plain reply arrives as `{"name": "reply", "arguments": {"text": "..."}}`. The text is decoded
piece by piece, so it still streams. Any other reply passes as it came.
"""

import json
import re
from collections.abc import Callable
from typing import Any

from terret.core.jsontext import JsonObject, loads_object
from terret.dialects.dialect import Dialect
from terret.dialects.sse import SseEvent, with_data
from terret.layers.constraints import REPLY_FIELD

_WRAPPERS = ("", "```json", "```", "<tool_call>")
"""What a model may put before the call when the server does not enforce the constraint."""
_THINK, _THINK_END = "<think>", "</think>"
"""A server with no reasoning parser leaves the thinking in the text, before the call."""
_LONGEST_OPENING = 400
_WHOLE_CHARACTERS = re.compile(
    # The first half of a surrogate pair waits for the second.
    r'(?:[^"\\]++|\\u[dD][89abAB]..(?:\\u....|(?=[^\\]|\\[^u]))|\\u(?![dD][89abAB])....|\\[^u])*+',
    re.DOTALL,
)
_ESCAPES = re.compile(r'(?:\\(?:u[0-9a-fA-F]{4}|["\\/bfnrt]))++')


class ReplyText:
    """Decodes one reply's text."""

    def __init__(self, reply_tool: str) -> None:
        opening = f'{{"name":"{reply_tool}","arguments":{{"{REPLY_FIELD}":"'
        self._openings = [wrapper + opening for wrapper in _WRAPPERS]
        self._held = ""
        self.feed: Callable[[str], str] = self._before_text
        """Takes the next piece as the model wrote it, and gives what can be said of it so far."""
        self.unwrapped = False

    @property
    def undecided(self) -> str:
        """Text that was held back because it might yet have become the opening of a reply."""
        return self._held if self.feed == self._before_text else ""

    def _before_text(self, piece: str) -> str:
        held = self._held = self._held + piece
        bare = "".join(held[:_LONGEST_OPENING].split())
        if opening := next((each for each in self._openings if bare.startswith(each)), None):
            self.feed, self.unwrapped, self._held = self._in_text, True, ""
            return self._in_text(held.split('"', opening.count('"'))[-1])
        if bare.startswith(_THINK):
            self.feed, self._held = self._in_thinking, ""
            return self._in_thinking(held)
        if len(held) < _LONGEST_OPENING and any(each.startswith(bare) for each in (*self._openings, _THINK)):
            return ""
        self.feed = lambda piece: piece
        return held

    def _in_thinking(self, piece: str) -> str:
        """It passes at once. What is held has been said, and is kept only to find an end that comes in two pieces."""
        _, end, rest = (self._held + piece).partition(_THINK_END)
        if not end:
            self._held = (self._held + piece)[-len(_THINK_END) :]
            return piece
        self.feed, self._held = self._before_text, ""
        return piece[: len(piece) - len(rest)] + self._before_text(rest)

    def _in_text(self, piece: str) -> str:
        held = self._held + piece
        whole = _WHOLE_CHARACTERS.match(held)
        assert whole is not None
        self._held = held[whole.end() :]
        if self._held.startswith('"'):
            self.feed = lambda piece: ""
        return _ESCAPES.sub(lambda run: json.loads(f'"{run[0]}"'), whole[0])


class StreamUnwrapper:
    """Rewrites a stream's events as if the model had written its reply as prose."""

    def __init__(self, dialect: Dialect, reply_tool: str) -> None:
        self._text_deltas, self._reply_tool = dialect.text_deltas, reply_tool
        self._texts: dict[int, ReplyText] = {}
        self._written: list[str] = []
        self._said: list[str] = []

    def undecided(self, choice: int) -> str:
        return self._texts[choice].undecided if choice in self._texts else ""

    def __call__(self, event: SseEvent) -> SseEvent:
        data = loads_object(event.data, exact=True)
        if data is None:
            return event
        deltas = list(self._text_deltas(data))
        for choice, holder, key in deltas:
            text = self._texts.get(choice) or self._texts.setdefault(choice, ReplyText(self._reply_tool))
            self._written.append(holder[key])
            holder[key] = text.feed(holder[key])
            self._said.append(holder[key])
        if deltas:
            changed = self._written[-len(deltas) :] != self._said[-len(deltas) :]
            return with_data(event, data) if changed else event
        if any(text.unwrapped for text in self._texts.values()):
            # A Responses stream gives the whole text again in its closing events.
            return with_data(event, _replaced(data, {"".join(self._written): "".join(self._said)}))
        return event


def unwrapped(body: JsonObject, dialect: Dialect, reply_tool: str) -> JsonObject:
    """A plain reply, as if the model had written prose. It is the same object if there is nothing to unwrap."""
    prose = {}
    for draft in dialect.read_reply(body).drafts:
        text = ReplyText(reply_tool)
        said = text.feed(draft.text)
        if text.unwrapped:
            prose[draft.text] = said
    return _replaced(body, prose) if prose else body


def _replaced(value: Any, texts: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _replaced(item, texts) for key, item in value.items()}
    if isinstance(value, list):
        return [_replaced(item, texts) for item in value]
    return texts.get(value, value) if isinstance(value, str) else value
