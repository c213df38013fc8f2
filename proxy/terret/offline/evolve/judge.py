"""The test that every edit must pass, whoever wrote it.

It must fire on failures from several tasks, stay quiet on what went well, hold on tasks that it was not mined from,
and catch something that a stronger edit does not. If rewards are its only evidence, it must also beat chance.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod

from msgspec.structs import replace

from terret.offline.evolve.backtest import Hit, backtest, only_prompts, with_edits
from terret.offline.evolve.proposals import Basis, Edit, Evidence, Proposal
from terret.offline.evolve.significance import p_value
from terret.offline.trajectories import Trajectory
from terret.policy.problems import PolicyError
from terret.policy.snapshot import Snapshot

FEWEST_TASKS = 3
NOISE = 0.15
"""The share of an edit's firings that may be false alarms, since rewards and tools are themselves noisy."""
LEEWAY = 0.1
"""How much larger that share may be in a part of the episodes."""
MOST_SUCCESSES = 0.5
"""The share of the successes that it may fire in. Where few succeed, even stopping every call is within `NOISE`."""
DOUBTFUL = 1 / 3
"""The share of the calls that a CHECK holds back which must then fail. It stops no call, so it may be less sure."""
LEAD = 0.05
"""The uncorrected p-value at which an edit is worth a closer look."""
LEVEL = 0.01
"""For the corrected p-value of all the edits that rest on rewards, taken together."""
LEVEL_OF_ONE = 0.5
"""For each such edit's own corrected p-value."""

_REDUNDANT = "Stronger edits already catch what it does."
_LOUD = "Where no other edit explains a failure, it fires on too many successes."
_CHANCE = "It could be chance, given how many edits were tried. More tasks would tell."


def judge(
    edits: Iterable[Edit], runs: Sequence[Trajectory], base: Snapshot, advance: Callable[[float], None] = lambda _: None
) -> list[Proposal]:
    """One proposal for each name among the edits, those that are kept first. `base` is what they would be added to."""
    loaded, proposals = [], []
    for edit in {edit.name: edit for edit in edits}.values():
        try:
            with_edits(Snapshot(), [edit])
            loaded.append(edit)
        except PolicyError as error:
            proposals.append(Proposal(edit, "rejected", f"It does not load: {error}"))
    hits = backtest(loaded, runs, base, advance) if loaded else {}
    passing = []
    for edit in loaded:
        candidate = _Candidate(edit, hits.get(edit.name, []), runs)
        if only_prompts(edit):
            proposals.append(_judge_prompt_edit(candidate))
        elif fault := candidate.fault():
            proposals.append(Proposal(edit, "rejected", fault, candidate.evidence))
        else:
            passing.append(candidate)
    proposals += _by_errors([candidate for candidate in passing if candidate.basis == "errors"])
    proposals += _by_rewards([candidate for candidate in passing if candidate.basis == "rewards"])
    return sorted(proposals, key=Proposal.rank)


@dataclass(frozen=True, eq=False)
class _Candidate:
    edit: Edit
    hits: list[Hit]
    runs: Sequence[Trajectory]

    @cached_property
    def basis(self) -> Basis:
        """Errors, if the calls that it stops mostly went on to fail. Otherwise only rewards can speak for it."""
        erred, worked = sum(hit.erred for hit in self.hits), sum(hit.worked for hit in self.hits)
        sure = self.only_checks or worked <= NOISE * (erred + worked)
        return "errors" if sure and erred >= DOUBTFUL * len(self.hits) else "rewards"

    @cached_property
    def only_checks(self) -> bool:
        return {guard["effect"] for guard in self.edit.policy.get("guards", ())} == {"check"}

    @cached_property
    def right(self) -> list[Hit]:
        return [hit for hit in self.hits if hit.erred or (self.basis == "rewards" and hit.trajectory.failed)]

    @cached_property
    def wrong(self) -> list[Hit]:
        if self.basis == "rewards":
            return [hit for hit in self.hits if not hit.erred and hit.trajectory.failed is False]
        return [hit for hit in self.hits if hit.worked and not (self.only_checks and hit.trajectory.failed)]

    @cached_property
    def flagged(self) -> set[Trajectory]:
        return {hit.trajectory for hit in self.hits if not hit.erred}

    @cached_property
    def exposed(self) -> set[Trajectory]:
        """The episodes that it is tested on. Those that never call its tool are left out, as they may be easier."""
        tool, rewarded = self.edit.tool, (run for run in self.runs if run.failed is not None and not run.ends_in_error)
        return {run for run in rewarded if not tool or any(s.tool == tool and not s.erred for s in run.moves)}

    @cached_property
    def evidence(self) -> Evidence:
        tasks = {hit.trajectory.task for hit in self.right}
        return Evidence(
            basis=self.basis,
            failures=_episodes(self.right),
            tasks=len(tasks),
            held_out_tasks=len(tasks.difference(self.edit.mined_from)),
            false_alarms=_episodes(self.wrong),
            fires_at=tuple(hit.place for hit in self.right),
            false_alarms_at=tuple(hit.place for hit in self.wrong),
        )

    def fault(self) -> str:
        found, mined = self.evidence, set(self.edit.mined_from)
        if found.tasks < FEWEST_TASKS:
            return _too_few(found.tasks)
        if found.false_alarms > NOISE * (found.failures + found.false_alarms):
            return f"It also fires in {found.false_alarms} episodes where nothing was wrong."
        successes = sum(not run.failed for run in self.exposed)
        if self.basis == "rewards" and found.false_alarms > MOST_SUCCESSES * successes:
            return f"It also fires in {found.false_alarms} of the {successes} successes that it could fire in."
        right, wrong = (
            _episodes(h for h in hits if h.trajectory.task not in mined) for hits in (self.right, self.wrong)
        )
        if not right:
            return "It fires only on the tasks that it was mined from."
        if wrong > (NOISE + LEEWAY) * (right + wrong):
            return f"On tasks that it was not mined from, {wrong} of its {right + wrong} firings are false alarms."
        return ""

    def corrected_p(self, besides: Iterable["_Candidate"]) -> float:
        """Its p-value times the edits tried, on the episodes that the others leave unexplained."""
        return p_value(self.flagged, self.unexplained(besides)) * self.edit.tried

    def unexplained(self, besides: Iterable["_Candidate"]) -> set[Trajectory]:
        return self.exposed.difference(*(other.flagged for other in besides if other is not self))


def _episodes(hits: Iterable[Hit]) -> int:
    return len({hit.trajectory for hit in hits})


def _too_few(tasks: int) -> str:
    return f"It meets failures from {tasks} task{'s' * (tasks != 1)}, and needs {FEWEST_TASKS}."


def _judge_prompt_edit(candidate: _Candidate) -> Proposal:
    """Replay shows where a skill or a remedy would be given. For a note, the failures that its author names count."""
    edit = candidate.edit
    given = edit.skill or "regulation" in edit.policy
    places = [hit.place for hit in candidate.hits if hit.erred or hit.trajectory.failed] if given else list(edit.seen)
    tasks = len({place.task for place in places})
    failures = len({(place.episode, place.owner) for place in places})
    evidence = Evidence(failures=failures, tasks=tasks, fires_at=tuple(places))
    if tasks < FEWEST_TASKS:
        return Proposal(edit, "rejected", _too_few(tasks), evidence)
    return Proposal(edit, "untested", "It only changes the prompt, which replay cannot judge.", evidence)


def _by_errors(candidates: list[_Candidate]) -> Iterator[Proposal]:
    """Keeps each edit that catches errors which stronger edits of its layer do not."""
    by_cause = defaultdict[tuple[str, str], set[Hit]](set)
    for candidate in sorted(candidates, key=lambda t: (t.only_checks, 3 * len(t.wrong) - len(t.right))):
        # One call may have two faults, and be told of only one.
        caught = by_cause[candidate.edit.layer, candidate.edit.group]
        new, hits = ([hit for hit in some if hit not in caught] for some in (candidate.right, candidate.hits))
        # A CHECK that guards have left little to do would mostly hold up good calls.
        if len({hit.trajectory.task for hit in new}) < 2 or (candidate.only_checks and len(new) < DOUBTFUL * len(hits)):
            yield Proposal(candidate.edit, "rejected", _REDUNDANT, candidate.evidence)
        else:
            caught.update(candidate.right)
            by_cause[candidate.edit.layer, ""].update(candidate.right)
            yield Proposal(candidate.edit, "kept", "The calls that it catches went on to fail.", candidate.evidence)


def _by_rewards(candidates: list[_Candidate]) -> Iterator[Proposal]:
    """Forward selection. Failures from one cause hide another's, so each edit is tested on what is left."""
    chosen: list[_Candidate] = []
    while leads := [c for c in candidates if c not in chosen and c.corrected_p(chosen) <= LEAD * c.edit.tried]:
        chosen.append(min(leads, key=lambda candidate: (candidate.corrected_p(chosen), len(candidate.wrong))))
    faults = {}
    for candidate in chosen[::-1]:
        # Among failures with other causes, a guard can pass for quieter and more useful than it is.
        alone = candidate.flagged & candidate.unexplained(chosen)
        loud = sum(run.succeeded for run in alone) > 1 + (NOISE + LEEWAY) * len(alone)
        if loud or len({run.task for run in alone if run.failed}) < 2:
            faults[candidate] = _LOUD if loud else _REDUNDANT
            chosen.remove(candidate)

    def own(candidate: _Candidate) -> float:
        return min(candidate.corrected_p(chosen), candidate.corrected_p(chosen[: chosen.index(candidate)]))

    while chosen:
        together = prod(candidate.corrected_p(chosen[:at]) for at, candidate in enumerate(chosen))
        if own(weakest := max(chosen, key=own)) <= LEVEL_OF_ONE and together <= LEVEL:
            break
        chosen.remove(weakest)
    for candidate in candidates:
        chance = own(candidate) if candidate in chosen else candidate.corrected_p([])
        evidence = replace(candidate.evidence, p_value=min(1.0, chance))
        if candidate in chosen:
            yield Proposal(candidate.edit, "kept", "The episodes that it fires in fail, beyond chance.", evidence)
        else:
            reason = faults.get(candidate, _REDUNDANT if chosen and chance <= LEVEL else _CHANCE)
            yield Proposal(candidate.edit, "rejected", reason, evidence)
