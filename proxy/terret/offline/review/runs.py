"""Episodes as repeated runs of tasks."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from terret.core.errors import UserError
from terret.layers.regulation.intents import command_of
from terret.offline.actions import STOP, action_of, answer_of, call_at, changes
from terret.offline.trajectories import Case, Site
from terret.store.episodes import StoredEpisode

SUCCESS = "success"


@dataclass(frozen=True, eq=False)
class Move:
    """A call, or the end of a run. Talk between calls is no move, since no two runs word it alike."""

    case: Case
    action: str
    site: Site
    """For the end of a run, its last answer, or else its last call."""
    calls: bool = True
    changes: bool = False
    """It may have changed the world, and was not refused."""

    @property
    def tool(self) -> str:
        return self.site.tool if self.calls else ""

    @property
    def hands_in(self) -> bool:
        """It only passes on what a query or a command has just given, so any fault is that one's."""
        last = self.site.before[-1] if self.site.before else None
        if not (self.changes and last and last.ok and command_of(last.args)):
            return False
        return all(str(value) in last.text for value in self.site.args.values())


@dataclass(frozen=True, eq=False)
class Run:
    case: Case
    moves: tuple[Move, ...]

    @property
    def succeeded(self) -> bool:
        return not self.case.failed

    def cause(self, move: Move) -> Move:
        """The move in which this one was settled."""
        at = self.moves.index(move)
        return self.moves[at - 1] if at and move.hands_in else move

    @cached_property
    def outcome(self) -> str:
        """Failures differ by the outcome that feedback gave, or else by reward, changes made and bare answer."""
        if self.succeeded:
            return SUCCESS
        episode, last = self.case.episode, self.moves[-1].action
        done = {move.action for move in self.moves if move.changes}
        state = episode.outcome or "; ".join([*sorted(done), *[last] * (last != STOP)]) or "no change"
        return f"failure ({episode.reward:g}): {state}" if episode.reward else f"failure: {state}"


def repeated_runs(episodes: Sequence[StoredEpisode], cases: Iterable[Case]) -> dict[str, list[Run]]:
    """By task, for tasks with two runs or more. `episodes` are rewarded; their subagents are no runs of their own."""
    whole, tasks = set(map(id, episodes)), defaultdict[str, list[Run]](list)
    for case in cases:
        if id(case.episode) in whole and case.sites:
            tasks[case.task].append(Run(case, tuple(_moves(case))))
    if not tasks:
        raise UserError("The rewarded episodes have no content to review. Serve without `--store-content none`.")
    if repeated := {task: runs for task, runs in tasks.items() if len(runs) > 1}:
        return repeated
    raise UserError(
        f"Each task has a single run ({len(tasks):,} in all), and review compares runs of one task. Run each task at "
        "least four times (eight is better), and name it in the x-terret-task header or in its feedback."
    )


def _moves(case: Case) -> Iterator[Move]:
    for site in case.sites:
        if (call := call_at(site)) and (action := action_of(call)):
            yield Move(case, action, site, changes=changes(call) and not site.erred)
    last = case.sites[-1]
    yield Move(case, STOP if last.tool else answer_of(last.text), last, calls=False)
