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

from terret.offline.evolve.backtest import Hit, hits_of, only_prompts, with_edits
from terret.offline.evolve.proposals import Basis, Edit, Evidence, Proposal
from terret.offline.evolve.reach import LEEWAY, MENDING, MOST_SUCCESSES, NOISE, Reach, tolerance
from terret.offline.evolve.significance import p_value
from terret.offline.trajectories import Case
from terret.policy.problems import PolicyError
from terret.policy.snapshot import Snapshot

FEWEST_TASKS = 3
DOUBTFUL = 1 / 3
"""The share of the calls that a CHECK holds back which must then fail. It stops no call, so it may be less sure."""
LEAD = 0.05
"""The uncorrected p-value at which an edit is worth a closer look."""
LEVEL = 0.01
"""For the corrected p-value of all the edits that rest on rewards, taken together."""
LEVEL_OF_ONE = 0.5
"""For that of each of them. The correction counts near twins in full, so this is stricter than it looks."""

_REDUNDANT = "Stronger edits already catch what it does."
_LOUD = "Where no other edit explains a failure, it fires on too many successes."
_CHANCE = "It could be chance, given how many edits were tried. More tasks would tell."


def judge(
    edits: Iterable[Edit], cases: Sequence[Case], base: Snapshot, advance: Callable[[float], None] = lambda _: None
) -> list[Proposal]:
    """One proposal for each name among the edits, those that are kept first. `base` is what they would be added to."""
    loaded, proposals = [], []
    for edit in {edit.name: edit for edit in edits}.values():
        try:
            with_edits(Snapshot(), [edit])
            loaded.append(edit)
        except PolicyError as error:
            proposals.append(Proposal(edit, "rejected", f"It does not load: {error}"))
    hits = hits_of(loaded, cases, base, advance) if loaded else {}
    standing = []
    for edit in loaded:
        trial = _Trial(edit, hits.get(edit.name, []), cases)
        if only_prompts(edit):
            proposals.append(_of_words(trial))
        elif fault := trial.fault():
            proposals.append(Proposal(edit, "rejected", fault, trial.evidence))
        else:
            standing.append(trial)
    proposals += _by_errors([trial for trial in standing if trial.basis == "errors"])
    proposals += _by_rewards([trial for trial in standing if trial.basis == "rewards"])
    return sorted(proposals, key=Proposal.rank)


@dataclass(frozen=True, eq=False)
class _Trial:
    edit: Edit
    hits: list[Hit]
    cases: Sequence[Case]

    @cached_property
    def basis(self) -> Basis:
        """Neither count has the last calls of failed episodes, whose results nobody saw."""
        erred, worked = sum(hit.erred for hit in self.hits), sum(hit.worked for hit in self.hits)
        sure = self.only_checks or worked <= NOISE * (erred + worked)
        return "errors" if sure and erred >= DOUBTFUL * len(self.hits) else "rewards"

    @cached_property
    def only_checks(self) -> bool:
        return {guard["effect"] for guard in self.edit.policy.get("guards", ())} == {"check"}

    @cached_property
    def right(self) -> list[Hit]:
        return [hit for hit in self.hits if hit.erred or (self.basis == "rewards" and hit.case.failed)]

    @cached_property
    def wrong(self) -> list[Hit]:
        if self.basis == "rewards":
            return [hit for hit in self.hits if not hit.erred and hit.case.failed is False]
        return [hit for hit in self.hits if hit.worked and not (self.only_checks and hit.case.failed)]

    @cached_property
    def flagged(self) -> set[Case]:
        return {hit.case for hit in self.hits if not hit.erred}

    @cached_property
    def exposed(self) -> set[Case]:
        """Those whose rewards can speak for it or against it. Tasks that need no such call may just be easier."""
        tool, rewarded = self.edit.tool, (case for case in self.cases if case.failed is not None and not case.stuck)
        return {case for case in rewarded if not tool or any(s.tool == tool and not s.erred for s in case.sites)}

    @cached_property
    def evidence(self) -> Evidence:
        tasks = {hit.case.task for hit in self.right}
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
        if found.false_alarms > tolerance(self.edit.kind) * (found.failures + found.false_alarms):
            return f"It also fires in {found.false_alarms} episodes where nothing was wrong."
        successes = sum(not case.failed for case in self.exposed)
        if self.basis == "rewards" and found.false_alarms > MOST_SUCCESSES * successes:
            return f"It also fires in {found.false_alarms} of the {successes} successes that it could fire in."
        right, wrong = (_episodes(h for h in hits if h.case.task not in mined) for hits in (self.right, self.wrong))
        if not right:
            return "It fires only on the tasks that it was mined from."
        if wrong > (tolerance(self.edit.kind) + LEEWAY) * (right + wrong):
            return f"On tasks that it was not mined from, {wrong} of its {right + wrong} firings are false alarms."
        return ""

    def corrected(self, besides: Iterable["_Trial"]) -> float:
        """Its p-value times the edits tried, on the episodes that the others leave unexplained."""
        others = [other for other in besides if other is not self]
        choices = [others]
        if self.edit.tool and self.edit.kind in MENDING:
            # A step left undone at the answer may be the symptom of this call.
            choices.append([other for other in others if other.edit.tool])
        return min(p_value(self.flagged, self.exposed - _flagged(some)) for some in choices) * self.edit.tried

    def reach(self, besides: Iterable["_Trial"]) -> Reach:
        own = (self.flagged & self.exposed) - _flagged(other for other in besides if other is not self)
        turns = {hit.case: hit.turn for hit in reversed(self.hits) if hit.case in own}
        return Reach(self.edit.tool, self.edit.kind, turns)


def _flagged(trials: Iterable[_Trial]) -> set[Case]:
    return {case for trial in trials for case in trial.flagged}


def _episodes(hits: Iterable[Hit]) -> int:
    return len({hit.case for hit in hits})


def _too_few(tasks: int) -> str:
    return f"It meets failures from {tasks} task{'s' * (tasks != 1)}, and needs {FEWEST_TASKS}."


def _of_words(trial: _Trial) -> Proposal:
    """Replay shows where a skill or a remedy is given. A note is always there, so its author's word must do."""
    edit = trial.edit
    given = edit.skill or "regulation" in edit.policy
    places = [hit.place for hit in trial.hits if hit.erred or hit.case.failed] if given else list(edit.seen)
    tasks = len({place.task for place in places})
    failures = len({(place.episode, place.owner) for place in places})
    evidence = Evidence(failures=failures, tasks=tasks, fires_at=tuple(places))
    if tasks < FEWEST_TASKS:
        return Proposal(edit, "rejected", _too_few(tasks), evidence)
    return Proposal(edit, "untested", "It only changes the prompt, which replay cannot judge.", evidence)


def _by_errors(trials: list[_Trial]) -> Iterator[Proposal]:
    """A repair does not make a guard redundant: it knows only the values that have been seen."""
    by_cause = defaultdict[tuple[str, str], set[Hit]](set)
    for trial in sorted(trials, key=lambda t: (t.only_checks, 3 * len(t.wrong) - len(t.right))):
        # One call may have two faults, and be told of only one.
        caught = by_cause[trial.edit.layer, trial.edit.group]
        new, hits = ([hit for hit in some if hit not in caught] for some in (trial.right, trial.hits))
        # A CHECK that guards have left little to do would mostly hold up good calls.
        if len({hit.case.task for hit in new}) < 2 or (trial.only_checks and len(new) < DOUBTFUL * len(hits)):
            yield Proposal(trial.edit, "rejected", _REDUNDANT, trial.evidence)
        else:
            caught.update(trial.right)
            by_cause[trial.edit.layer, ""].update(trial.right)
            yield Proposal(trial.edit, "kept", "The calls that it catches went on to fail.", trial.evidence)


def _by_rewards(trials: list[_Trial]) -> Iterator[Proposal]:
    """Where several rules are broken, each hides the others' effect, so they are chosen in turn and tested together."""
    chosen: list[_Trial] = []

    def improved(trial: _Trial) -> _Trial:
        others = [other for other in chosen if other is not trial]
        rest = sorted((each for each in trials if each not in chosen), key=lambda each: each.corrected(others))
        if not (better := next((each for each in rest if each.reach(others).improves(trial.reach(others))), None)):
            return trial
        # The two are one hypothesis, so the better is charged for no more tries than the other took.
        at, tried = trials.index(better), min(trial.edit.tried, better.edit.tried)
        trials[at] = _Trial(replace(better.edit, tried=tried), better.hits, better.cases)
        return trials[at]

    while leads := [t for t in trials if t not in chosen and t.corrected(chosen) <= LEAD * t.edit.tried]:
        chosen.append(improved(min(leads, key=lambda trial: (trial.corrected(chosen), len(trial.wrong)))))
    for at, trial in enumerate(chosen):
        chosen[at] = improved(trial)
    faults = {}
    for trial in sorted(chosen, key=lambda trial: (bool(trial.edit.tool), -chosen.index(trial))):
        # Among failures with other causes, a guard can pass for quieter and more useful than it is.
        reach = trial.reach(other for other in chosen if other.edit.tool or not trial.edit.tool)
        if reach.is_loud or len({case.task for case in reach.turns if case.failed}) < 2:
            faults[trial] = _LOUD if reach.is_loud else _REDUNDANT
            chosen.remove(trial)

    def own(trial: _Trial) -> float:
        return min(trial.corrected(chosen), trial.corrected(chosen[: chosen.index(trial)]))

    while chosen:
        together = prod(trial.corrected(chosen[:at]) for at, trial in enumerate(chosen))
        if own(weakest := max(chosen, key=own)) <= LEVEL_OF_ONE and together <= LEVEL:
            break
        chosen.remove(weakest)
    for trial in trials:
        chance = own(trial) if trial in chosen else trial.corrected([])
        evidence = replace(trial.evidence, p_value=min(1.0, chance))
        if trial in chosen:
            yield Proposal(trial.edit, "kept", "The episodes that it fires in fail, beyond chance.", evidence)
        else:
            reason = faults.get(trial, _REDUNDANT if chosen and chance <= LEVEL else _CHANCE)
            yield Proposal(trial.edit, "rejected", reason, evidence)
