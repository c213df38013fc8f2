"""Which tasks a writer may not see."""

from collections.abc import Callable, Iterable, Sequence
from hashlib import sha256

from msgspec.structs import replace

from terret.core.jsontext import utf8
from terret.offline.evolve.proposals import Edit
from terret.offline.trajectories import Trajectory

FOLDS = 3


def fold_of(task: str) -> int:
    """Fold 0 is kept from writers and proposers. It follows from the name alone, which they cannot change."""
    return int.from_bytes(sha256(utf8(task)).digest()[:8]) % FOLDS


def cross_fitted(
    mine: Callable[[Sequence[Trajectory]], Iterable[Edit]],
    runs: Sequence[Trajectory],
    advance: Callable[[float], None] = lambda _: None,
) -> list[Edit]:
    """The edits that all the tasks give. A fold counts as set aside for one that is also mined without it."""
    edits, folds = list(mine(runs)), {run.task: fold_of(run.task) for run in runs}
    found = []
    for fold in range(FOLDS):
        advance(1 / FOLDS)
        found.append({edit.name for edit in mine([run for run in runs if folds[run.task] != fold])} if edits else set())
    return [replace(e, mined_from=tuple(task for task in folds if e.name not in found[folds[task]])) for e in edits]
