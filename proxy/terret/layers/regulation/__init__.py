"""The regulation layer: it notices loops and stalls, remarks on results, and keeps to budgets.

A *move* is a call with its result, and a *round* is the moves of one model turn. The *trail* holds the rounds since
the user last asked for something. *Detectors* read the trail, and the *watch* turns what they find into notes.
"""

from collections.abc import Sequence

from terret.core.edits import Note
from terret.core.findings import Finding, Signs
from terret.core.messages import Draft
from terret.layers.context import LayerContext
from terret.layers.regulation.name_hints import NameHints, quotes_with_backticks
from terret.layers.regulation.watch import Watch


def regulation_notes(context: LayerContext) -> Sequence[Note]:
    """The whole history's notes, in order."""
    notes = tuple(_watch(context).notes)
    if not context.rules.regulation.name_hints:
        return notes
    wording, backticks = context.rules.wording, quotes_with_backticks(context.request.system)
    hints = context.history.follow("name-hints", (context.rules, backticks), lambda: NameHints(wording, backticks))
    return sorted([*notes, *hints.notes], key=lambda note: note.at)


def regulation_findings(draft: Draft, context: LayerContext) -> list[Finding]:
    return _watch(context).findings(draft)


def signs(context: LayerContext) -> Signs:
    return _watch(context).signs()


def _watch(context: LayerContext) -> Watch:
    return context.history.follow("regulation", context.rules, lambda: Watch(context.rules))
