"""Tool results that are too long: for a policy's cap, or for the model's context.

A limit is a number of characters. One that an overflow led to holds for all the results of one model turn. It is set
before the model has seen them and then kept, so the prompt's prefix never moves.
"""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import islice

from msgspec import Struct

from terret.core.edits import Note
from terret.core.messages import Result, Usage
from terret.core.transcript import Entry, Transcript
from terret.layers.context import LayerContext
from terret.layers.realization.server_errors import Overflow

Limits = Mapping[int, int]
"""By the number of the model turn whose calls the results answer."""

_SHORTEST = 1000
"""An overflow never leaves less of a result than this."""
_BLIND_ALLOWANCE = 8000
"""What new results may take when the server does not say how large its context is."""
_FEW_CHARACTERS_PER_TOKEN, _MANY_CHARACTERS_PER_TOKEN = 3, 5
_SMALLEST_CONTEXT = 1000

_CJK = "\u3040-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"[{_CJK}]{{1,3}}|[^\s!-/:-@\[-`{{-~{_CJK}]+")
"""Tokenizers split text at spaces and punctuation first, so there are at least as many tokens as these."""


class _Long(Struct, frozen=True, gc=False):
    """A result that may need shortening."""

    turn: int
    at: int
    index: int
    tool: str
    result: Result


class _Sizes:
    def __init__(self, least: int) -> None:
        self.total = 0
        self.long: list[_Long] = []
        self._least = least

    def feed(self, entry: Entry) -> None:
        message = entry.message
        self.total += len(message.text) + sum(len(call.arguments) for call in message.calls)
        for index, (result, step) in enumerate(zip(message.results, entry.steps, strict=False)):
            self.total += len(result.text)
            if len(result.text) > self._least:
                self.long.append(_Long(entry.turn, entry.at, index, step.call.name, result))


def _sizes(transcript: Transcript, least: int = _SHORTEST) -> _Sizes:
    return transcript.follow(f"sizes-{least}", least, partial(_Sizes, least))


def turns_with_long_results(transcript: Transcript) -> set[int]:
    """The only turns that can have a limit."""
    return {long.turn for long in _sizes(transcript).long}


class Shortening:
    def __init__(self, context: LayerContext, limits: Limits, caps: Mapping[str, int]) -> None:
        """`caps` are a policy's limits, by tool."""
        self.limits = dict(limits)
        self._context, self._transcript = context, context.request.transcript
        self._caps = caps

    def notes(self) -> list[Note]:
        if not (self.limits or self._caps):
            return []
        notes, say = [], self._context.rules.wording.say
        for long in self._sizes().long:
            if (shown := self._shown(long)) < (total := len(long.result.text)):
                layer = "contract" if shown == self._caps.get(long.tool) else "realization"
                text = say("healing.shortened", omitted=total - shown, total=total)
                notes.append(Note(long.at, text, layer, "shorten", long.tool, long.index, limit=shown))
        return notes

    def fit(self, overflow: Overflow, other_characters: int, reserved: int) -> bool:
        """Set limits under which the prompt should fit, if there are any. `reserved` is the reply's tokens.

        The results that the model has not seen get half of the room that is left, so that the conversation can go on.
        """
        size = self._prompt_size() + other_characters
        room = overflow.context - reserved if reserved < overflow.context else overflow.context
        # vLLM stops counting one token past the limit.
        counted = min((count for count in overflow.counts if count > room + 1 and count != reserved), default=0)
        per_token = size / counted if counted else min(_FEW_CHARACTERS_PER_TOKEN, size / max(room, 1))
        # A result that fills the context by itself cannot have been seen whole: its limit has been lost.
        too_long = overflow.context * (per_token if counted else _MANY_CHARACTERS_PER_TOKEN)
        long_results, tail = _sizes(self._transcript).long, self._transcript.tail
        turns = {long.turn for long in long_results if long.at >= tail or 0 < too_long < self._shown(long)}
        lengths = sorted(self._shown(long) for long in long_results if long.turn in turns)
        rest = size - sum(lengths)
        if overflow.context:
            if rest > room * per_token and reserved not in overflow.counts:  # this server counts the prompt alone
                room = overflow.context
            free = room * per_token - rest
        else:
            free = min(sum(lengths) / 2, 2 * max(_BLIND_ALLOWANCE, rest / 10))
        limit = max(_SHORTEST, _level(lengths, free / 2))
        if not lengths or limit >= lengths[-1] or (overflow.context and free < _SHORTEST * len(lengths)):
            return False
        self.limits |= dict.fromkeys(turns, limit)
        return True

    def was_cut(self, usage: Usage) -> bool:
        """Whether the server counted fewer tokens than the prompt has words, as one does that drops part of it."""
        tokens = usage.prompt + (usage.cached if usage.cached > usage.prompt else 0)
        if tokens < _SMALLEST_CONTEXT or self._prompt_size() < tokens * _MANY_CHARACTERS_PER_TOKEN:
            return False
        texts = list(self._given_texts())
        return sum(map(len, texts)) > tokens * _MANY_CHARACTERS_PER_TOKEN and _has_more_words(texts, tokens)

    def _given_texts(self) -> Iterator[str]:
        """What surely reaches the model. Chat templates drop the thinking in its own earlier replies."""
        shown = {(long.at, long.index): self._shown(long) for long in self._sizes().long}
        yield self._context.request.system
        for entry in self._transcript.entries:
            if entry.message.role in ("user", "tool"):
                yield entry.message.text
                for index, result in enumerate(entry.message.results):
                    yield result.text[: shown.get((entry.at, index))]

    def _prompt_size(self) -> int:
        sizes = self._sizes()
        shortened = sizes.long if self.limits or self._caps else ()
        return sizes.total - sum(len(long.result.text) - self._shown(long) for long in shortened) + self._system_size()

    def _system_size(self) -> int:
        entries = self._transcript.entries
        return 0 if entries and entries[0].message.role == "system" else len(self._context.request.system)

    def _sizes(self) -> _Sizes:
        return _sizes(self._transcript, min([_SHORTEST, *self._caps.values()]))

    def _shown(self, long: _Long) -> int:
        length = len(long.result.text)
        return min(length, self._caps.get(long.tool, length), self.limits.get(long.turn, length))


def _level(lengths: list[int], allowance: float) -> int:
    """The highest limit under which results of these lengths, shortest first, add up to no more than the allowance."""
    for at, length in enumerate(lengths):
        if length > (share := allowance / (len(lengths) - at)):
            return int(share)
        allowance -= length
    return max(lengths, default=0)


def _has_more_words(texts: list[str], count: int) -> bool:
    words = (word for text in texts for word in _WORD.finditer(text))
    return next(islice(words, count, None), None) is not None
