"""Errors that do not look like errors, such as "Nothing happens." or `{"result": "Unlock it first"}`."""

import re
from collections.abc import Iterator, Sequence

from terret.offline.evolve.error_clusters import cluster_errors, message_of
from terret.offline.evolve.judge import FEWEST_TASKS, NOISE
from terret.offline.evolve.proposals import Edit, Evidence, Proposal, name_of
from terret.offline.evolve.set_aside import cross_fitted
from terret.offline.trajectories import Move, Trajectory

_LONGEST = 400
_DENIAL = re.compile(
    r"(?i)n't\b|\b(?:not|cannot|nothing|unknown|invalid|wrong|missing|fault|too|must|needs?|requires?|expected|try"
    r"|first|instead|rejected|refused|declined|blocked|unsupported|unavailable|insufficient|exceeds?)\b"
)
_ASSENT = re.compile(r"(?i)^\W*(?:ok|done|success)|successfully|\"(?:ok|success|done)\": ?true")


def refusals(runs: Sequence[Trajectory]) -> Iterator[Proposal]:
    """Replay cannot judge these, since they change what counts as a failure. The episodes' own next steps do."""
    for edit in cross_fitted(_outcome_rules, runs):
        (outcome,) = edit.policy["regulation"]["outcomes"]
        own = (move for run in runs for move in run.moves if move.tool == edit.tool and move.step and not move.erred)
        met = [move for move in own if re.search(outcome["pattern"], move.result)]
        served = [move for move in met if not (move.trajectory.failed or _tried_again(move))]
        tasks, episodes = {move.trajectory.task for move in met}, len({move.trajectory for move in met})
        unseen = len(tasks.difference(edit.mined_from))
        if len(tasks) >= FEWEST_TASKS and unseen and len(served) <= NOISE * episodes:
            evidence = Evidence(
                failures=episodes - len(served),
                tasks=len(tasks),
                held_out_tasks=unseen,
                false_alarms=len(served),
                fires_at=tuple(move.place for move in met),
            )
            yield Proposal(edit, "kept", "Episodes that get this result make the call again, or fail.", evidence)


def _outcome_rules(runs: Sequence[Trajectory]) -> Iterator[Edit]:
    """Short denials from a tool that changes things. A tool that only reads gives facts, which guards may need."""
    passed = (move for run in runs for move in run.moves if move.step and not move.erred)
    for cluster in cluster_errors(list(filter(_sounds_refused, passed))):
        if cluster.tasks > 1 and cluster.pattern:
            outcome = {"tool": cluster.tool, "pattern": cluster.pattern, "counts_as": "error"}
            yield Edit(
                name=name_of(cluster.tool, "refusal", unique=cluster.pattern),
                layer="regulation",
                kind="outcome",
                summary=f'{cluster.tool}: "{cluster.message}" counts as an error.',
                tool=cluster.tool,
                policy={"regulation": {"outcomes": [outcome]}},
            )


def _tried_again(move: Move) -> bool:
    return any(later.tool == move.tool and later.turn > move.turn for later in move.trajectory.moves)


def _sounds_refused(move: Move) -> bool:
    if len(move.result) > _LONGEST or _ASSENT.search(move.result):
        return False
    return move.made_change and bool(_DENIAL.search(message_of(move)))
