"""Each harness's figures, task by task, and intervals over tasks."""

from collections.abc import Sequence
from math import cos, pi, prod, sin, sqrt, tan
from statistics import fmean, stdev

from msgspec import Struct

from terret.core.messages import Draft
from terret.offline.actions import action_of, answer_of
from terret.offline.compare.divergence import Divergence, divergence
from terret.offline.compare.probes import Harness, Probe, Task
from terret.offline.compare.sampling import TARGET, TEACHER, Sampler

LEVEL = 0.05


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


class Interval(Struct, frozen=True):
    mean: float
    low: float
    high: float

    @property
    def sign(self) -> int:
        """0 if it holds zero."""
        return (self.low > 0) - (self.high < 0)


def figures(harness: Harness, tasks: Sequence[Task], sampler: Sampler) -> HarnessScores:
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


def interval(values: Sequence[float], level: float = LEVEL) -> Interval:
    """Student's. Tasks are sampled apart, so their spread takes in the noise of sampling too."""
    mean, half = fmean(values), student(1 - level, len(values) - 1) * stdev(values) / sqrt(len(values))
    return Interval(mean, mean - half, mean + half)


def student(inside: float, freedom: int) -> float:
    """The t that has this much of the distribution between -t and t, by bisection on its angle."""
    low, high = 0.0, pi / 2
    for _ in range(40):
        angle = (low + high) / 2
        low, high = (angle, high) if _within(angle, freedom) < inside else (low, angle)
    return sqrt(freedom) * tan(low)


def _within(angle: float, freedom: int) -> float:
    """The finite series for a whole number of degrees of freedom."""
    odd, total = freedom % 2, 0.0
    term = cos(angle) if odd else 1.0
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= cos(angle) ** 2 * (power + 1) / (power + 2)
    return 2 / pi * (angle + sin(angle) * total) if odd else sin(angle) * total
