"""The regulation layer: it notices loops and stalls, remarks on results, and keeps to budgets.

A *move* is a call with its result, and a *round* is the moves of one model turn. The *trail* holds the rounds since
the user last asked for something. *Detectors* read the trail, and the *watch* turns what they find into notes.
"""

from collections.abc import Sequence

from terret.core.edits import Note
from terret.core.findings import Finding, Signs
from terret.core.messages import Draft
from terret.layers.regulation.watch import Watch
from terret.layers.scene import Scene


def regulation_notes(scene: Scene) -> Sequence[Note]:
    """The whole history's notes, in order."""
    return tuple(_watch(scene).notes)


def regulation_findings(draft: Draft, scene: Scene) -> list[Finding]:
    return _watch(scene).findings(draft)


def signs(scene: Scene) -> Signs:
    return _watch(scene).signs()


def _watch(scene: Scene) -> Watch:
    return scene.request.transcript.follow("regulation", scene.rules, lambda: Watch(scene.rules))
