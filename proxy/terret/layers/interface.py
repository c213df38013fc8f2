"""What a layer is. `stack.py` lists the layers, and `engine/layers.py` runs them."""

from collections.abc import Callable, Sequence

from terret.core.decisions import Mode
from terret.core.edits import Edit
from terret.core.findings import Finding, Realized
from terret.core.messages import Draft
from terret.layers.context import LayerContext

Clearance = Callable[[str], int]
"""Takes the next piece of a reply's text, and says how many characters from the reply's start may leave."""


class Layer:
    """The hooks, in the order in which a turn calls them. A layer overrides those that it needs, and keeps no state.

    The engine sees to modes, faults and the record. It skips a layer that is off, and records what one in shadow
    proposes without applying it. A hook that raises is passed over, unless the layer `blocks`. The hooks that are
    given a draft may consult (`core/consults.py`), and are then run again with the answer.
    """

    name: str
    universal = False
    """Once a policy has put it on, only the operator's own mode can weaken it, and not a header or a holdout."""

    def mode(self, context: LayerContext) -> Mode:
        """What the policies ask for. The turn's own mode may weaken it."""
        return "on"

    def extend(self, context: LayerContext) -> LayerContext:
        """The context that every layer is to see in this turn."""
        return context

    def blocks(self, context: LayerContext) -> bool:
        """Whether it can stop a call for good in this turn. It is asked in every mode, and then fails closed."""
        return False

    def blocks_text(self, context: LayerContext) -> bool:
        """Whether it may also stop the reply's words for good. Asked only if the layer `blocks`."""
        return False

    def holds_reply(self, context: LayerContext) -> bool:
        """Whether none of the reply may stream before it has been judged. Asked only if the layer is on."""
        return False

    def edits(self, context: LayerContext) -> Sequence[Edit]:
        """Its edits to the request: the notes of this and all earlier turns in the history's order, then the rest.

        An edit that is only recorded is given in its own turn alone.
        """
        return ()

    def encode(self, edits: Sequence[Edit], context: LayerContext) -> Sequence[Edit]:
        """All of an ask's edits, retries included, in the form that the model needs. Asked only if the layer is on."""
        return edits

    def clearance(self, context: LayerContext) -> Clearance | None:
        """What decides how much prose may stream, or None if all may. Asked only if the layer is on."""
        return None

    def repair(self, draft: Draft, context: LayerContext) -> Realized | None:
        """The draft as it should be, and what could not be repaired. Every repair comes before any `findings`."""
        return None

    def rewrite(self, realized: Realized, context: LayerContext) -> Realized | None:
        """The repaired draft with the operator's own changes, and the repairs and findings so far with its own."""
        return None

    def findings(self, draft: Draft, context: LayerContext) -> Sequence[Finding]:
        """What it holds against the repaired draft."""
        return ()

    def denials(self, draft: Draft, context: LayerContext) -> Sequence[Finding]:
        """Only the findings that stop a call for good. Asked only if the layer `blocks`."""
        return self.findings(draft, context)

    def is_blind(self, context: LayerContext, *, unanswered: bool) -> bool:
        """Whether it saw too little to do its job. An `unanswered` turn's reply is fetched by a later request."""
        return False
