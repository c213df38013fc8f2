"""How what was released reaches the client: as an error, as the model server's own bytes, or written anew.

`Delivery.send` tries the ways in order, and the first that gives an answer ends the turn.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from terret.core.findings import GUARD_ERROR, GUARDED_ASIDE
from terret.core.record import Ending
from terret.engine.client_response import CheckedReply, ClientResponse
from terret.engine.commands import Send
from terret.engine.layers import Layers
from terret.engine.release import Release, release

_UNWRITABLE = "Terret could not put the reply together. See its log."

Delivered = tuple[Release, Send]


class Delivery:
    def __init__(
        self, replies: Sequence[CheckedReply], settled: CheckedReply, client: ClientResponse, layers: Layers
    ) -> None:
        self._replies, self._first, self._settled = replies, replies[0], settled
        self._client, self._layers = client, layers
        choices = zip(self._first.checked, settled.checked, strict=False)
        streamed = client.streamed(len(settled.checked))
        self.releases = [release(first, last, layers, streamed) for first, last in choices]
        """One for each choice."""
        self._drafts = [each.draft for each in self.releases if each.draft]

    def send(self) -> Delivered:
        return self._withheld() or self._verbatim() or self._composed() or self._first_draft() or self._unwritable()

    def _withheld(self) -> Delivered | None:
        """If any choice may not go out, the client gets an error."""
        withheld = next((each for each in self.releases if each.draft is None), None)
        if withheld is None:
            return None
        return withheld, self._client.refusal(self._replies, self._settled, withheld.failure)

    def _verbatim(self) -> Delivered | None:
        """A reply that nothing changed passes byte for byte."""
        first, gate, layers = self._first, self._client.gate, self._layers
        if len(self._replies) > 1 or self._client.has_runaway(first):
            return None
        if any(new is not old for new, old in zip(self._drafts, first.reply.drafts, strict=True)):
            return None
        # A client may read a reply of an odd shape otherwise than the guards did.
        if (layers.denies or layers.acts("realization")) and any(draft.irregular for draft in self._drafts):
            return None
        # The held bytes no longer continue what the client has had.
        if (gate and gate.aborted) or first.verbatim.streamed != bool(gate):
            return None
        return self.releases[0], first.verbatim

    def _composed(self) -> Delivered | None:
        """The dialect writes the reply."""
        replies, settled, drafts = list(self._replies), self._settled, self._drafts
        if self._layers.denies_text:
            if denied := any(each.ending == "denied" for each in self.releases):
                settled = self._client.emptied(settled)
                drafts = [replace(each, calls=tuple(replace(c, origin=None) for c in each.calls)) for each in drafts]
            if denied or any(each.has(GUARDED_ASIDE) or each.has(GUARD_ERROR) for each in self._first.checked):
                replies[0] = self._client.emptied(replies[0])
        given = replies, settled, drafts
        if (send := self._layers.shielded("dialect", None, self._client.composed, *given)) is None:
            return None
        # A reply is written anew after a second look that changed nothing, too. Otherwise its shape was mended.
        alike: Ending = "untouched" if len(self._replies) > 1 and not self._first.error else "mended"
        ending = next((each.ending for each in self.releases if each.ending != "untouched"), alike)
        return replace(self.releases[0], ending=ending), send

    def _first_draft(self) -> Delivered | None:
        """The dialect raised. Fail open to what the model first said, unless that may be dangerous."""
        first = self._first.checked[0]
        if self._layers.denies or release(first, first, self._layers).draft is None:
            return None
        return Release("unmended", first.written), self._first.verbatim

    def _unwritable(self) -> Delivered:
        return Release("error"), self._client.error(500, "internal_error", _UNWRITABLE)
