"""Watches a stream for the point from which the model is inventing its call's result, so that it can be stopped."""

from terret.layers.context import LayerContext
from terret.layers.realization.rescue import has_overrun

_STRIDE = 32


class Overrun:
    def __init__(self, context: LayerContext) -> None:
        self._context = context
        self._next_look = 0

    def seen_in(self, pieces: list[str], length: int) -> bool:
        """Given the text so far. It is read again only when it has grown by a share, which keeps the work linear."""
        if length < self._next_look:
            return False
        self._next_look = length + max(_STRIDE, length // 4)
        return has_overrun("".join(pieces), self._context)
