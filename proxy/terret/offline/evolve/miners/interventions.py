"""What Terret itself keeps having to do: repairs, drafts sent back, and loops that run for too long."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from terret.core.jsontext import JsonObject, dumps_text
from terret.core.messages import Call
from terret.offline.evolve.policy_text import note_policy
from terret.offline.evolve.proposals import Edit, TurnRef, name_of
from terret.offline.trajectories import Case

_HABITUAL = 0.25
"""The share of a tool's calls that a fault must touch before a note on it is worth its tokens."""
_OF_ARGUMENTS = ("type", "key", "enum")


class Intervention(NamedTuple):
    kind: Literal["repair", "rejected"]
    tool: str
    what: str
    detail: str

    @property
    def title(self) -> str:
        return f"{self.tool}: {self.what}, {self.detail}"


def interventions_in(cases: Sequence[Case]) -> dict[Intervention, list[TurnRef]]:
    """Those on the model's first draft of a call."""
    interventions = defaultdict[Intervention, list[TurnRef]](list)
    for case in cases:
        for at, first in ((at, turn.attempts[0]) for at, turn in enumerate(case.episode.turns) if turn.attempts):
            names = dict[int | None, str](enumerate(call.name for call in first.draft.calls))
            found = [Intervention("repair", names.get(r.call, ""), r.kind, r.detail) for r in first.repairs]
            faults = (f for f in first.findings if f.layer == "realization")
            found += (Intervention("rejected", names.get(f.call, ""), f.kind, f.say) for f in faults)
            for intervention in dict.fromkeys(
                intervention
                for intervention in found
                if intervention.tool and intervention.what not in ("id", "finish")
            ):
                interventions[intervention].append(case.place(at))
    return interventions


def edits_for_interventions(cases: Sequence[Case]) -> Iterator[Edit]:
    calls = Counter(site.tool for case in cases for site in case.sites)
    for intervention, places in interventions_in(cases).items():
        told = intervention.kind == "rejected" or intervention.what in _OF_ARGUMENTS
        if told and len(places) >= _HABITUAL * calls[intervention.tool] > 0:
            note = (
                f"A common mistake: {intervention.detail}"
                if intervention.kind == "rejected"
                else _reminder(intervention)
            )
            yield Edit(
                name=name_of(intervention.tool, intervention.what, "note", unique=intervention),
                layer="contract",
                kind="reminder",
                summary=f"{intervention.tool}: {note}",
                tool=intervention.tool,
                policy=note_policy(intervention.tool, note),
                group=intervention.title,
                seen=tuple(places),
            )
    yield from _aliases(cases)
    yield from _earlier_loop_hint(cases)


def _reminder(intervention: Intervention) -> str:
    return f"Follow the schema exactly. This {intervention.what} keeps having to be corrected: {intervention.detail}."


def _aliases(cases: Sequence[Case]) -> Iterator[Edit]:
    """A name that was refused, and that the model then always replaced with the same one, and nothing else."""
    meanings = defaultdict[tuple[str, str, str], dict[str, list[str]]](dict)
    for case in (case for case in cases if not case.failed):
        for wrong, right in _corrections(case):
            if change := _lone_change(wrong, right):
                meanings[change[:3]].setdefault(change[3], []).append(case.task)
    for (tool, key, old), meant in meanings.items():
        (new, tasks), *others = meant.items()
        if others or len(set(tasks)) < 2:
            continue
        terms: JsonObject = {"parameters": {key: {"values": {new: [old]}}} if key else {new: {"aliases": [old]}}}
        tool, terms = (tool, terms) if tool else (new, {"aliases": [old]})
        yield Edit(
            name=name_of(tool, old, "alias", unique=terms),
            layer="realization",
            kind="alias",
            summary=f"{tool}: {old} is read as {new}.",
            tool=tool,
            policy={"match": {"tools": [tool]}, "contract": {"tools": {tool: terms}}},
            mined_from=tuple(dict.fromkeys(tasks))[:2],
        )


def _corrections(case: Case) -> Iterator[tuple[Call, Call]]:
    """A call that was sent back or answered with an error, and the one that took its place and worked."""
    for site, following in zip(case.sites, [*case.sites[1:], None], strict=False):
        first = next(iter(case.episode.turns[site.turn].attempts[:-1]), None)
        invalid = first and any(finding.layer == "realization" for finding in first.findings)
        if first and invalid and site.worked and site.call == 0 and len(first.draft.calls) == 1:
            yield first.draft.calls[0], Call("", site.tool, dumps_text(site.args))
        if not (site.erred and following and following.worked and following.tool == site.tool):
            continue
        # A value that a tool refused is answered with its error's other edits.
        if site.args.keys() != following.args.keys():
            yield Call("", site.tool, dumps_text(site.args)), Call("", site.tool, dumps_text(following.args))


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


def _earlier_loop_hint(cases: Sequence[Case]) -> Iterator[Edit]:
    """An earlier hint, if episodes repeat a step three times. The judge sees whether only failures do."""
    looping = []
    for case in cases:
        steps = Counter((s.tool, dumps_text(s.args), s.done.text) for s in case.sites if s.done)
        if case.failed and max(steps.values(), default=0) >= 3:
            looping.append(case)
    if looping:
        yield Edit(
            name=name_of("repeat", "threshold"),
            layer="regulation",
            kind="threshold",
            summary="Give the hint about a repeated step on its third result.",
            policy={"regulation": {"thresholds": {"repeat": 3}}},
            mined_from=(looping[0].task,),
        )
