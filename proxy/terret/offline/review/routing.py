"""From the turns at which runs went wrong to a routing file that holds for other tasks."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import log, sqrt

from terret.control.routing import Cues, Moment, RoutingFile
from terret.core.transcript import Transcript
from terret.offline.evolve.judge import FEWEST_TASKS
from terret.offline.review.decisions import Ranking
from terret.offline.trajectories import Case

_MOST_MOMENTS, _MOST_CUES = 12, 3
_ROUNDING = 1e-9
_DOUBT = 2.0
"""The standard errors taken off a moment's rate. It is the best of many, and counts by tasks, whose runs are alike."""


@dataclass(frozen=True, slots=True, eq=False)
class _Turn:
    task: str
    after: str
    cues: frozenset[str]
    critical: bool
    tool: str
    weight: float
    """The runs of one task count as one."""


def routing_of(ranking: Ranking, budget: float) -> RoutingFile:
    """Moments are chosen one by one, each from the turns that those before it leave, while they beat the average."""
    turns, moments = list(_turns(ranking)), list[Moment]()
    average = sum(turn.critical for turn in turns) / len(turns)
    while len(moments) < _MOST_MOMENTS:
        groups = defaultdict[str, list[_Turn]](list)
        for turn in turns:
            groups[turn.after].append(turn)
        found = (_narrowed(group) for group in groups.values())
        cues, taken = max(found, key=lambda pair: _merit(pair[1]), default=((), []))
        if not _merit(taken) or _rate(taken) <= average:
            break
        moments.append(_moment(cues, taken))
        gone = set(taken)
        turns = [turn for turn in turns if turn not in gone]
    return RoutingFile(version=1, budget=budget, moments=tuple(moments))


def _turns(ranking: Ranking) -> Iterator[_Turn]:
    causes = (
        run.cause(move)
        for decision in (*ranking.decisions, *ranking.shared)
        if decision.kind != "slip"
        for choice in decision.choices
        for run, move in zip(choice.runs, choice.moves, strict=True)
    )
    critical = {(move.case, move.site.turn): move.tool for move in causes}
    for task, runs in ranking.tasks.items():
        for run in runs:
            for at, cues in _cues(run.case):
                place = run.case, at
                yield _Turn(task, cues.after, cues.rest, place in critical, critical.get(place, ""), 1 / len(runs))


def _cues(case: Case) -> Iterator[tuple[int, Cues]]:
    numbers = {id(turn): at for at, turn in enumerate(case.episode.turns)}
    for thread in case.episode.threads:
        transcript = Transcript()
        for turn in thread.turns:
            transcript.extend(thread.messages[len(transcript.entries) : turn.position])
            if turn.segment_kind != "side":
                yield numbers[id(turn)], Cues(transcript)


def _narrowed(turns: list[_Turn]) -> tuple[tuple[str, ...], list[_Turn]]:
    """A cue is added only if it explains more than the luckiest of that many would."""
    cues = list[str]()
    while len(cues) < _MOST_CUES:
        having = defaultdict[str, list[_Turn]](list)
        for turn in turns:
            for cue in filter(str.isprintable, turn.cues):
                having[cue].append(turn)
        whole = _counts(turns)
        # Between cues that pick the same turns, a state in a result is likelier to be the cause than a word is.
        gains = {cue: _gain(_counts(having[cue]), whole) for cue in sorted(having, reverse=True) if _merit(having[cue])}
        best = max(gains, key=gains.__getitem__, default=None)
        if best is None or gains[best] <= log(2 * len(gains)):
            break
        cues.append(best)
        turns = having[best]
    return tuple(cues), turns


def _counts(turns: Sequence[_Turn]) -> tuple[float, float]:
    """The critical ones and the others, in tasks."""
    return sum(t.weight for t in turns if t.critical), sum(t.weight for t in turns if not t.critical)


def _gain(part: tuple[float, float], whole: tuple[float, float]) -> float:
    """In log-likelihood, from giving a part that is more often critical a rate of its own."""
    if part[0] * sum(whole) <= whole[0] * sum(part):
        return 0.0
    return _likelihood(*part) + _likelihood(whole[0] - part[0], whole[1] - part[1]) - _likelihood(*whole)


def _likelihood(*counts: float) -> float:
    return sum(count * log(count / sum(counts)) for count in counts if count > _ROUNDING)


def _rate(turns: Sequence[_Turn]) -> float:
    return sum(turn.critical for turn in turns) / len(turns)


def _merit(turns: Sequence[_Turn]) -> float:
    """Wilson's lower bound on the share that is critical."""
    if len({turn.task for turn in turns if turn.critical}) < FEWEST_TASKS:
        return 0.0
    rate, doubt = _rate(turns), _DOUBT**2 / len({turn.task for turn in turns})
    return (rate + doubt / 2 - sqrt(doubt * rate * (1 - rate) + doubt**2 / 4)) / (1 + doubt)


def _moment(cues: tuple[str, ...], turns: Sequence[_Turn]) -> Moment:
    tools = Counter(turn.tool for turn in turns if turn.tool)
    return Moment(
        after=turns[0].after,
        cues=cues,
        tool=max(sorted(tools), key=tools.__getitem__, default=""),
        tasks=len({turn.task for turn in turns if turn.critical}),
        critical=round(_rate(turns), 2),
    )
