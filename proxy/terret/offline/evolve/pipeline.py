"""One run of `terret evolve`, from episodes to its record."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace as copied

from msgspec.structs import replace

from terret.core.errors import UserError
from terret.offline.evolve.backtest import with_edits
from terret.offline.evolve.error_clusters import recurring_errors
from terret.offline.evolve.failure_groups import groups_of, unexplained
from terret.offline.evolve.guard_tests import with_tests
from terret.offline.evolve.judge import FEWEST_TASKS, judge
from terret.offline.evolve.miners import mine_edits
from terret.offline.evolve.miners.procedures import precautions, procedures
from terret.offline.evolve.miners.refusals import refusals
from terret.offline.evolve.proposals import Edit, Proposal, RunRecord
from terret.offline.evolve.proposer import Proposer
from terret.offline.trajectories import Trajectory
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
    clusters = recurring_errors(runs)
    remarks = list(_missing(runs))
    edits = list(mine_edits(runs, clusters))
    if proposer:
        edits += proposer.edits(runs)
        remarks += proposer.remarks
    advance(0.2)
    proposals = judge(_new(edits, base), runs, base, lambda share: advance(0.7 * share))
    left = unexplained(runs, outcome_rules + proposals)
    advice = list(precautions(left))
    advised = {place.episode for edit in advice for place in edit.seen}
    advice += procedures([run for run in left if run.episode.name not in advised])
    proposals += judge(_new(advice, base), left, base)
    proposals = outcome_rules + with_tests([_unless_said(proposal, proposals) for proposal in proposals], runs, base)
    advance(0.1)
    return record_of("evolve", runs, proposals, groups=groups_of(runs, clusters, proposals), remarks=tuple(remarks))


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


def _new(edits: Sequence[Edit], base: Snapshot) -> list[Edit]:
    """Names follow content, so an edit that an earlier run made is known by its name.

    One that was mined several times is judged on every task that was set aside for any of them.
    """
    taken = {name.rpartition("/")[2] for name in (*base.texts, *(skill.name for skill in base.library.skills))}
    firsts: dict[str, Edit] = {}
    for edit in (edit for edit in edits if edit.name not in taken):
        first, shown = firsts.get(edit.name, edit), set(edit.mined_from)
        firsts[edit.name] = replace(first, mined_from=tuple(task for task in first.mined_from if task in shown))
    return list(firsts.values())


def _unless_said(proposal: Proposal, proposals: Sequence[Proposal]) -> Proposal:
    """Rejects a note on an error that a kept guard's own note already covers."""
    edit = proposal.edit
    if proposal.verdict != "untested" or edit.kind != "note":
        return proposal
    guards = (other.edit for other in proposals if other.verdict == "kept" and other.edit.layer == "guards")
    if any(guard.group == edit.group != "" for guard in guards):
        return replace(proposal, verdict="rejected", reason="A guard's own note already says it.")
    return proposal
