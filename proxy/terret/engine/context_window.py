"""Keeps a turn's prompt inside the model's context window, by shortening tool results."""

from functools import partial

from terret.core.edits import Note
from terret.core.jsontext import JsonObject
from terret.core.messages import Usage
from terret.core.request import Document
from terret.dialects.untyped_json import count, member
from terret.engine.commands import TurnConfig
from terret.engine.layers import Layers
from terret.layers.realization.server_errors import Overflow, overflow_in
from terret.layers.shortening import Limits, Shortening

REPLY_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_ASKS_FOR_CUT = ("truncation", "context_management", "truncate_prompt_tokens", "transforms")


class ContextWindow:
    def __init__(self, document: Document, layers: Layers, config: TurnConfig) -> None:
        self._document, self._layers = document, layers
        limits = config.result_limits if config.mode == "on" else {}
        context = layers.context
        caps = context.rules.contract.result_caps(context.request.tools) if layers.acts("contract") else {}
        self._shortening = Shortening(context, limits, caps)
        self.cut_to = 0
        """How many tokens the server read of a prompt that it cut."""

    @property
    def limits(self) -> Limits:
        return self._shortening.limits

    def apply(self) -> None:
        """Put the shortening first among the turn's edits, so that no other note on a result is cut with it."""
        layers = self._layers
        if not (notes := layers.shielded("realization", None, self._shortening.notes)):
            return
        tail = layers.context.request.transcript.tail
        for edits, new in ((layers.applied, notes), (layers.proposed, [note for note in notes if note.at >= tail])):
            edits[:] = [*new, *(edit for edit in edits if not (isinstance(edit, Note) and edit.limit))]

    def overflow_in(self, error: JsonObject) -> Overflow | None:
        return self._layers.shielded("realization", None, overflow_in, error)

    def make_room(self, overflow: Overflow) -> bool:
        """Shorten results, if that may be enough."""
        layers, document = self._layers, self._document
        if not (layers.acts("realization") and layers.context.live.extra_calls):
            return False
        reserved = max(count(member(document, name)) for name in REPLY_LIMITS)
        fit = partial(self._shortening.fit, overflow, len(document.fields.get("tools", b"")), reserved)
        if fitted := layers.shielded("realization", False, fit):
            self.apply()
        return fitted

    def was_cut(self, usage: Usage) -> bool:
        """Whether the server dropped part of the prompt unasked, and answered all the same."""
        document = self._document
        if not self._layers.shielded("realization", False, self._shortening.was_cut, usage):
            return False
        if any(member(document, name) not in (None, "disabled", []) for name in _ASKS_FOR_CUT):
            return False
        self.cut_to = usage.prompt
        return True
