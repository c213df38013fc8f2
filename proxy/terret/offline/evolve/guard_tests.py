"""Tests for a kept guard, cut from the episodes that it was judged on."""

from collections.abc import Iterator, Sequence
from itertools import islice

import msgspec

from terret.core.jsontext import JsonObject, dumps_text
from terret.offline.authoring.policy_tests import run_example
from terret.offline.evolve.backtest import with_edits
from terret.offline.evolve.proposals import Proposal
from terret.offline.trajectories import Move, Trajectory
from terret.policy.parsers.results import json_or_text
from terret.policy.problems import PolicyError
from terret.policy.sections.tests import Example, ExampleEntry
from terret.policy.snapshot import Snapshot

_TRIES, _LARGEST = 20, 50_000


def with_tests(proposals: Sequence[Proposal], runs: Sequence[Trajectory], base: Snapshot) -> list[Proposal]:
    """The tests pass beside `base` and the other edits, since that is how `terret test` will run them."""
    together = with_edits(base, [proposal.edit for proposal in proposals if proposal.verdict != "rejected"])
    return [_tested(proposal, runs, together) for proposal in proposals]


def _tested(proposal: Proposal, runs: Sequence[Trajectory], together: Snapshot) -> Proposal:
    """Each guard gets a draft that it sent back, and one from a success that it lets through."""
    edit = proposal.edit
    if proposal.verdict != "kept" or "guards" not in edit.policy:
        return proposal
    (policy,), text = with_edits(Snapshot(), [edit]).policies, dumps_text(edit.policy)
    places = set(proposal.evidence.fires_at)
    moves = sorted((move for run in runs for move in run.moves), key=lambda move: move.stored.position)
    tests: list[JsonObject] = []
    for guard in policy.sections.guards:
        own = [s for s in moves if (any(t.matches(s.tool) for t in guard.tool) if s.tool else guard.before)]
        breaches = (move for move in own if move.place in places)
        fine = [move for move in own if not (move.erred or move.trajectory.failed or move.place in places)]
        # The longer histories are the likelier to show the rule being met, rather than not applying.
        for chosen, expect in ((breaches, guard.effect), (fine[len(fine) // 2 :], "call")):
            label = "it lets a good draft through" if expect == "call" else "it catches a draft that went wrong"
            blank = Example(name=label, draft=(), expect=expect, guard=guard.name)  # type: ignore[arg-type]
            tried = (example for move in islice(chosen, _TRIES) for example in _examples(move, blank, text))
            passing = (example for example in tried if not run_example(together, policy, example))
            tests += map(msgspec.to_builtins, islice(passing, 1))
    tested = msgspec.structs.replace(edit, policy={**edit.policy, "tests": tests})
    try:
        with_edits(Snapshot(), [tested])
    except PolicyError:
        return proposal  # a transcript may hold what a policy file cannot
    return msgspec.structs.replace(proposal, edit=tested) if tests else proposal


def _examples(move: Move, blank: Example, policy: str) -> Iterator[Example]:
    """First with only the steps that the policy speaks of, and then with the whole history."""
    events = list[ExampleEntry]()
    for past in move.earlier:
        if past.reply:
            events.append(ExampleEntry(assistant=past.reply))
        for step in past.steps:
            erred = step.appearance == "error"
            outcome = {"error": step.result.text or "error"} if erred else {"result": json_or_text(step.result.text)}
            events.append(ExampleEntry(call=step.call.name, args=step.call.parsed() or {}, **outcome))
        if past.injected:
            events.append(ExampleEntry(system=past.injected))
        if past.said:
            events.append(ExampleEntry(user=past.said))
    reads_words = any(name in policy for name in ("messages.", "last_user", "confirmed(", "seen("))
    needed = [e for e in events if (e.call in policy if e.call is not None else reads_words and e.system is None)]
    draft = ExampleEntry(call=move.tool, args=move.args) if move.tool else ExampleEntry(assistant=move.text)
    for history in (needed, events):
        example = msgspec.structs.replace(blank, history=tuple(history), draft=(draft,))
        if len(dumps_text(example)) <= _LARGEST:
            yield example
