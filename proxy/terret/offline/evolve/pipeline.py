"""One run of `terret evolve`, from episodes to its record."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace as copied

from msgspec.structs import replace

from terret.core.errors import UserError
from terret.offline.evolve.backtest import with_edits
from terret.offline.evolve.error_clusters import MOST
from terret.offline.evolve.failure_groups import groups_of
from terret.offline.evolve.guard_tests import with_tests
from terret.offline.evolve.judge import FEWEST_TASKS, judge
from terret.offline.evolve.miners import mine_edits
from terret.offline.evolve.miners.refusals import refusals
from terret.offline.evolve.proposals import Edit, Proposal, RunRecord, name_of
from terret.offline.evolve.proposer import Proposer
from terret.offline.evolve.set_aside import cross_fitted
from terret.offline.trajectories import Trajectory, TurnRef
from terret.policy.snapshot import Snapshot

FEWEST_EPISODES = 8
NO_REWARDS = (
    "No episode has a reward, so only tools' errors could be learned from. Name episodes with the x-terret-episode "
    "header, and post each reward to /terret/api/feedback."
)


def evolve(
    runs: Sequence[Trajectory],
    base: Snapshot,
    proposer: Proposer | None = None,
    advance: Callable[[float], None] = lambda _: None,
) -> RunRecord:
    """`advance` is given shares of the work, which add up to 1."""
    require_enough(runs)
    if outcome_rules := list(refusals(runs)):
        base = with_edits(base, [proposal.edit for proposal in outcome_rules])
        runs = [copied(run, snapshot=base) for run in runs]
    remarks = list(_missing(runs))
    mining = 0.1 if proposer else 0.4
    edits = cross_fitted(mine_edits, runs, lambda share: advance(mining * share))
    if proposer:
        edits += proposer.edits(runs, lambda share: advance(0.3 * share))
        remarks += proposer.remarks
    # An edit that an earlier run made is known by its name.
    taken = {name.rpartition("/")[2] for name in base.texts}
    edits = list(map(_named_for_its_tools, edits))
    judged = judge([edit for edit in edits if edit.name not in taken], runs, base, lambda share: advance(0.5 * share))
    covered = {place for edit in edits if edit.name in taken for place in edit.seen}
    proposals = outcome_rules + with_tests(list(_without_repeats(judged, covered)), runs, base)
    advance(0.1)
    return record_of("evolve", runs, proposals, groups=groups_of(runs, proposals), remarks=tuple(remarks))


def require_enough(runs: Sequence[Trajectory]) -> None:
    tasks = len({run.task for run in runs})
    if len(runs) < FEWEST_EPISODES or tasks < FEWEST_TASKS:
        raise UserError(
            f"Too few episodes: the store has {len(runs)} with content, of {tasks} tasks. It takes at least "
            f"{FEWEST_EPISODES} episodes of {FEWEST_TASKS} tasks, with rewards, and a hundred do much better. "
            "Collect them with `terret serve`, or add them with `terret import`."
        )


def record_of(command: str, runs: Sequence[Trajectory], proposals: Sequence[Proposal], **rest: object) -> RunRecord:
    failed = [run.failed for run in runs]
    record = RunRecord(
        command=command,
        time=time.time(),
        episodes=len(runs),
        tasks=len({run.task for run in runs}),
        successes=failed.count(False),
        failures=failed.count(True),
        proposals=tuple(proposal.brief() for proposal in sorted(proposals, key=Proposal.rank)),
    )
    return replace(record, **rest)


def _missing(runs: Sequence[Trajectory]) -> Iterator[str]:
    results = {run.failed for run in runs} - {None}
    if not results:
        yield NO_REWARDS
    elif len(results) == 1:
        lacking = "succeeded (a reward of 0.5 or more)" if True in results else "failed (a reward under 0.5)"
        yield f"No episode {lacking}, so there is nothing to contrast, and only tools' errors could be learned from."
    if len({run.task for run in runs}) == len(runs):
        yield "Each task has a single run. Two or more, under one `task` name, show what a good run does differently."


def _named_for_its_tools(edit: Edit) -> Edit:
    """So that a fault which has been answered for one tool is still proposed for another."""
    return replace(edit, name=name_of(edit.name.rpartition("-")[0], unique=[edit.name, sorted(edit.tools)]))


def _without_repeats(proposals: Sequence[Proposal], covered: set[TurnRef]) -> Iterator[Proposal]:
    """Rejects a miner's note on failures that a guard's own note, or a stronger note, already speaks of."""

    for proposal in proposals:
        edit, passed = proposal.edit, proposal.verdict != "rejected"
        if passed and edit.kind == "note" and len(covered.intersection(edit.seen)) > MOST * len(set(edit.seen)):
            yield replace(proposal, verdict="rejected", reason="Another edit already says it.")
            continue
        covered.update(proposal.evidence.fires_at if passed and edit.layer != "realization" else ())
        yield proposal
