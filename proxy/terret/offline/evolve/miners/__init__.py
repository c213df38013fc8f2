"""Miners propose edits from what tools say, with no model. None knows anything of any one environment.

| Module | Learns from |
|---|---|
| `error_rules` | The rule that an error states: allowed values, a limit, a format, a call that must come first. |
| `fixes` | The call that worked after an error. |
| `interventions` | What Terret keeps having to repair or send back. |
| `refusals` | Results that are errors without looking like it. |

An edit is named for its fault, and not for its tool, so that edits of one name can be joined into one.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import groupby
from typing import Any

from msgspec.structs import replace

from terret.offline.evolve.error_clusters import cluster_errors
from terret.offline.evolve.miners.error_rules import guards_for_error
from terret.offline.evolve.miners.fixes import edits_for_error
from terret.offline.evolve.miners.interventions import edits_for_interventions
from terret.offline.evolve.proposals import Edit
from terret.offline.trajectories import Move, Trajectory

_MOST_CLUSTERS = 60


def mine_edits(runs: Sequence[Trajectory]) -> list[Edit]:
    by_name = defaultdict[str, list[Edit]](list)
    for edit in _for_each_tool(runs):
        by_name[edit.name].append(edit)
    return list(map(_joined, by_name.values()))


def _for_each_tool(runs: Sequence[Trajectory]) -> Iterator[Edit]:
    moves, worked = [move for run in runs for move in run.moves], defaultdict[str, list[Move]](list)
    for move in (move for move in moves if move.worked):
        worked[move.tool].append(move)
    for cluster in cluster_errors([move for move in moves if move.erred and move.tool])[:_MOST_CLUSTERS]:
        yield from edits_for_error(cluster, worked[cluster.tool])
        yield from guards_for_error(cluster, worked[cluster.tool])
    yield from edits_for_interventions(runs)


def _joined(edits: Sequence[Edit]) -> Edit:
    tools, said = list(dict.fromkeys(edit.tool for edit in edits)), defaultdict[str, dict[str, None]](dict)
    for edit in edits:
        said[edit.summary][edit.tool] = None
    by_tools = groupby(said, key=lambda sentence: ", ".join(said[sentence]))
    policy = reduce(_merged, (edit.policy for edit in edits))
    return replace(
        edits[0],
        other_tools=tuple(tools[1:]),
        summary=" ".join(f"{some}: {' '.join(sentences)}" for some, sentences in by_tools),
        policy={**policy, "match": {"any_tool" if tools[1:] else "tools": tools}},
        seen=tuple(place for edit in edits for place in edit.seen),
    )


def _merged(one: Any, other: Any, key: str = "") -> Any:
    """Maps, lists and notes add up. Of two rules with one name, and of any other two values, the first stays."""
    if isinstance(one, dict):
        return {**one, **other} | {k: _merged(one[k], other[k], k) for k in one if k in other}
    if isinstance(one, list):
        taken = [each["name"] if isinstance(each, dict) else each for each in one]
        return one + [each for each in other if (each["name"] if isinstance(each, dict) else each) not in taken]
    return f"{one} {other}" if key == "note" and other not in one else one
