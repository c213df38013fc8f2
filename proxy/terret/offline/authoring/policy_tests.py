"""One of a policy's tests, played through the engine that serves requests."""

import dataclasses
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from terret.core.edits import Note, Retool, SystemNote
from terret.core.findings import REWRITE, Finding, Repair
from terret.core.jsontext import dumps_text
from terret.core.messages import Call
from terret.core.record import DEFAULT_OWNER, Episode
from terret.core.tools import Tool, Toolset
from terret.core.transcript import Transcript
from terret.dialects.chat import CHAT
from terret.dialects.parsing import ParsedRequest, read
from terret.engine.commands import TurnConfig
from terret.engine.turn import Turn
from terret.layers.rewrites import REWRITE_ERROR
from terret.layers.steering.rules import STEERING_ERROR
from terret.offline.authoring.saved_requests import toolset_of
from terret.policy.document import Policy
from terret.policy.patterns import Glob
from terret.policy.problems import suggestion
from terret.policy.sections.tests import Example
from terret.policy.snapshot import POLICY_HEADER, Snapshot

_ERRORS = ("guard-error", REWRITE_ERROR, STEERING_ERROR)
_BY_STRENGTH = ("call", "approve", "check", "retry", "deny")


class ExampleOutcome(Struct, frozen=True):
    decision: str
    findings: tuple[Finding, ...]
    """Those behind the decision."""
    errors: tuple[Finding, ...]
    """Of rules that could not be evaluated."""
    notes: tuple[str, ...]
    """What was added to the prompt in this turn."""
    calls: tuple[Call, ...]
    """After repairs."""
    crashes: tuple[str, ...]
    changes: tuple[str, ...]
    """What steering allowed, and what rewrites changed, in sentences."""


def run_example(snapshot: Snapshot, policy: Policy, example: Example) -> list[str]:
    """What went otherwise than the test expects, in sentences. Empty if it passes."""
    outcome = play(snapshot, policy, example)
    failures = [
        *outcome.crashes,
        *_of_decision(example, outcome, snapshot),
        *_of_words(example, outcome),
        *_of_repairs(example, outcome),
    ]
    return [*failures, *outcome.changes, *(_described(each, snapshot) for each in outcome.findings)] if failures else []


def play(snapshot: Snapshot, policy: Policy, example: Example) -> ExampleOutcome:
    """The policy applies whatever its `match` says, beside any other that matches the request.

    But it does not apply to another client than its own, if the test names one.
    """
    client, match = example.client, policy.sections.match
    if client == DEFAULT_OWNER and not match.fits_client(client):
        if match.clients:
            client = match.clients[0]
        else:  # it is ready for a roll-out, and is tested as it will be then
            opened = dataclasses.replace(policy, sections=replace(policy.sections, match=replace(match, clients=None)))
            snapshot = Snapshot([opened if each is policy else each for each in snapshot.policies], snapshot.library)
    episode, headers = Episode("test", client), {POLICY_HEADER: policy.name}
    config = TurnConfig(episode, snapshot, snapshot, headers=headers, now=example.time(), answers=example.answer)
    turn = Turn(_request(snapshot, policy, example), config)
    (attempt,) = turn.judge(example.reply()).attempts
    errors = tuple(finding for finding in attempt.findings if finding.kind in _ERRORS)
    # A guard is put in shadow to be tried out, which is when its tests matter most.
    own = {guard.name for guard in policy.sections.guards}
    tried = [f for f in attempt.findings if f.shadow and f.layer == "guards" and f.rule in own and f not in errors]
    findings = (*(finding for finding in attempt.findings if not finding.shadow), *tried)
    # A call that breaks the contract is a `retry` here, as one that breaks the tool's own schema is.
    graded = [f for f in findings if f.layer != "contract" and (f.blocks or not f.objects)]
    effects = [attempt.decision.action, *(f.effect for f in graded)]
    return ExampleOutcome(
        decision=max(effects, key=_BY_STRENGTH.index),
        findings=findings,
        errors=errors,
        notes=tuple(_notes(turn)),
        calls=attempt.draft.calls,
        crashes=tuple(f"Terret's {layer} layer failed: {error!r}" for layer, error in turn.layers.faults),
        changes=tuple(_changes(turn, attempt.repairs)),
    )


def _request(snapshot: Snapshot, policy: Policy, example: Example) -> ParsedRequest:
    """A test offers no tools if it is of text actions: its own policy declares them, or its prompt fits."""
    bare = _offering(Toolset(), example)
    syntax = snapshot.select(bare.request, {POLICY_HEADER: policy.name}).syntax
    if not example.tools and syntax and (syntax.prompt or syntax in policy.sections.actions):
        return bare
    return _offering(toolset_of(example.tools) or _named_tools(policy, example), example)


def _offering(tools: Toolset, example: Example) -> ParsedRequest:
    """Nothing is sent, so the request's JSON can be empty. The layers read only the view."""
    document = read(CHAT, b'{"model": "test", "messages": []}').document
    request = CHAT.read_request(document, Transcript(example.messages()))
    return ParsedRequest(CHAT, document, replace(request, tools=tools))


def _named_tools(policy: Policy, example: Example) -> Toolset:
    contracts = policy.sections.contract.tools
    aliases = {alias for terms in contracts.values() for alias in terms.aliases}
    called = [event.call for event in (*example.history, *example.draft, *example.repaired) if event.call]
    needed = [glob.source for glob in policy.sections.match.tools if glob.literal]
    for rule in policy.sections.steering:
        needed += (glob.source for glob in (*(rule.only or ()), *map(Glob, rule.narrow)) if glob.literal)
    return Toolset(Tool(name) for name in (*needed, *contracts, *(name for name in called if name not in aliases)))


def _notes(turn: Turn) -> Iterator[str]:
    for edit in turn.layers.proposed:
        if isinstance(edit, Note | SystemNote):
            yield edit.text
        elif isinstance(edit, Retool):
            yield from (tool.description for tool in edit.tools.values() if tool.description)


def _changes(turn: Turn, repairs: Sequence[Repair]) -> Iterator[str]:
    if narrowing := turn.layers.context.steering.narrowing:
        yield from (f"`{narrowing.rule}` steers to {line}" for line in narrowing.described().splitlines())
    yield from (f"`{repair.rule}` rewrites {repair.detail}" for repair in repairs if repair.kind == REWRITE)


def _of_decision(example: Example, outcome: ExampleOutcome, snapshot: Snapshot) -> Iterator[str]:
    fired = {finding.rule for finding in outcome.findings}
    guards = {name for policy in snapshot.policies for name in policy.sections.rule_names()}
    effects = {_effect(finding, snapshot) for finding in outcome.findings}
    decision = "block" if "block" in effects and "deny" not in effects else outcome.decision
    if example.guard and example.guard not in guards | fired:
        yield f"No guard is named `{example.guard}`. {suggestion(example.guard, guards)}".rstrip()
    elif outcome.decision != ("deny" if example.expect == "block" else example.expect):
        cause = f" from `{example.guard}`" if example.guard and example.expect != "call" else ""
        reason = ": nothing objected to the draft" if not outcome.findings else ""
        yield f"Expected {example.expect}{cause}, but the decision was {decision}{reason}."
    elif example.guard and example.expect != "call" and example.guard not in fired:
        yield f"Expected `{example.guard}` to fire. It did not, and the {decision} had another cause."
    # A deny guard with a misspelt argument denies everything, and must not pass its test that way.
    expected = [*example.told, *(f"{each.function}() {each.error}" for each in example.answers if each.error)]
    for error in outcome.errors:
        if not any(_holds(error.say, phrase) for phrase in expected):
            yield f"`{error.rule}` could not be evaluated." + (f" {error.say}" if error.shadow else "")


def _of_words(example: Example, outcome: ExampleOutcome) -> Iterator[str]:
    said = [*outcome.notes, *(finding.say for finding in (*outcome.findings, *outcome.errors))]
    if missing := [phrase for phrase in example.told if not any(_holds(text, phrase) for text in said)]:
        yield from (f'Expected the model to be told "{phrase}", and it was not.' for phrase in missing)
        yield from (f"A note says: {note}" for note in outcome.notes)


def _of_repairs(example: Example, outcome: ExampleOutcome) -> Iterator[str]:
    wanted = _shown([event.as_call(0) for event in example.repaired])
    if example.repaired and wanted != _shown(outcome.calls):
        yield f"Expected the calls to become {wanted}, but they were {_shown(outcome.calls) or 'none'}."


def _shown(calls: Sequence[Call]) -> str:
    return ", ".join(f"{call.name} {_arguments(call)}" for call in calls)


def _arguments(call: Call) -> str:
    parsed = call.parsed()
    return call.arguments if parsed is None else dumps_text(parsed, sort=True)


def _holds(text: str, phrase: str) -> bool:
    return " ".join(phrase.split()) in " ".join(text.split())


def _effect(finding: Finding, snapshot: Snapshot) -> str:
    """As its author wrote it. The finding of a `block` guard has the effect `deny`."""
    guards = (guard for policy in snapshot.policies for guard in policy.sections.guards)
    is_block = any(guard.name == finding.rule and guard.effect == "block" for guard in guards)
    return "block" if is_block and finding.layer == "guards" and finding.blocks else finding.effect


def _described(finding: Finding, snapshot: Snapshot) -> str:
    return f"`{finding.rule or finding.kind}` ({finding.layer}, {_effect(finding, snapshot)}) says: {finding.say}"
