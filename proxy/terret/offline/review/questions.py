"""Decisions as questions that an expert can answer at a glance."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from itertools import zip_longest
from typing import Any

from terret.core.jsontext import dumps_text
from terret.core.messages import Message
from terret.offline.review.decisions import Choice, DecisionPoint, Ranking
from terret.store.questions import ContextLine, Option, ReviewQuestion

_LINES, _LONGEST_LINE, _LONGEST_ACTION, _LONGEST_SHARED = 10, 1200, 800, 24


def top(ranking: Ranking, count: int, answered: Container[str] = ()) -> list[DecisionPoint]:
    """Gaps and shared mistakes alternate. An answer holds for many tasks, so similar questions go to the back.

    A slip needs a second try and no expert, so it is never asked about.
    """
    gaps = [decision for decision in ranking.decisions if decision.kind == "gap"]
    decisions = [decision for pair in zip_longest(_varied(gaps), _varied(ranking.shared)) for decision in pair]
    return [decision for decision in decisions if decision and decision.id not in answered][:count]


def _varied(decisions: Sequence[DecisionPoint]) -> list[DecisionPoint]:
    seen, repeats = Counter[object](), {}
    for decision in decisions:
        tools = frozenset(choice.moves[0].tool for choice in decision.choices)
        repeats[decision] = seen[tools], seen[decision.task]
        seen.update([tools, decision.task])
    return sorted(decisions, key=lambda decision: sum(repeats[decision]))


def question_of(decision: DecisionPoint) -> ReviewQuestion:
    shown = decision.score if decision.score.bits else decision.raw
    return ReviewQuestion(
        id=decision.id,
        task=decision.task,
        kind=decision.kind,
        bits=shown.bits,
        p_value=shown.p_value,
        context=_context(decision.wrong[0].moves[0].history),
        options=tuple(_option(choice, decision.choices) for choice in decision.choices),
    )


def clipped(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def _action(choice: Choice, choices: Sequence[Choice]) -> str:
    """Among calls of one tool, the arguments that differ come first, and long ones that do not are left out."""
    move = choice.moves[0]
    if not move.tool:
        return choice.action
    args = move.args
    others = [other.moves[0].args for other in choices if other is not choice and other.moves[0].tool == move.tool]
    same = {key for key in args if others and all(other.get(key) == args[key] for other in others)}
    texts = {key: _spaced(args[key]) for key in sorted(args, key=same.__contains__)}
    parts = (f"{key}={'…' if key in same and len(text) > _LONGEST_SHARED else text}" for key, text in texts.items())
    return f"{move.tool}({', '.join(parts)})"


def _spaced(value: Any) -> str:
    """Lighter than JSON, and with places to break a line at."""
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key}={_spaced(item)}' for key, item in value.items())}}}"
    return f"[{', '.join(map(_spaced, value))}]" if isinstance(value, list) else dumps_text(value)


def _option(choice: Choice, choices: Sequence[Choice]) -> Option:
    move = choice.moves[0]
    place, outcomes = move.place, Counter(run.outcome for run in choice.runs)
    return Option(
        action=clipped(_action(choice, choices), _LONGEST_ACTION),
        said=clipped(move.text, _LONGEST_ACTION),
        runs=len(choice.runs),
        successes=choice.successes,
        outcomes=tuple(clipped(outcome, _LONGEST_ACTION) for outcome, _ in outcomes.most_common(3)),
        episode=place.episode,
        owner=place.owner,
        turn=place.turn,
    )


def _context(history: Sequence[Message]) -> tuple[ContextLine, ...]:
    """The request, and the last few things that happened."""
    lines = [ContextLine(role, clipped(text, _LONGEST_LINE)) for role, text in _said(history) if text.strip()]
    start = next((at for at, line in enumerate(lines) if line.role == "user"), 0)
    if (left_out := len(lines) - start - _LINES) <= 1:
        return tuple(lines[start:])
    return lines[start], ContextLine("…", f"{left_out} more"), *lines[1 - _LINES :]


def _said(history: Sequence[Message]) -> Iterator[tuple[str, str]]:
    for message in history:
        if message.role != "system":
            yield from (("result", result.text) for result in message.results)
            yield "assistant" if message.role == "assistant" else "user", message.text
            yield from (("call", f"{call.name} {call.arguments}") for call in message.calls)
