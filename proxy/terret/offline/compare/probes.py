"""Choosing the logged requests to sample at."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from hashlib import sha256
from statistics import fmean

from msgspec import Struct

from terret.core.errors import UserError
from terret.core.jsontext import dumps, utf8
from terret.core.messages import Call, Draft
from terret.core.record import DEFAULT_OWNER
from terret.dialects.parsing import read
from terret.dialects.registry import DIALECTS
from terret.engine.context_window import REPLY_LIMITS
from terret.layers.history.intents import purpose_of
from terret.offline.actions import STOP, action_of, answer_of
from terret.offline.trajectories import Trajectory
from terret.policy.snapshot import Snapshot
from terret.store.episodes import StoredTurn

FEWEST_TASKS = 2
MOST_TURNS = 6

# A sample is one plain reply, drawn at the server's own temperature, and leaves nothing behind there.
_DROPPED = ("stream", "stream_options", "n", "seed", "temperature", "top_p", "top_k", "background")


class Harness(Struct, frozen=True):
    name: str
    snapshot: Snapshot


@dataclass(frozen=True, eq=False)
class Probe:
    """A logged request to sample at."""

    turn: StoredTurn
    right: frozenset[str] = frozenset()
    """The calls that successful runs of the task made, less the changes that this one has already made."""
    client: str = DEFAULT_OWNER

    def body(self, model: str, max_tokens: int | None) -> bytes:
        turn = self.turn
        fields: dict[str, object] = {key: raw for key, raw in turn.fields.items() if key not in _DROPPED}
        fields |= {"model": model, **({turn.history_key: list(turn.parts)} if turn.parts else {})}
        if turn.dialect == "responses":
            fields["store"] = False
        if max_tokens:
            usual = "max_output_tokens" if turn.dialect == "responses" else "max_tokens"
            fields[next((key for key in REPLY_LIMITS if key in fields), usual)] = max_tokens
        return dumps(fields)

    def keeps_to_success(self, draft: Draft | None) -> bool:
        """Whether a reply does what a successful run did, or only looks something else up first."""
        logged = self.turn.released
        if draft is None or logged is None:
            return False
        if not draft.calls:
            return not logged.calls and answer_of(logged.text) in (STOP, answer_of(draft.text))
        tools = {call.name for call in logged.calls}
        return all(
            action_of(call) in self.right or not (purpose_of(call).changes or call.name in tools)
            for call in draft.calls
        )


class Task(Struct, frozen=True):
    """One task under one harness."""

    teachers: tuple[Probe, ...]
    """From a run of the teacher, or a successful run that stands in for one."""
    targets: tuple[Probe, ...]
    success: float | None = None
    """The teacher's own rate, if it has been run under this harness."""


class Plan(Struct, frozen=True):
    tasks: list[list[Task]]
    """For each harness, the same tasks in the same order."""
    recorded: bool
    unsolved: int = 0
    """Tasks that were left out, since no run shows how they are solved."""


def plan(runs: Iterable[Trajectory], harnesses: Sequence[Harness], target: str, teacher: str, most: int) -> Plan:
    tasks = defaultdict[str, list[Trajectory]](list)
    for run in runs:
        if run.moves:
            tasks[run.task].append(run)
    groups = [tasks[task] for task in sorted(tasks, key=lambda task: sha256(utf8(task)).digest())]
    groups = [whole for runs in groups if (whole := list(filter(_has_whole_history, runs)))]
    if not groups:
        raise UserError("No rewarded episode can be sent again: none has its content and its whole history stored.")
    taught = [runs for runs in groups if all(_served_under(runs, harness, teacher) for harness in harnesses)]
    solved = [runs for runs in groups if not all(run.failed for run in runs)]
    if len(taught) >= max(FEWEST_TASKS, min(most, len(solved)) // 2):
        return Plan([[_recorded(runs, each, target, teacher) for runs in taught[:most]] for each in harnesses], True)
    if len(solved) < FEWEST_TASKS:
        raise UserError(
            f"{len(solved)} of the {len(groups):,} tasks in the store have a successful run, and compare needs "
            f"{FEWEST_TASKS} to see how they are solved. Run the teacher on some, and post their rewards."
        )
    shared = [_replayed(runs, target, teacher) for runs in solved[:most]]
    return Plan([shared] * len(harnesses), False, len(groups) - len(solved))


def _has_whole_history(run: Trajectory) -> bool:
    last = run.episode.turns[-1]
    return not read(DIALECTS[last.dialect], last.body()).request.remote_history


def _served_under(runs: Sequence[Trajectory], harness: Harness, model: str) -> list[Trajectory]:
    wanted = model, harness.snapshot.digest, "on"
    return [run for run in runs if ((turn := _first(run)).model, turn.snapshot, turn.mode) == wanted]


def _recorded(runs: Sequence[Trajectory], harness: Harness, target: str, teacher: str) -> Task:
    teachers = _served_under(runs, harness, teacher)
    probes, targets = _probes(teachers[0]), _served_under(runs, harness, target)
    return Task(probes, _probes(targets[0]) if targets else probes, fmean(not run.failed for run in teachers))


def _replayed(runs: Sequence[Trajectory], target: str, teacher: str) -> Task:
    solved = [run for run in runs if not run.failed]
    best = min(solved, key=lambda run: (_first(run).model != teacher, sum(s.erred for s in run.moves), len(run.moves)))
    own = next((run for run in runs if _first(run).model == target), best)
    right = frozenset(action_of(call) for run in solved for call in _worked(run, len(run.episode.turns)))
    return Task(_probes(best, right), _probes(own))


def _first(run: Trajectory) -> StoredTurn:
    return run.moves[0].stored


def _worked(run: Trajectory, before: int) -> list[Call]:
    return [move.call for move in run.moves if move.call and move.turn < before and not move.erred]


def _probes(run: Trajectory, right: frozenset[str] = frozenset()) -> tuple[Probe, ...]:
    """The turns to sample at. A long run gives those that change something, and an even spread of the rest."""
    turns = sorted({move.turn for move in run.moves})
    changing = sorted({move.turn for move in run.moves if move.call and purpose_of(move.call).changes})
    chosen = _spread(changing, MOST_TURNS // 2)
    chosen += _spread([at for at in turns if at not in chosen], MOST_TURNS - len(chosen))
    return tuple(
        Probe(
            run.episode.turns[at],
            right - {action_of(call) for call in _worked(run, at) if purpose_of(call).changes},
            run.episode.owner,
        )
        for at in sorted(chosen)
    )


def _spread(turns: list[int], most: int) -> list[int]:
    return turns if len(turns) <= most else [turns[at * len(turns) // most] for at in range(most)]
