"""The regulation layer: it notices loops and stalls, remarks on results, and keeps to budgets.

A *round* is the steps of one model turn. The *window* holds the rounds since the user last asked for something.
*Detectors* look for loops in the window, and the *regulator* turns what they find into notes.
"""

from collections.abc import Sequence
from operator import attrgetter

from terret.core.edits import Note
from terret.core.findings import Finding, Signs
from terret.core.messages import Draft
from terret.layers.context import LayerContext
from terret.layers.regulation.name_hints import NameHints, quotes_with_backticks
from terret.layers.regulation.regulator import Regulator
from terret.layers.regulation.remarks import RemarkWriter


def regulation_notes(context: LayerContext) -> Sequence[Note]:
    """The whole history's notes, in order."""
    notes = tuple(_regulator(context).notes)
    settings = context.rules.regulation
    if (settings.remedies or settings.notes) and (remarks := RemarkWriter.of(context).notes):
        notes = tuple(sorted([*remarks, *notes], key=attrgetter("at")))
    if not settings.name_hints:
        return notes
    wording, backticks = context.rules.wording, quotes_with_backticks(context.request.system)
    hints = context.history.follow("name-hints", (context.rules, backticks), lambda: NameHints(wording, backticks))
    return sorted([*notes, *hints.notes], key=attrgetter("at"))


def regulation_findings(draft: Draft, context: LayerContext) -> list[Finding]:
    return _regulator(context).findings(draft)


def signs(context: LayerContext) -> Signs:
    return _regulator(context).signs()


def _regulator(context: LayerContext) -> Regulator:
    return context.history.follow("regulation", context.rules, lambda: Regulator(context.rules))
