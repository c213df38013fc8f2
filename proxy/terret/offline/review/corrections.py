"""From an expert's answers to proposals. An answer is a guard if its condition passes the judge, and else a note."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from terret.core.jsontext import JsonObject
from terret.offline.evolve.backtest import backtest, with_edits
from terret.offline.evolve.guard_tests import with_tests
from terret.offline.evolve.judge import judge
from terret.offline.evolve.policy_text import as_template, note_policy, skill_text
from terret.offline.evolve.proposals import Edit, Evidence, Layer, Proposal, name_of
from terret.offline.review.decisions import DecisionPoint, Ranking
from terret.offline.review.questions import clipped
from terret.offline.trajectories import Move, Trajectory
from terret.policy.problems import PolicyError
from terret.policy.snapshot import Snapshot
from terret.store.questions import ExpertAnswer, ReviewQuestion

_FACT = re.compile(r"\bfacts\.(\w+)")
_CALL = re.compile(r"([^\s(]+)\(")
_LONGEST_REQUEST = 300
_UNJUDGED = "It only changes the prompt, so replay cannot tell whether it would have helped these runs, or any others."


@dataclass(frozen=True)
class Correction:
    task: str
    rule: str
    when: str
    wrong: tuple[Move, ...]
    right: tuple[Move, ...]

    @property
    def tool(self) -> str:
        """That of the commonest wrong call, or empty if the mistake was to stop."""
        return next((move.tool for move in self.wrong if move.tool), "")

    @property
    def stem(self) -> str:
        """The names of its edits begin with this."""
        return _stem(self.tool, self.rule, self.when)


def is_withdrawn(edit: Edit, answers: Sequence[ExpertAnswer]) -> bool:
    """It was made of an answer that is no longer among these."""
    stems = (_stem(edit.tool, " ".join(answer.rule.split()), answer.when.strip()) for answer in answers)
    return edit.source == "expert" and not any(map(edit.name.startswith, stems))


def _stem(tool: str, rule: str, when: str) -> str:
    return name_of("expert", tool, unique=[rule, when])


def correction_of(decision: DecisionPoint, question: ReviewQuestion, answer: ExpertAnswer) -> Correction:
    """More runs may have come since the question was put, so the right choice is found by the run that it showed."""
    shown = None if answer.right is None else question.options[answer.right]
    right, wrong = list[Move](), list[Move]()
    for choice in decision.choices:
        episodes = {(run.episode.name, run.episode.owner) for run in choice.runs}
        if shown and (shown.episode, shown.owner) in episodes:
            right += choice.moves
        elif choice in decision.wrong or not shown:
            wrong += (move for move in choice.moves if move.trajectory.failed)
    rule = " ".join(answer.rule.split())
    return Correction(decision.task, rule, answer.when.strip(), tuple(wrong), tuple(right))


def corrections_of(ranking: Ranking, questions: Sequence[ReviewQuestion]) -> list[Correction]:
    decisions = {decision.id: decision for decision in (*ranking.decisions, *ranking.shared)}
    return [
        correction_of(decisions[question.id], question, question.answer)
        for question in questions
        if question.answer and question.answer.rule.strip() and question.id in decisions
    ]


def fault_in(correction: Correction) -> str:
    """What is wrong with the expert's own condition, as far as its question shows."""
    if not correction.when:
        return ""
    guard = _guard(correction)
    if fault := _fault_on_loading(guard):
        return fault
    return "" if _that_fit([guard], correction) else "It must be true of a wrong call shown, and of no right one."


def fault_in_condition(question: ReviewQuestion, answer: ExpertAnswer) -> str:
    """What can be told without the episodes: why the condition would not load."""
    if not answer.when.strip():
        return ""
    wrong = (option for at, option in enumerate(question.options) if at != answer.right)
    tool = next((called[1] for option in wrong if (called := _CALL.match(option.action))), "")
    return _fault_on_loading(_guard(Correction(question.task, answer.rule or "No.", answer.when.strip(), (), ()), tool))


def _fault_on_loading(edit: Edit) -> str:
    try:
        with_edits(Snapshot(), [edit])
    except PolicyError as error:
        return " ".join(f"{problem.message} {problem.fix}".strip() for problem in error.problems)
    return ""


def proposals_of(
    corrections: Sequence[Correction], runs: Sequence[Trajectory], base: Snapshot, advance: Callable[[float], None]
) -> list[Proposal]:
    """A correction that is already in force gives nothing. `advance` gets shares of the work."""
    names = [*(policy.name for policy in base.policies), *(skill.name for skill in base.library.skills)]
    if not (corrections := [each for each in corrections if not any(each.stem in name for name in names)]):
        return []
    judged = judge([_guard(each) for each in corrections if each.when], runs, base, advance)
    kept = with_tests([proposal for proposal in judged if proposal.verdict == "kept"], runs, base)
    unmet = [each for each in corrections if not _that_fit([proposal.edit for proposal in kept], each)]
    failed = (next((p for p in judged if p.edit.name.startswith(each.stem)), None) for each in unmet)
    words = _unjudged(unmet)
    return list({proposal.edit.name: proposal for proposal in (*kept, *words, *filter(None, failed))}.values())


def _that_fit(guards: Sequence[Edit], correction: Correction) -> list[Edit]:
    """The guards that stop a call which the expert found wrong, and none that was found right."""
    runs = list({move.trajectory: None for move in (*correction.wrong, *correction.right)})
    hits = backtest(guards, runs, Snapshot()) if guards else {}

    def stops(edit: Edit, moves: Sequence[Move]) -> bool:
        places = {(move.trajectory, move.turn, move.index) for move in moves}
        return any(hit.target in places and not hit.step.shadow for hit in hits.get(edit.name, ()))

    return [edit for edit in guards if stops(edit, correction.wrong) and not stops(edit, correction.right)]


def _guard(correction: Correction, tool: str = "") -> Edit:
    """In its condition, `facts.TOOL` is that tool's latest result."""
    name, tool = f"{correction.stem}-rule", tool or correction.tool
    scope = {"tool": tool} if tool else {"before": "answer"}
    guard = {"name": name, **scope, "when": correction.when, "effect": "retry", "say": as_template(correction.rule)}
    facts = {fact: {"from": fact} for fact in _FACT.findall(correction.when)}
    policy = _note(correction, tool) | ({"facts": facts} if facts else {}) | {"guards": [guard]}
    return _edit(correction, name, "guards", policy)


def _unjudged(corrections: Sequence[Correction]) -> Iterator[Proposal]:
    """Words alone have the expert's authority, and no evidence but the runs that the question was about."""
    for stem in dict.fromkeys(each.stem for each in corrections):
        alike = [each for each in corrections if each.stem == stem]
        edit, places = _note_or_skill(alike[0]), [move.place for each in alike for move in each.wrong]
        episodes, tasks = {(place.episode, place.owner) for place in places}, {place.task for place in places}
        evidence = Evidence(failures=len(episodes), tasks=len(tasks), fires_at=tuple(places))
        fault = _fault_on_loading(edit)
        yield Proposal(edit, "rejected" if fault else "untested", fault or _UNJUDGED, evidence)


def _note_or_skill(correction: Correction) -> Edit:
    """A note on the tool that was misused or neglected. With no such tool, a skill for requests like this one."""
    if tool := correction.tool or next((move.tool for move in correction.right if move.tool), ""):
        return _edit(correction, f"{correction.stem}-note", "contract", _note(correction, tool))
    name = f"{correction.stem}-skill"
    request = next((move.trajectory.request for move in (*correction.wrong, *correction.right)), "")
    words = " ".join(word for word in clipped(request, _LONGEST_REQUEST).split() if not re.search(r"[\d@]", word))
    skill = skill_text(name, f"{correction.rule} For requests such as: {words}", correction.rule, {})
    return replace(_edit(correction, name, "skills", {}), skill=skill)


def _note(correction: Correction, tool: str) -> JsonObject:
    used = {move.tool for move in (*correction.wrong, *correction.right) for move in move.trajectory.moves}
    return note_policy(tool, correction.rule, sorted(used - {""}))


def _edit(correction: Correction, name: str, layer: Layer, policy: JsonObject) -> Edit:
    return Edit(
        name=name,
        layer=layer,
        kind="correction",
        summary=correction.rule,
        tool=correction.tool,
        policy=policy,
        source="expert",
        mined_from=(correction.task,),
    )
