"""Builds the routing file: the kinds of turn (*moments*) at which runs went wrong in several tasks."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import log

from terret.control.routing import Cues, Moment, RoutingFile
from terret.core.transcript import Transcript
from terret.offline.evolve.judge import FEWEST_TASKS
from terret.offline.review.decisions import Ranking
from terret.offline.stats import log_likelihood_ratio, wilson_interval
from terret.offline.trajectories import Trajectory

_MOST_MOMENTS, _MOST_CUES = 12, 3
_Z = 2.0
"""The standard errors taken off a moment's rate. The best of many rates overstates the true one."""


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
    """Picks moments greedily, for as long as the best one's turns are critical more often than the average."""
    turns, moments = list(_turns(ranking)), list[Moment]()
    average = sum(turn.critical for turn in turns) / len(turns)
    while len(moments) < _MOST_MOMENTS:
        groups = defaultdict[str, list[_Turn]](list)
        for turn in turns:
            groups[turn.after].append(turn)
        found = (_narrowed(group) for group in groups.values())
        cues, taken = max(found, key=lambda pair: _least_rate(pair[1]), default=((), []))
        if not _least_rate(taken) or _rate(taken) <= average:
            break
        moments.append(_moment(cues, taken))
        gone = set(taken)
        turns = [turn for turn in turns if turn not in gone]
    return RoutingFile(version=1, budget=budget, moments=tuple(moments))


def _turns(ranking: Ranking) -> Iterator[_Turn]:
    causes = (
        move.cause
        for decision in (*ranking.decisions, *ranking.shared)
        if decision.kind != "slip"
        for choice in decision.choices
        for move in choice.moves
    )
    critical = {(move.trajectory, move.turn): move.tool for move in causes}
    for task, runs in ranking.tasks.items():
        for run in runs:
            for at, cues in _cues(run):
                place = run, at
                yield _Turn(task, cues.after, cues.rest, place in critical, critical.get(place, ""), 1 / len(runs))


def _cues(run: Trajectory) -> Iterator[tuple[int, Cues]]:
    numbers = {id(turn): at for at, turn in enumerate(run.episode.turns)}
    for thread in run.episode.threads:
        transcript = Transcript()
        for turn in thread.turns:
            transcript.extend(thread.messages[len(transcript.entries) : turn.position])
            if turn.segment_kind != "side":
                yield numbers[id(turn)], Cues(transcript)


def _narrowed(turns: list[_Turn]) -> tuple[tuple[str, ...], list[_Turn]]:
    """Adds cues that narrow the turns down. Each must beat what the best of that many would gain by chance."""
    cues = list[str]()
    while len(cues) < _MOST_CUES:
        having = defaultdict[str, list[_Turn]](list)
        for turn in turns:
            for cue in filter(str.isprintable, turn.cues):
                having[cue].append(turn)
        whole = _counts(turns)
        # Between cues that pick the same turns, a state in a result is likelier to be the cause than a word is.
        gains = {
            cue: _gain(_counts(having[cue]), whole) for cue in sorted(having, reverse=True) if _least_rate(having[cue])
        }
        best = max(gains, key=gains.__getitem__, default=None)
        if best is None or gains[best] <= log(2 * len(gains)):
            break
        cues.append(best)
        turns = having[best]
    return tuple(cues), turns


def _counts(turns: Sequence[_Turn]) -> tuple[float, float]:
    """The critical turns and the others, with the runs of one task counting as one."""
    return sum(t.weight for t in turns if t.critical), sum(t.weight for t in turns if not t.critical)


def _gain(part: tuple[float, float], whole: tuple[float, float]) -> float:
    """The log-likelihood gained by giving the part a rate of its own, if that is the higher rate."""
    if part[0] * sum(whole) <= whole[0] * sum(part):
        return 0.0
    return log_likelihood_ratio(*part, whole[0] - part[0], whole[1] - part[1])


def _rate(turns: Sequence[_Turn]) -> float:
    return sum(turn.critical for turn in turns) / len(turns)


def _least_rate(turns: Sequence[_Turn]) -> float:
    """A lower bound on the share that is critical. It counts tasks, since runs of one task are alike."""
    if len({turn.task for turn in turns if turn.critical}) < FEWEST_TASKS:
        return 0.0
    return wilson_interval(_rate(turns), len({turn.task for turn in turns}), _Z).low


def _moment(cues: tuple[str, ...], turns: Sequence[_Turn]) -> Moment:
    tools = Counter(turn.tool for turn in turns if turn.tool)
    return Moment(
        after=turns[0].after,
        cues=cues,
        tool=max(sorted(tools), key=tools.__getitem__, default=""),
        tasks=len({turn.task for turn in turns if turn.critical}),
        critical=round(_rate(turns), 2),
    )
