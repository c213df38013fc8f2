"""The test that every edit must pass, whoever wrote it.

It must do no harm: stay quiet on what went well, even once the names in it are changed. And it must be needed: meet
failures from several tasks, some of which its author never saw. If rewards are its only evidence, it must beat chance.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod

from msgspec.structs import replace

from terret.offline.evolve.backtest import Hit, backtest, only_prompts, with_edits
from terret.offline.evolve.costs import costs_of
from terret.offline.evolve.proposals import Basis, Edit, Evidence, Proposal, Verdict
from terret.offline.evolve.respelling import DataWords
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
LEVEL = 0.01
"""For the corrected p-value of all the edits that rest on rewards, taken together."""
LEVEL_OF_ONE = 0.05
"""For each such edit's own corrected p-value."""

_REDUNDANT = "Stronger edits already catch what it does."
_LOUD = "Where no other edit explains a failure, it fires on too many successes."
_CHANCE = "It could be chance, given how many edits were tried. More tasks would tell."
_ONLY_SEEN = "It meets no failure on the tasks that were set aside."


def judge(
    edits: Iterable[Edit],
    runs: Sequence[Trajectory],
    base: Snapshot,
    advance: Callable[[float], None] = lambda _: None,
    on_hits: Callable[[dict[str, list[Hit]]], None] = lambda _: None,
) -> list[Proposal]:
    """One proposal for each name among the edits, those that are kept first. `base` is what they would be added to."""
    loaded, proposals = [], []
    for edit in {edit.name: edit for edit in edits}.values():
        try:
            with_edits(Snapshot(), [edit])
            loaded.append(edit)
        except PolicyError as error:
            proposals.append(Proposal(edit, "rejected", f"It does not load: {error}"))
    hits = backtest(loaded, runs, base, lambda share: advance(0.7 * share)) if loaded else {}
    on_hits(hits)
    candidates = [_Candidate(edit, [h for h in hits.get(edit.name, ()) if not h.step.shadow], runs) for edit in loaded]
    faults = {each: each.harm() or each.lack() for each in candidates}
    faults |= _memorised([each for each in candidates if not faults[each]], runs, base, lambda s: advance(0.3 * s))
    proposals += (each.given("rejected", fault) for each, fault in faults.items() if fault)
    passing = [each for each in candidates if not faults[each]]
    proposals += (
        each.given("untested", "Replay cannot tell whether it helps.") for each in passing if not each.provable
    )
    proposals += _by_errors([each for each in passing if each.provable and each.basis == "errors"])
    proposals += _by_rewards([each for each in passing if each.provable and each.basis == "rewards"])
    return sorted(proposals, key=Proposal.rank)


@dataclass(frozen=True, eq=False)
class _Candidate:
    edit: Edit
    step_ins: list[Hit]
    runs: Sequence[Trajectory]

    @cached_property
    def hits(self) -> list[Hit]:
        """The calls and answers that it stops or changes."""
        return list({hit.target: hit for hit in self.step_ins if not (hit.advises or hit.strays)}.values())

    @cached_property
    def provable(self) -> bool:
        """Replay shows what a guard stops. It cannot show what words, steering or a rewritten call would lead to."""
        edit = self.edit
        if only_prompts(edit) or edit.quotes or edit.policy.keys() & {"steering", "rewrites", "actions"}:
            return False
        return bool(self.hits or "guards" in edit.policy or not edit.seen)

    @cached_property
    def basis(self) -> Basis:
        """Errors, if the calls that it stops mostly went on to fail. Otherwise only rewards can speak for it."""
        erred, worked = _weights([h for h in self.hits if h.erred], [h for h in self.hits if h.worked])
        sure = self.only_checks or worked <= NOISE * (erred + worked)
        return "errors" if sure and sum(h.erred for h in self.hits) >= DOUBTFUL * len(self.hits) else "rewards"

    @cached_property
    def only_checks(self) -> bool:
        guards = self.edit.policy.get("guards", ())
        return self.provable and {guard["effect"] for guard in guards} == {"check"}

    @cached_property
    def right(self) -> list[Hit]:
        return [hit for hit in self.hits if hit.erred or (self.basis == "rewards" and hit.trajectory.failed)]

    @cached_property
    def wrong(self) -> list[Hit]:
        if self.basis == "rewards":
            return [hit for hit in self.hits if not hit.on_failure and (hit.worked or hit.trajectory.succeeded)]
        return [hit for hit in self.hits if hit.worked and not (self.only_checks and hit.trajectory.failed)]

    @cached_property
    def flagged(self) -> set[Trajectory]:
        return {hit.trajectory for hit in self.hits if not hit.erred}

    @cached_property
    def exposed(self) -> set[Trajectory]:
        """The episodes that it is tested on. Those that never call its tool are left out, as they may be easier."""
        tools, rewarded = self.edit.tools, (r for r in self.runs if r.failed is not None and not r.ends_in_error)
        return {run for run in rewarded if not tools or any(s.tool in tools and not s.erred for s in run.moves)}

    @cached_property
    def shown(self) -> set[str]:
        return set(self.edit.mined_from)

    @cached_property
    def evidence(self) -> Evidence:
        """What cannot be proved is credited with each failure that it reaches, and those that its author names."""
        places = [hit.place for hit in self.right]
        if not self.provable:
            places = [hit.place for hit in self.step_ins if hit.on_failure] + list(self.edit.seen)
        tasks = {place.task for place in places}
        return Evidence(
            basis=self.basis if self.provable else "",
            failures=len({(place.episode, place.owner) for place in places}),
            tasks=len(tasks),
            held_out_tasks=len(tasks - self.shown),
            false_alarms=len({hit.trajectory for hit in self.wrong}),
            fires_at=tuple(places),
            false_alarms_at=tuple(hit.place for hit in self.wrong),
        )

    def given(self, verdict: Verdict, reason: str, p: float | None = None) -> Proposal:
        costs = () if verdict == "rejected" else tuple(costs_of(self.edit, self.step_ins, self.runs))
        return Proposal(self.edit, verdict, reason, replace(self.evidence, p_value=p, costs=costs))

    def harm(self) -> str:
        """Successes break rule books, and take other paths than steering would, so those two get more room."""
        right, wrong = _weights(self.right, self.wrong)
        if wrong > NOISE * (right + wrong) and not self.edit.quotes:
            return f"It also fires in {self.evidence.false_alarms} episodes where nothing was wrong."
        right, wrong = _weights(
            *([h for h in hits if h.trajectory.task not in self.shown] for hits in (self.right, self.wrong))
        )
        if wrong > (NOISE + LEEWAY) * (right + wrong) and not self.edit.quotes:
            return f"On the tasks that were set aside, {wrong / (right + wrong):.0%} of its firings are false alarms."
        successes = {run for run in (self.exposed if self.provable else self.runs) if run.succeeded}
        stopped = {hit.trajectory for hit in self.step_ins if not (hit.advises or hit.erred)} & successes
        if len(stopped) > MOST_SUCCESSES * len(successes) and not (self.provable and self.basis == "errors"):
            return f"It also fires in {len(stopped)} of the {len(successes)} successes that it could fire in."
        return ""

    def lack(self) -> str:
        """A rule book is its own authority. With no episodes, there is nothing to ask of any edit."""
        found = self.evidence
        if self.edit.quotes or not self.runs:
            return ""
        if found.tasks < FEWEST_TASKS:
            return f"It meets failures from {found.tasks} task{'s' * (found.tasks != 1)}, and needs {FEWEST_TASKS}."
        return "" if found.held_out_tasks else _ONLY_SEEN

    def corrected_p(self, besides: Iterable["_Candidate"]) -> float:
        """Its p-value times the edits tried, on the set-aside episodes that the others leave unexplained."""
        unseen = [run for run in self.unexplained(besides) if run.task not in self.shown]
        return p_value(self.flagged, unseen) * self.edit.tried

    def unexplained(self, besides: Iterable["_Candidate"]) -> set[Trajectory]:
        return self.exposed.difference(*(other.flagged for other in besides if other is not self))


def _weights(right: Iterable[Hit], wrong: Iterable[Hit]) -> tuple[float, float]:
    """Many runs of one task are one piece of evidence, which its right and its wrong episodes share."""
    one, other = (Counter(run.task for run in {hit.trajectory for hit in hits}) for hits in (right, wrong))
    both = one + other
    return sum(one[task] / both[task] for task in one), sum(other[task] / both[task] for task in other)


def _memorised(
    candidates: list[_Candidate], runs: Sequence[Trajectory], base: Snapshot, advance: Callable[[float], None]
) -> dict[_Candidate, str]:
    """Those that stop successes only once their names are changed. One such task may be the respelling's own fault."""
    acting = [each for each in candidates if not only_prompts(each.edit)]
    successes = [run for run in runs if run.succeeded]
    if not (acting and successes):
        return {}
    words = DataWords(runs, " ".join(quote for each in acting for quote in each.edit.quotes))
    hits = backtest([each.edit for each in acting], successes, base, advance, words.respelt)
    enough, faults = min(2, (NOISE + LEEWAY) * len({run.task for run in successes})), {}
    for each in acting:
        before = {hit.target for hit in each.step_ins if not hit.advises}
        new = (h for h in hits.get(each.edit.name, ()) if not (h.advises or h.erred or h.step.shadow))
        if (tasks := len({hit.trajectory.task for hit in new if hit.target not in before})) >= enough:
            faults[each] = f"It has memorised names or values: with others, it stops successes of {tasks} tasks."
    return faults


def _by_errors(candidates: list[_Candidate]) -> Iterator[Proposal]:
    """Keeps each edit that catches errors which stronger edits of its layer do not."""
    by_cause = defaultdict[tuple[str, str], set[object]](set)
    for candidate in sorted(candidates, key=lambda t: (t.only_checks, 3 * len(t.wrong) - len(t.right))):
        # One call may have two faults, and be told of only one.
        caught = by_cause[candidate.edit.layer, candidate.edit.group]
        new, hits = ([hit for hit in some if hit.target not in caught] for some in (candidate.right, candidate.hits))
        # A CHECK that guards have left little to do would mostly hold up good calls.
        if len({hit.trajectory.task for hit in new}) < 2 or (candidate.only_checks and len(new) < DOUBTFUL * len(hits)):
            yield candidate.given("rejected", _REDUNDANT)
        else:
            for cause in (caught, by_cause[candidate.edit.layer, ""]):
                cause.update(hit.target for hit in candidate.right)
            yield candidate.given("kept", "The calls that it catches went on to fail.")


def _by_rewards(candidates: list[_Candidate]) -> Iterator[Proposal]:
    """Forward selection. Failures from one cause hide another's, so each edit is tested on what is left."""
    chosen: list[_Candidate] = []
    while leads := [c for c in candidates if c not in chosen and c.corrected_p(chosen) <= LEVEL_OF_ONE * c.edit.tried]:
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
        chance = min(1.0, own(candidate) if candidate in chosen else candidate.corrected_p([]))
        if candidate in chosen:
            yield candidate.given("kept", "The episodes that it fires in fail, beyond chance.", chance)
        elif candidate.edit.source == "writer" and not candidate.wrong:
            # A writer had a reason for it, which a miner's search has not.
            yield candidate.given("untested", "It fires only in failures, but that could be chance.", chance)
        else:
            reason = faults.get(candidate, _REDUNDANT if chosen and chance <= LEVEL else _CHANCE)
            yield candidate.given("rejected", reason, chance)
