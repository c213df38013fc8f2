"""The review's report, and a question as text."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import median
from textwrap import fill

from terret.control.routing import Moment
from terret.core.printable import printable
from terret.offline.review.decisions import SIGNIFICANT, DecisionPoint, Ranking
from terret.offline.review.questions import clipped, question_of
from terret.store.questions import Option, ReviewQuestion

_WIDTH, _BRIEF, _LISTED = 118, 190, 8
_FEWEST_FOR_SIGNIFICANCE = 7
"""With six runs split three and three, the least p is 2/20."""


def report(ranking: Ranking, shown: int) -> str:
    gaps, slips = ([each for each in ranking.decisions if each.kind == kind] for kind in ("gap", "slip"))
    lines = [
        *_summary(ranking),
        "",
        f"Gaps in knowledge ({len(gaps)}): a wrong action is usual, and it sways the outcome",
    ]
    for number, decision in enumerate(gaps[:shown], 1):
        lines += _gap(number, question_of(decision))
    lines += _rest(gaps[shown:])
    lines += "", f"Shared mistakes ({len(ranking.shared)}): every run failed alike, so the place is a guess"
    lines += (*map(_shared, ranking.shared[:_LISTED]), *_rest(ranking.shared[_LISTED:]))
    lines += "", f"Slips ({len(slips)}): a rare departure from the usual action, which a second try would not repeat"
    lines += (*map(_slip, slips[:_LISTED]), *_rest(slips[_LISTED:]))
    return "\n".join(lines)


def _summary(ranking: Ranking) -> Iterator[str]:
    tasks = list(ranking.tasks.values())
    kinds = Counter(frozenset(run.succeeded for run in runs) for runs in tasks)
    always, never, mixed = (kinds[frozenset(kind)] for kind in ([True], [False], [True, False]))
    yield (
        f"{sum(map(len, tasks)):,} runs of {len(tasks):,} repeated tasks: "
        f"{always:,} always succeed, {mixed:,} sometimes do, and {never:,} never do."
    )
    if (usual := median(map(len, tasks))) < _FEWEST_FOR_SIGNIFICANCE:
        yield f"With {usual:g} runs a task no p-value can fall below {SIGNIFICANT}: these are leads, and not proof."


def _gap(number: int, question: ReviewQuestion) -> Iterator[str]:
    yield _line(f"{number}. task {question.task}: {_score(question)}", 2)
    request = next((line.text for line in question.context if line.role == "user"), "")
    yield _line(f"asked: {clipped(request, _BRIEF // 2)}", 5)
    if len(question.context) > 1:
        yield _line(f"after: {question.context[-1].role}: {clipped(question.context[-1].text, _BRIEF // 2)}", 5)
    yield from (_line(f"{_record(option)}: {clipped(option.action, _BRIEF)}", 5) for option in question.options)


def _shared(decision: DecisionPoint) -> str:
    option = question_of(decision).options[0]
    return _line(f"task {decision.task}: {option.runs} runs: {clipped(option.action, _BRIEF // 2)}", 2)


def _slip(decision: DecisionPoint) -> str:
    deviation = question_of(decision).options[decision.choices.index(decision.deviations[0])]
    return _line(
        f"task {decision.task}: {deviation.runs} of {decision.runs}: {clipped(deviation.action, _BRIEF // 2)}", 2
    )


def _rest(decisions: Sequence[DecisionPoint]) -> list[str]:
    tools = Counter(decision.wrong[0].moves[0].tool or "stopping" for decision in decisions)
    counted = ", ".join(f"{count} at {tool}" for tool, count in tools.most_common(5))
    return [_line(f"and {len(decisions)} more: {counted}", 2)] if decisions else []


def _score(question: ReviewQuestion) -> str:
    recurring = sum(option.runs > 1 for option in question.options) > 1
    return f"{question.bits:.2f} bits, p = {question.p_value:.2g}" + " (counting actions seen once)" * (not recurring)


def _record(option: Option) -> str:
    return f"{option.successes} of {option.runs} succeeded"


def question_text(question: ReviewQuestion) -> str:
    """Everything that an expert is shown of a question."""
    heading = "every run failed alike" if question.kind == "shared" else _score(question)
    lines = [_line(f"Task {question.task}: {heading}", 0)]
    lines += (_line(f"{line.role}: {line.text}", 2) for line in question.context)
    lines.append("What the runs did next:")
    for number, option in enumerate(question.options, 1):
        lines.append(_line(f"{number}. {option.action}", 2))
        lines += [_line(f"saying: {option.said}", 5)] * bool(option.said.strip())
        lines.append(
            _line(f"{_record(option)}. Outcomes: {' | '.join(clipped(o, _BRIEF) for o in option.outcomes)}", 5)
        )
    return "\n".join(lines)


def moment_text(moment: Moment) -> str:
    cues = "".join(f", {cue}" for cue in moment.cues)
    return _line(f"after {moment.after}{cues}: {moment.critical:.0%} critical, in {moment.tasks} tasks", 2)


def _line(text: str, indent: int) -> str:
    plain = printable(" ".join(text.split()))
    return fill(
        plain, _WIDTH, initial_indent=" " * indent, subsequent_indent=" " * (indent + 4), break_on_hyphens=False
    )
