"""Errors that do not look like errors, such as "Nothing happens." or `{"result": "Unlock it first"}`."""

import re
from collections.abc import Iterator, Sequence

from terret.offline.evolve.error_clusters import cluster_errors, message_of
from terret.offline.evolve.judge import FEWEST_TASKS, NOISE
from terret.offline.evolve.proposals import Edit, Evidence, Proposal, name_of
from terret.offline.trajectories import Move, Trajectory

_LONGEST = 400
_DENIAL = re.compile(
    r"(?i)n't\b|\b(?:not|cannot|nothing|unknown|invalid|wrong|missing|fault|too|must|needs?|requires?|expected|try"
    r"|first|instead|rejected|refused|declined|blocked|unsupported|unavailable|insufficient|exceeds?)\b"
)
_ASSENT = re.compile(r"(?i)^\W*(?:ok|done|success)|successfully|\"(?:ok|success|done)\": ?true")


def refusals(runs: Sequence[Trajectory]) -> Iterator[Proposal]:
    """Short denials from a tool that changes things, after which episodes call it again or fail.

    A tool that only reads is left out: its bad news is a fact, which guards may need to read.
    """
    passed = [move for run in runs for move in run.moves if move.step and not move.erred]
    for cluster in cluster_errors(list(filter(_sounds_refused, passed))):
        if not cluster.pattern:
            continue
        own = (move for move in passed if move.tool == cluster.tool)
        met = [move for move in own if re.search(cluster.pattern, move.result)]
        served = [move for move in met if not (move.trajectory.failed or _tried_again(move))]
        tasks, episodes = len({move.trajectory.task for move in met}), len({move.trajectory for move in met})
        if tasks < FEWEST_TASKS or len(served) > NOISE * episodes:
            continue
        outcome = {"tool": cluster.tool, "pattern": cluster.pattern, "counts_as": "error"}
        edit = Edit(
            name=name_of(cluster.tool, "refusal", unique=cluster.pattern),
            layer="regulation",
            kind="outcome",
            summary=f'{cluster.tool}: "{cluster.message}" counts as an error.',
            tool=cluster.tool,
            policy={"regulation": {"outcomes": [outcome]}},
        )
        evidence = Evidence(
            failures=episodes - len(served),
            tasks=tasks,
            false_alarms=len(served),
            fires_at=tuple(move.place for move in met),
        )
        yield Proposal(edit, "kept", "Episodes that get this result make the call again, or fail.", evidence)


def _tried_again(move: Move) -> bool:
    return any(later.tool == move.tool and later.turn > move.turn for later in move.trajectory.moves)


def _sounds_refused(move: Move) -> bool:
    if len(move.result) > _LONGEST or _ASSENT.search(move.result):
        return False
    return move.made_change and bool(_DENIAL.search(message_of(move)))
