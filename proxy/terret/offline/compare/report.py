"""The report that `terret compare` prints."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from msgspec import Struct

from terret.core.printable import printable
from terret.offline.compare.probes import Plan
from terret.offline.compare.scores import HarnessScores, minus
from terret.offline.stats import Estimate, student_t_interval

FEWEST_FOR_A_VERDICT = 5
_LEVEL = 0.05


class Change(Struct, frozen=True):
    """From the first harness to another, paired by task."""

    success: Estimate
    ceiling: Estimate
    mismatch: Estimate


def change(first: HarnessScores, other: HarnessScores, harnesses: int = 2) -> Change:
    """With Bonferroni's correction over the verdicts: two for each harness after the first."""
    confidence = 1 - _LEVEL / (2 * (harnesses - 1))
    pairs = (other.success, first.success), (other.ceiling, first.ceiling), (other.mismatch, first.mismatch)
    return Change(*(student_t_interval(minus(*pair), confidence) for pair in pairs))


def verdict(moved: Change) -> str:
    """The estimated ceiling also moves with mismatch, so a change is claimed only if the teacher's success moved."""
    ceiling = ("", "The ceiling is higher: the teacher does better.", "The ceiling is lower: the teacher does worse.")
    mismatch = (
        "",
        "The mismatch is higher: it suits the target less.",
        "The mismatch is lower: it suits the target more.",
    )
    said = [ceiling[moved.success.sign], mismatch[moved.mismatch.sign]]
    if moved.ceiling.sign and not moved.success.sign:
        said.append("The teacher's success is not shown to differ, so the ceiling's bound moved with the target alone.")
    return " ".join(filter(None, said)) if any(said[:2]) else "No difference is shown."


def report(harnesses: Sequence[HarnessScores], plan: Plan) -> str:
    tasks = len(harnesses[0].success)
    source = (
        "is its recorded reward under each harness"
        if plan.recorded
        else "is estimated, as its chance of keeping to a recorded successful run"
    )
    lines = [f"{tasks} tasks. The teacher's success {source}. Intervals are 95%."]
    if plan.unsolved:
        lines.append(f"Left out: {plan.unsolved:,} tasks with no successful run. A gain on those cannot show here.")
    for scores in harnesses:
        lines += "", printable(scores.name), *_rows(scores)
    for other in harnesses[1:]:
        moved = change(harnesses[0], other, len(harnesses))
        lines += "", printable(f"{other.name} against {harnesses[0].name}")
        rows = ("teacher's success", moved.success), ("ceiling", moved.ceiling), ("mismatch", moved.mismatch)
        lines += (_row(label, found, "+") for label, found in rows)
        few = f"Too few tasks to say what moved: that takes {FEWEST_FOR_A_VERDICT}."
        lines.append(f"  {verdict(moved) if tasks >= FEWEST_FOR_A_VERDICT else few}")
    ranked = sorted(harnesses, key=lambda scores: -fmean(scores.score))
    return "\n".join([*lines, "", printable(f"By ceiling − mismatch: {', '.join(each.name for each in ranked)}")])


def _rows(scores: HarnessScores) -> Iterator[str]:
    success = student_t_interval(scores.success)
    yield _row("teacher's success", Estimate(success.value, max(success.low, 0), min(success.high, 1)))
    yield _row("ceiling", student_t_interval(scores.ceiling))
    yield f"{_row('mismatch', student_t_interval(scores.mismatch))}  above a noise floor of {fmean(scores.floor):.3f}"
    yield _row("ceiling − mismatch", student_t_interval(scores.score))


def _row(label: str, found: Estimate, sign: str = " ") -> str:
    return f"  {label:<19} {found.value:{sign}z.3f}  ({found.low:z.3f} to {found.high:z.3f})"
