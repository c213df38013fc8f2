"""A harness's success, ceiling and mismatch, task by task."""

from collections.abc import Sequence
from math import prod
from statistics import fmean

from msgspec import Struct

from terret.core.messages import Draft
from terret.offline.actions import action_of, answer_of
from terret.offline.compare.divergence import Divergence, divergence
from terret.offline.compare.probes import Harness, Probe, Task
from terret.offline.compare.sampling import TARGET, TEACHER, Sampler


class HarnessScores(Struct, frozen=True):
    """One value for each task."""

    name: str
    success: Sequence[float]
    ceiling: Sequence[float]
    mismatch: Sequence[float]
    floor: Sequence[float]

    @property
    def score(self) -> list[float]:
        return minus(self.ceiling, self.mismatch)


def scores_of(harness: Harness, tasks: Sequence[Task], sampler: Sampler) -> HarnessScores:
    def apart(probe: Probe) -> Divergence:
        target, teacher = ([_action(d) for d in sampler.drafts(harness, probe, role)] for role in (TARGET, TEACHER))
        return divergence(target, teacher)

    def replayed(task: Task) -> float:
        return prod(fmean(map(p.keeps_to_success, sampler.drafts(harness, p, TEACHER))) for p in task.teachers)

    success = [replayed(task) if task.success is None else task.success for task in tasks]
    targets = [list(map(apart, task.targets)) for task in tasks]
    return HarnessScores(
        harness.name,
        success,
        ceiling=minus(success, [sum(apart(probe).ceiling_loss for probe in task.teachers) for task in tasks]),
        mismatch=[sum(step.mismatch for step in steps) for steps in targets],
        floor=[sum(step.floor for step in steps) for steps in targets],
    )


def _action(draft: Draft | None) -> str:
    if draft is None:
        return "error"
    return "\n".join(sorted(map(action_of, draft.calls))) or "think" if draft.calls else answer_of(draft.text)


def minus(these: Sequence[float], those: Sequence[float]) -> list[float]:
    return [this - that for this, that in zip(these, those, strict=True)]
