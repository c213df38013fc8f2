"""The table of recurring failures, each with the edits that answer it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import get_args

from msgspec import Struct
from msgspec.structs import replace

from terret.offline.evolve.error_clusters import cluster_errors, recurring_errors
from terret.offline.evolve.miners.interventions import interventions_in
from terret.offline.evolve.proposals import Group, GroupKind, Layer, Proposal, episode_places
from terret.offline.trajectories import Move, Trajectory, TurnRef

_MOST_GROUPS = 50


class Contrast(Struct, frozen=True):
    """A group of failures, beside the success that is most like its first."""

    title: str
    bad: Sequence[Move]
    """Where each episode of the group went wrong."""
    good: Trajectory | None

    @property
    def tasks(self) -> int:
        return len({move.trajectory.task for move in self.bad})


def groups_of(runs: Sequence[Trajectory], proposals: Sequence[Proposal]) -> tuple[Group, ...]:
    clusters = recurring_errors(runs)
    accepted = [proposal for proposal in proposals if proposal.verdict != "rejected"]
    found = [_group("error", each.tool, each.title, [move.place for move in each.moves]) for each in clusters]
    for each, moves in interventions_in(runs).items():
        found.append(_group(each.kind, each.tool, each.title, [move.place for move in moves]))
    groups = [_assigned(group, accepted) for group in found] + list(_silent(runs, accepted))
    ranked = sorted(groups, key=lambda group: (group.kind == "repair", not group.edits, -group.episodes))
    return tuple(group for group in ranked if group.tasks > 1)[:_MOST_GROUPS]


def _unexplained(runs: Sequence[Trajectory], proposals: Sequence[Proposal]) -> list[Trajectory]:
    """The episodes with rewards that neither a kept guard nor a lasting error accounts for."""
    kept = (proposal for proposal in proposals if proposal.verdict == "kept" and proposal.evidence.basis == "rewards")
    caught = {(place.episode, place.owner) for proposal in kept for place in proposal.evidence.fires_at}
    rewarded = (run for run in runs if run.failed is not None and not run.ends_in_error)
    return [run for run in rewarded if (run.episode.name, run.episode.owner) not in caught]


def _silent(runs: Sequence[Trajectory], accepted: Sequence[Proposal]) -> Iterator[Group]:
    for proposal in accepted:
        if proposal.evidence.basis == "rewards":
            edit = proposal.edit
            group = _group("silent", edit.tool, f"Broken: {edit.summary}", proposal.evidence.fires_at)
            yield replace(group, layer=edit.layer, edits=(edit.name,))
    by_last_tool = defaultdict[str, list[TurnRef]](list)
    for run in (run for run in _unexplained(runs, accepted) if run.failed and run.moves):
        by_last_tool[run.last_call.tool].append(run.last_call.place)
    for tool, places in by_last_tool.items():
        yield _group("silent", tool, f"Unexplained, {f'ending with {tool}' if tool else 'with no call'}", places)


def _group(kind: GroupKind, tool: str, title: str, places: Sequence[TurnRef]) -> Group:
    episodes, tasks = len({(place.episode, place.owner) for place in places}), len({place.task for place in places})
    return Group(kind=kind, tool=tool, title=title, episodes=episodes, tasks=tasks, places=episode_places(places))


def _assigned(group: Group, accepted: Sequence[Proposal]) -> Group:
    own = (each for each in accepted if group.tool in each.edit.tools or not each.edit.tools)
    edits = [p.edit for p in own if 2 * len(set(group.places).intersection(p.evidence.fires_at)) > len(group.places)]
    layer = min((edit.layer for edit in edits), key=get_args(Layer).index, default=None)
    return replace(group, layer=layer, edits=tuple(edit.name for edit in edits))


def contrasts_of(runs: Sequence[Trajectory]) -> Iterator[Contrast]:
    """Every error and every other failure is in one. The largest groups come first."""
    erred = [move for run in runs for move in run.moves if move.erred]
    groups = {each.title: list(each.moves) for each in cluster_errors(erred)}
    for run in (run for run in runs if run.failed and not run.ends_in_error and run.moves):
        tools = [tool or "an answer" for tool, _ in groupby(move.tool for move in run.moves)][-2:]
        groups.setdefault(f"No error, and it ends with {', then '.join(tools)}", []).append(run.last_call)
    successes = [run for run in runs if run.succeeded and run.moves]
    for title, moves in sorted(groups.items(), key=lambda group: -len({move.trajectory for move in group[1]})):
        bad, words = moves[0].trajectory, set(moves[0].trajectory.request.split())
        likeness = {run: (run.task == bad.task, _jaccard(words, set(run.request.split()))) for run in successes}
        likeness.pop(bad, None)
        yield Contrast(title, moves, max(likeness, key=likeness.__getitem__, default=None))


def _jaccard(one: set[str], other: set[str]) -> float:
    return len(one & other) / (len(one | other) or 1)
