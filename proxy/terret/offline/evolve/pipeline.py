"""One run of `terret evolve`, from episodes to its record."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace as copied

from msgspec.structs import replace

from terret.core.errors import UserError
from terret.offline.evolve.backtest import with_edits
from terret.offline.evolve.error_clusters import recurring_errors
from terret.offline.evolve.failure_groups import groups_of, unexplained
from terret.offline.evolve.grading import least_success
from terret.offline.evolve.guard_tests import with_tests
from terret.offline.evolve.judge import FEWEST_TASKS, judge
from terret.offline.evolve.miners import mine_edits
from terret.offline.evolve.miners.procedures import precautions, procedures
from terret.offline.evolve.miners.refusals import refusals
from terret.offline.evolve.proposals import Edit, Proposal, RunRecord
from terret.offline.evolve.proposer import Proposer
from terret.offline.trajectories import Case, read_under
from terret.policy.snapshot import Snapshot

FEWEST_EPISODES = 8
NO_REWARDS = (
    "No episode has a reward, so only tools' errors could be learned from. Name episodes with the x-terret-episode "
    "header, and post each reward to /terret/api/feedback."
)


def evolve(
    cases: Sequence[Case],
    base: Snapshot,
    proposer: Proposer | None = None,
    advance: Callable[[float], None] = lambda _: None,
) -> RunRecord:
    """`advance` is given shares of the work, which add up to 1."""
    tasks = len({case.task for case in cases})
    if len(cases) < FEWEST_EPISODES or tasks < FEWEST_TASKS:
        raise UserError(
            f"Too few episodes: the store has {len(cases)} with content, of {tasks} tasks. It takes at least "
            f"{FEWEST_EPISODES} episodes of {FEWEST_TASKS} tasks, with rewards, and a hundred do much better. "
            "Collect them with `terret serve`, or add them with `terret import`."
        )
    remarks = []
    if (least := least_success(cases)) is not None:
        remarks.append(f"The rewards have several grades, so only {least:g} or more counts as a success.")
        cases = read_under(base, (c if c.reward is None else copied(c, failed=c.reward < least) for c in cases))
    if hidden := list(refusals(cases)):
        base = with_edits(base, [proposal.edit for proposal in hidden])
        cases = read_under(base, cases)
    clusters = recurring_errors(cases)
    remarks += _missing(cases)
    edits = list(mine_edits(cases, clusters, lambda share: advance(0.3 * share)))
    if proposer:
        edits += proposer.edits(cases, clusters)
        remarks += proposer.remarks
    advance(0.1)
    proposals = judge(_new(edits, base), cases, base, lambda share: advance(0.5 * share))
    left = unexplained(cases, hidden + proposals)
    advice = list(precautions(left))
    advised = {place.episode for edit in advice for place in edit.seen}
    advice += procedures([case for case in left if case.episode.name not in advised])
    proposals += judge(_new(advice, base), left, base)
    proposals = hidden + with_tests([_unless_said(proposal, proposals) for proposal in proposals], cases, base)
    advance(0.1)
    return record_of("evolve", cases, proposals, groups=groups_of(cases, clusters, proposals), remarks=tuple(remarks))


def record_of(command: str, cases: Sequence[Case], proposals: Sequence[Proposal], **rest: object) -> RunRecord:
    failed = [case.failed for case in cases]
    run = RunRecord(
        command=command,
        time=time.time(),
        episodes=len(cases),
        tasks=len({case.task for case in cases}),
        successes=failed.count(False),
        failures=failed.count(True),
        proposals=tuple(proposal.brief() for proposal in sorted(proposals, key=Proposal.rank)),
    )
    return replace(run, **rest)


def _missing(cases: Sequence[Case]) -> Iterator[str]:
    results = {case.failed for case in cases} - {None}
    if not results:
        yield NO_REWARDS
    elif len(results) == 1:
        lacking = "succeeded (a reward of 0.5 or more)" if True in results else "failed (a reward under 0.5)"
        yield f"No episode {lacking}, so there is nothing to contrast, and only tools' errors could be learned from."
    if len({case.task for case in cases}) == len(cases):
        yield "Each task has a single run. Two or more, under one `task` name, show what a good run does differently."


def _new(edits: Sequence[Edit], base: Snapshot) -> list[Edit]:
    """Names follow content, so an edit that an earlier run made is known by its name."""
    taken = {name.rpartition("/")[2] for name in (*base.texts, *(skill.name for skill in base.library.skills))}
    firsts: dict[str, Edit] = {}
    for edit in edits:
        if edit.name not in taken:
            firsts.setdefault(edit.name, edit)
    return list(firsts.values())


def _unless_said(proposal: Proposal, proposals: Sequence[Proposal]) -> Proposal:
    """Saying a thing twice makes the prompt longer, and no clearer."""
    edit = proposal.edit
    if proposal.verdict != "untested" or edit.kind != "note":
        return proposal
    guards = (other.edit for other in proposals if other.verdict == "kept" and other.edit.layer == "guards")
    if any(guard.group == edit.group != "" for guard in guards):
        return replace(proposal, verdict="rejected", reason="A guard's own note already says it.")
    return proposal
