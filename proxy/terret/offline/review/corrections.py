"""From an expert's answers to proposals. An answer becomes a guard if one passes the replay, and else words alone."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from terret.core.jsontext import JsonObject
from terret.offline.evolve.backtest import hits_of, with_edits
from terret.offline.evolve.guard_tests import with_tests
from terret.offline.evolve.judge import judge
from terret.offline.evolve.miners import mine_edits
from terret.offline.evolve.policy_text import as_template, note_policy, skill_text
from terret.offline.evolve.proposals import Edit, Layer, Proposal, name_of
from terret.offline.review.decisions import Decision, Ranking
from terret.offline.review.questions import clipped
from terret.offline.review.runs import Move
from terret.offline.trajectories import Case
from terret.policy.problems import PolicyError
from terret.policy.snapshot import Snapshot
from terret.store.questions import Answer, Question

_FACT = re.compile(r"\bfacts\.(\w+)")
_LONGEST_REQUEST = 300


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
        return name_of("expert", self.tool, unique=[self.rule, self.when])


def correction_of(decision: Decision, question: Question, answer: Answer) -> Correction:
    """More runs may have come since the question was put, so the right choice is found by the run that it showed."""
    shown = None if answer.right is None else question.options[answer.right]
    right, wrong = list[Move](), list[Move]()
    for choice in decision.choices:
        episodes = {(run.case.episode.name, run.case.episode.owner) for run in choice.runs}
        if shown and (shown.episode, shown.owner) in episodes:
            right += choice.moves
        elif choice in decision.wrong or not shown:
            wrong += (move for move in choice.moves if move.case.failed)
    rule = " ".join(answer.rule.split())
    return Correction(decision.task, rule, answer.when.strip(), tuple(wrong), tuple(right))


def corrections_of(ranking: Ranking, questions: Sequence[Question]) -> list[Correction]:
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
    guard = _own_guard(correction)
    try:
        with_edits(Snapshot(), [guard])
    except PolicyError as error:
        return " ".join(f"{problem.message} {problem.fix}".strip() for problem in error.problems)
    return "" if _fitting([guard], correction) else "It must be true of a wrong call shown, and of no right one."


def proposals_of(
    corrections: Sequence[Correction], cases: Sequence[Case], base: Snapshot, reached: Callable[[float], None]
) -> list[Proposal]:
    """Of a correction's guards that fail, only the best is shown. One that is already in force gives nothing.

    `reached` is told what share of the work is done.
    """
    done = 0.0

    def advance(share: float) -> None:
        nonlocal done
        reached(done := done + share / 2)

    names = [*(policy.name for policy in base.policies), *(skill.name for skill in base.library.skills)]
    if not (corrections := [each for each in corrections if not any(each.stem in name for name in names)]):
        return []
    found = {edit.name: edit for edit in mine_edits(cases, [], advance) if "guards" in edit.policy}
    judged = judge(
        [guard for each in corrections for guard in _guards(each, list(found.values()))], cases, base, advance
    )
    kept = with_tests([proposal for proposal in judged if proposal.verdict == "kept"], cases, base)
    unmet = [each for each in corrections if not _fitting([proposal.edit for proposal in kept], each)]
    failed = (next((p for p in judged if p.edit.name.startswith(each.stem)), None) for each in unmet)
    words = judge([_words(each, cases) for each in unmet], cases, base)
    return list({proposal.edit.name: proposal for proposal in (*kept, *words, *filter(None, failed))}.values())


def _guards(correction: Correction, found: Sequence[Edit]) -> Iterator[Edit]:
    """The expert's own condition, and those of the miners that tell the wrong call from the right, in its words."""
    if correction.when:
        yield _own_guard(correction)
    rule = f"{correction.rule}." if correction.rule[-1:].isalnum() else correction.rule
    for edit in _fitting([edit for edit in found if edit.tool == correction.tool], correction):
        name, (guard,) = f"{correction.stem}-{edit.name.rpartition('-')[2]}", edit.policy["guards"]
        guard = guard | {"name": name, "say": f"{as_template(rule)} {guard['say']}"}
        policy = edit.policy | _note(correction, edit.tool) | {"guards": [guard]}
        seen = tuple(sorted({*edit.mined_from, correction.task}))
        summary = f"{rule} As a guard, with a mined condition: {edit.summary}"
        yield replace(_edit(correction, name, "guards", policy), summary=summary, mined_from=seen, tried=edit.tried)


def _fitting(guards: Sequence[Edit], correction: Correction) -> list[Edit]:
    """Those that stop a call which the expert found wrong, and none that was found right."""
    cases = list({move.case: None for move in (*correction.wrong, *correction.right)})
    hits = hits_of(guards, cases, Snapshot(), lambda _: None) if guards else {}

    def stops(edit: Edit, moves: Sequence[Move]) -> bool:
        places = {(move.case, move.site.turn, move.site.call) for move in moves}
        return any((hit.case, hit.turn, hit.call) in places for hit in hits.get(edit.name, ()))

    return [edit for edit in guards if stops(edit, correction.wrong) and not stops(edit, correction.right)]


def _own_guard(correction: Correction) -> Edit:
    """In its condition, `facts.TOOL` is that tool's latest result."""
    name, tool = f"{correction.stem}-rule", correction.tool
    scope = {"tool": tool} if tool else {"before": "answer"}
    guard = {"name": name, **scope, "when": correction.when, "effect": "retry", "say": as_template(correction.rule)}
    facts = {fact: {"from": fact} for fact in _FACT.findall(correction.when)}
    policy = _note(correction, tool) | ({"facts": facts} if facts else {}) | {"guards": [guard]}
    return _edit(correction, name, "guards", policy)


def _words(correction: Correction, cases: Sequence[Case]) -> Edit:
    """A note on the tool that was misused or neglected. With no such tool, a skill for requests like this one."""
    if tool := correction.tool or next((move.tool for move in correction.right if move.tool), ""):
        tasks = {case.task for case in cases if any(site.tool == tool for site in case.sites)}
        failed = [case for case in cases if case.failed and case.task in tasks and case.sites]
        sites = (next((site for site in case.sites if site.tool == tool), case.sites[-1]) for case in failed)
        edit = _edit(correction, f"{correction.stem}-note", "contract", _note(correction, tool))
        return replace(edit, seen=tuple(site.place for site in sites))
    name = f"{correction.stem}-skill"
    request = next((move.case.request for move in (*correction.wrong, *correction.right)), "")
    words = " ".join(word for word in clipped(request, _LONGEST_REQUEST).split() if not re.search(r"[\d@]", word))
    skill = skill_text(name, f"{correction.rule} For requests such as: {words}", correction.rule, {})
    return replace(_edit(correction, name, "skills", {}), skill=skill)


def _note(correction: Correction, tool: str) -> JsonObject:
    used = {site.tool for move in (*correction.wrong, *correction.right) for site in move.case.sites}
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
