"""Finding the decisions that runs of a task share, and ranking them."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256

from terret.core.errors import UserError
from terret.core.jsontext import dumps
from terret.offline.stats import PermutationTest, mutual_information
from terret.offline.trajectories import Move, Trajectory
from terret.store.questions import Kind

RECURRING = 2
"""How often an action must be seen to count in a score."""
SIGNIFICANT = 0.05

Context = tuple[str, tuple[str, ...], str]


@dataclass(frozen=True, eq=False)
class Choice:
    action: str
    moves: tuple[Move, ...]
    """One from each run that made this choice."""

    @cached_property
    def runs(self) -> list[Trajectory]:
        return [move.trajectory for move in self.moves]

    @property
    def successes(self) -> int:
        return sum(run.succeeded for run in self.runs)

    @property
    def rate(self) -> float:
        return self.successes / len(self.runs)


@dataclass(frozen=True, eq=False)
class DecisionPoint:
    task: str
    context: Context
    choices: tuple[Choice, ...]
    """The commonest first."""

    @property
    def id(self) -> str:
        return sha256(dumps([self.task, self.context])).hexdigest()[:12]

    @property
    def runs(self) -> int:
        return sum(len(choice.runs) for choice in self.choices)

    @cached_property
    def score(self) -> PermutationTest:
        """Mutual information over the actions that recur. One seen once would predict its outcome perfectly."""
        return _information([choice for choice in self.choices if len(choice.runs) >= RECURRING])

    @cached_property
    def raw(self) -> PermutationTest:
        return _information(self.choices)

    @cached_property
    def wrong(self) -> tuple[Choice, ...]:
        """The choices that did clearly worse than the best, or all of them if no run succeeded."""
        best = max(choice.rate for choice in self.choices)
        return tuple(choice for choice in self.choices if choice.rate <= best / 2)

    @property
    def all_failed(self) -> bool:
        """No choice led to a success."""
        return len(self.wrong) == len(self.choices)

    @property
    def deviations(self) -> tuple[Choice, ...]:
        """The wrong choices or, where all are wrong, those that depart from the commonest."""
        return self.choices[1:] if self.all_failed else self.wrong

    @cached_property
    def kind(self) -> Kind:
        """A slip is a rare departure from what the model usually does. In a gap, a wrong action is itself usual."""
        if len(self.choices) == 1:
            return "shared"
        counts = [len(choice.runs) for choice in self.deviations]
        habitual = max(counts) >= max(RECURRING, self.runs / 4)
        return "gap" if habitual or 2 * sum(counts) + self.all_failed > self.runs else "slip"

    @property
    def matters(self) -> bool:
        if not self.wrong or not self.raw.bits:
            return False
        if self.score.bits:
            return self.score.bits > self.score.chance
        # Among failures, a lone action shows something only if it is a change.
        lone = any(len(choice.runs) < RECURRING for choice in self.choices)
        return lone and (not self.all_failed or (self.context[0] == "change" and self.runs > RECURRING))

    @property
    def weight(self) -> tuple[bool, float, float, float]:
        """Its sort key: gaps first, then the bits beyond chance times the number of runs behind them."""
        counted = sum(len(choice.runs) for choice in self.choices if len(choice.runs) >= RECURRING)
        spread = max(choice.rate for choice in self.choices) - self.choices[0].rate
        beyond = round((self.score.bits - self.score.chance) * counted, 6)
        return self.kind == "gap", max(0.0, beyond), spread * len(self.choices[0].runs), self.raw.bits * self.runs


@dataclass(frozen=True)
class Ranking:
    tasks: Mapping[str, Sequence[Trajectory]]
    decisions: list[DecisionPoint]
    """Gaps and then slips, the weightiest first."""
    shared: list[DecisionPoint]
    """For each task that always failed and has no gap, the likeliest place of the mistake. The commonest kind first."""


def repeated_runs(trajectories: Iterable[Trajectory]) -> dict[str, list[Trajectory]]:
    """The runs of each task that has two or more. A subagent is not a run of its own."""
    tasks = defaultdict[str, list[Trajectory]](list)
    for run in trajectories:
        if run.episode is run.root and run.moves:
            tasks[run.task].append(run)
    if not tasks:
        raise UserError("The rewarded episodes have no content to review. Serve without `--store-content none`.")
    if repeated := {task: runs for task, runs in tasks.items() if len(runs) > 1}:
        return repeated
    raise UserError(
        f"Each task has a single run ({len(tasks):,} in all), and review compares runs of one task. Run each task at "
        "least four times (eight is better), and name it in the x-terret-task header or in its feedback."
    )


def rank(tasks: Mapping[str, Sequence[Trajectory]]) -> Ranking:
    ranked, shared = list[DecisionPoint](), list[DecisionPoint]()
    for task, runs in tasks.items():
        found = _distinct([decision for decision in _decisions(task, runs) if decision.matters])
        ranked += found
        if not any(run.succeeded for run in runs) and all(decision.kind != "gap" for decision in found):
            shared.append(_shared_mistake(task, runs))
    tools = Counter(decision.choices[0].moves[0].tool for decision in shared)
    shared.sort(key=lambda decision: (-tools[tool := decision.choices[0].moves[0].tool], tool, -decision.runs))
    return Ranking(tasks, sorted(ranked, key=lambda decision: decision.weight, reverse=True), shared)


def _decisions(task: str, runs: Sequence[Trajectory]) -> Iterator[DecisionPoint]:
    places = defaultdict[Context, dict[Trajectory, Move]](dict)
    for run in runs:
        for context, move in (*_by_call(run), *_by_change(run)):
            places[context].setdefault(run, move)
    for context, moves in places.items():
        if len(choices := _choices(moves.values())) > 1:
            yield DecisionPoint(task, context, choices)


def _by_call(run: Trajectory) -> Iterator[tuple[Context, Move]]:
    """Runs are in the same context if the same calls have worked, and the last result is the same."""
    done, result = set[str](), ""
    for move in run.actions:
        yield ("call", tuple(sorted(done)), result), move
        result = move.result
        if not move.erred:
            done.add(move.action)


def _by_change(run: Trajectory) -> Iterator[tuple[Context, Move]]:
    """Runs that read different things, or get fresh ids and times back, still meet at their next change."""
    done = set[str]()
    for move in run.actions:
        if move.made_change or not move.tool:
            yield ("change", tuple(sorted(done)), ""), move
            done.add(move.action)


def _choices(moves: Iterable[Move]) -> tuple[Choice, ...]:
    by_action = defaultdict[str, list[Move]](list)
    for move in moves:
        by_action[move.action].append(move)
    choices = (Choice(action, tuple(alike)) for action, alike in by_action.items())
    return tuple(sorted(choices, key=lambda choice: (-len(choice.runs), -choice.successes, choice.action)))


def _information(choices: Sequence[Choice]) -> PermutationTest:
    actions: list[Hashable] = [choice.action for choice in choices for _ in choice.runs]
    return mutual_information(actions, [run.outcome for choice in choices for run in choice.runs])


def _distinct(decisions: list[DecisionPoint]) -> list[DecisionPoint]:
    """Drops duplicates. Runs that diverged once differ at every later step too, and some steps differ by luck.

    So of decisions that blame the same runs, one is kept: the earliest that is beyond chance, or else the one that
    tells most, a change before a read.
    """

    def preference(decision: DecisionPoint) -> tuple[object, ...]:
        sure = decision.score.p_value <= SIGNIFICANT
        told = decision.weight[1] if sure else round(decision.raw.bits * decision.runs, 6)
        follows = sure or decision.deviations[0].moves[0].passes_on
        return sure, told, (decision.context[0] == "call") == follows, -len(decision.context[1])

    kept = list[DecisionPoint]()
    for decision in sorted(decisions, key=preference, reverse=True):
        if not _explained(decision, kept):
            kept.append(decision)
    return kept


def _explained(decision: DecisionPoint, by: Sequence[DecisionPoint]) -> bool:
    """The other decisions already blame its failures, or their choices fully predict its outcomes."""
    blamed = {run for other in by for choice in other.deviations for run in choice.runs}
    if all(run.succeeded or run in blamed for choice in decision.deviations for run in choice.runs):
        return True
    outcomes = defaultdict[tuple[bool, ...], set[str]](set)
    for run in (run for choice in decision.choices for run in choice.runs):
        outcomes[tuple(run in choice.runs for other in by for choice in other.choices)].add(run.outcome)
    return all(len(found) == 1 for found in outcomes.values())


def _shared_mistake(task: str, runs: Sequence[Trajectory]) -> DecisionPoint:
    """A mistake that all runs make cannot be located. The guess is their first change, or else their stopping."""
    return DecisionPoint(task, ("shared", (), ""), _choices(map(_first_change, runs))[:1])


def _first_change(run: Trajectory) -> Move:
    return next(move for move in run.actions if move.made_change or not move.tool).cause
