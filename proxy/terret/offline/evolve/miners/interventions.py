"""Edits for what Terret keeps having to do: repairs, and drafts sent back."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from terret.control.masks import is_fault
from terret.core.jsontext import JsonObject, dumps_text
from terret.core.messages import Call
from terret.offline.evolve.policy_text import note_policy
from terret.offline.evolve.privacy import PrivateWords
from terret.offline.evolve.proposals import Edit, name_of
from terret.offline.trajectories import Move, Trajectory

_HABITUAL = 0.25
"""The share of a tool's calls that a fault must touch before a note on it is worth its tokens."""
_OF_ARGUMENTS = ("type", "key", "enum")


class PastIntervention(NamedTuple):
    kind: Literal["repair", "rejected"]
    tool: str
    what: str
    detail: str

    @property
    def title(self) -> str:
        return f"{self.tool}: {self.what}, {self.detail}"


def interventions_in(runs: Sequence[Trajectory]) -> dict[PastIntervention, list[Move]]:
    """Those on the model's first draft of a call, each with the first move of every turn that needed it."""
    moves = defaultdict[PastIntervention, list[Move]](list)
    for move in (move for run in runs for move in run.moves if not move.index and move.stored.attempts):
        first = move.stored.attempts[0]
        names = dict[int | None, str](enumerate(call.name for call in first.draft.calls))
        found = [
            PastIntervention("repair", names.get(r.call, ""), r.kind, r.detail) for r in first.repairs if not r.rule
        ]
        found += (
            PastIntervention("rejected", names.get(f.call, ""), f.kind, f.say) for f in first.findings if is_fault(f)
        )
        for each in dict.fromkeys(each for each in found if each.tool and each.what not in ("id", "finish")):
            moves[each].append(move)
    return moves


def edits_for_interventions(runs: Sequence[Trajectory]) -> Iterator[Edit]:
    calls = Counter(move.tool for run in runs for move in run.moves)
    for each, moves in interventions_in(runs).items():
        if (each.kind == "rejected" or each.what in _OF_ARGUMENTS) and len(moves) >= _HABITUAL * calls[each.tool] > 0:
            detail = PrivateWords(moves).removed_from(each.detail)
            reminder = f"Follow the schema exactly. This {each.what} keeps having to be corrected: {detail}."
            note = f"A common mistake: {detail}" if each.kind == "rejected" else reminder
            yield Edit(
                name=name_of(each.what, "reminder", unique=note),
                layer="contract",
                kind="reminder",
                summary=note,
                tool=each.tool,
                policy=note_policy(each.tool, note),
                group=each.title,
                seen=tuple(move.place for move in moves),
            )
    yield from _aliases(runs)


def _aliases(runs: Sequence[Trajectory]) -> Iterator[Edit]:
    """A name that was refused, and that the model then always replaced with the same one, and nothing else."""
    meanings = defaultdict[tuple[str, str, str], dict[str, list[Move]]](dict)
    for run in (run for run in runs if not run.failed):
        for move, wrong, right in _corrections(run):
            if change := _lone_change(wrong, right):
                meanings[change[:3]].setdefault(change[3], []).append(move)
    for (tool, key, old), meant in meanings.items():
        (new, moves), *others = meant.items()
        tasks = dict.fromkeys(move.trajectory.task for move in moves)
        if others or len(tasks) < 2 or (key and PrivateWords(moves, own_arguments=False).occur_in(new)):
            continue
        terms: JsonObject = {"parameters": {key: {"values": {new: [old]}}} if key else {new: {"aliases": [old]}}}
        tool, terms = (tool, terms) if tool else (new, {"aliases": [old]})
        yield Edit(
            name=name_of(old, "alias", unique=terms),
            layer="realization",
            kind="alias",
            summary=f"{old} is read as {new}.",
            tool=tool,
            policy={"contract": {"tools": {tool: terms}}},
        )


def _corrections(run: Trajectory) -> Iterator[tuple[Move, Call, Call]]:
    """A call that was sent back or answered with an error, and the one that took its place and worked."""
    for move, following in zip(run.moves, [*run.moves[1:], None], strict=False):
        first = next(iter(move.stored.attempts[:-1]), None)
        invalid = first and any(map(is_fault, first.findings))
        if first and invalid and move.worked and move.index == 0 and len(first.draft.calls) == 1:
            yield move, first.draft.calls[0], Call("", move.tool, dumps_text(move.args))
        if not (move.erred and following and following.worked and following.tool == move.tool):
            continue
        # A value that a tool refused is answered with its error's other edits.
        if move.args.keys() != following.args.keys():
            yield move, Call("", move.tool, dumps_text(move.args)), Call("", move.tool, dumps_text(following.args))


def _lone_change(wrong: Call, right: Call) -> tuple[str, str, str, str] | None:
    """The tool, the argument, and the old and new spelling. The first two are empty where they are what changed."""
    old, new = wrong.parsed() or {}, right.parsed() or {}
    if wrong.name != right.name:
        return ("", "", wrong.name, right.name) if old == new else None
    gone: list[tuple[str, Any]] = [(key, value) for key, value in old.items() if new.get(key) != value]
    come: list[tuple[str, Any]] = [(key, value) for key, value in new.items() if old.get(key) != value]
    if len(gone) != 1 or len(come) != 1:
        return None
    (old_key, old_value), (new_key, new_value) = gone[0], come[0]
    if old_key != new_key:
        return (right.name, "", old_key, new_key) if old_value == new_value else None
    texts = isinstance(old_value, str) and isinstance(new_value, str)
    return (right.name, old_key, old_value, new_value) if texts else None
