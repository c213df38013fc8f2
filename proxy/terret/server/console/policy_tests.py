"""Making a policy test from a stored turn."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from terret.core.errors import UserError
from terret.core.findings import Finding
from terret.core.jsontext import JsonObject, loads_object
from terret.core.messages import Call, Draft, Message
from terret.core.record import DEFAULT_OWNER
from terret.layers.rewrites import REWRITE_ERROR
from terret.layers.steering.rules import STEERING_ERROR
from terret.offline.authoring.policy_tests import run_example
from terret.policy.document import Policy
from terret.policy.snapshot import Snapshot
from terret.server.api.storage import episode_of
from terret.server.api.views import request_of, system_apart
from terret.server.console.policy_test_files import add_test, file_beside, file_text, read_back
from terret.server.proxy import Proxy
from terret.store.episodes import StoredTurn

_NAMED = ("guards", "steering")
"""The layers whose rule a test names."""
_STRONGEST_FIRST = ("deny", "retry", "check", "approve")


@dataclass(frozen=True, slots=True)
class PolicyTestQuery:
    """The turn to make a test from. Empty fields are filled in from what happened."""

    episode: str
    turn: int
    owner: str = DEFAULT_OWNER
    attempt: int = 1
    name: str = ""
    expect: Literal["", "call", "retry", "check", "deny", "approve"] = ""
    policy: str = ""
    save: bool = False


def make_test(proxy: Proxy, query: PolicyTestQuery) -> JsonObject:
    episode, snapshot = episode_of(proxy, query.episode, query.owner), proxy.loaded.snapshot
    if not 1 <= query.turn <= len(episode.turns):
        raise UserError(f"This episode has no turn {query.turn}.")
    turn = episode.turns[query.turn - 1]
    test = {
        "name": query.name.strip() or f"{episode.task or episode.name}, turn {query.turn}",
        "now": datetime.fromtimestamp(turn.time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ") if turn.status else None,
        "client": episode.owner if episode.owner != DEFAULT_OWNER else None,
        **_replayed(turn, query),
    }
    test = {key: value for key, value in test.items() if value}
    text = file_text(test)
    example = read_back(text)
    shown = {"name": example.name, "expect": example.expect, "text": text, "policies": list(snapshot.texts)}
    if (host_policy := _policy_for(snapshot, query.policy, example.guard, turn.policies)) is None:
        if query.save:
            raise UserError("A test belongs to a policy, and none is loaded. `terret init` makes one.")
        return {**shown, "policy": "", "file": None, "failures": []}
    file = file_beside(host_policy)
    if query.save:
        add_test(file, test)
    return {
        **shown,
        "policy": host_policy.name,
        "file": str(file),
        "failures": run_example(snapshot, host_policy, example),
    }


def _policy_for(snapshot: Snapshot, named: str, guard: str, applied: Sequence[str]) -> Policy | None:
    def fitness(policy: Policy) -> tuple[bool, ...]:
        return policy.name == named, guard in policy.sections.rule_names(), policy.name in applied

    return max(snapshot.policies, key=fitness, default=None)


def _replayed(turn: StoredTurn, query: PolicyTestQuery) -> JsonObject:
    written, draft, findings = _attempt(turn, query.attempt)
    findings = [found for found in findings if found.kind not in (REWRITE_ERROR, STEERING_ERROR)]
    findings = sorted(findings, key=lambda finding: _STRONGEST_FIRST.index(finding.effect))
    expect = query.expect or (findings[0].effect if findings else "call")
    guards = (found.rule for found in findings if found.layer in _NAMED and expect in (found.effect, "call"))
    repaired = _events([Message("assistant", calls=draft.calls)])
    changed = repaired != _events([Message("assistant", calls=written.calls)])
    return {
        "tools": _tools(turn, {call.name for call in draft.calls}),
        "history": _events([*system_apart(turn), *turn.history]),
        "draft": _events([Message("assistant", written.text, written.calls)]) or [{"assistant": ""}],
        "repaired": changed and repaired,
        "expect": expect,
        "guard": next(guards, None),
        # A guard that cannot be evaluated fails a test, unless the test expects that.
        "told": [found.say for found in findings if found.kind == "guard-error" and found.effect == expect],
    }


def _attempt(turn: StoredTurn, number: int) -> tuple[Draft, Draft, Sequence[Finding]]:
    """What the model wrote, what became of it, and what was held against it."""
    if not turn.history:
        raise UserError("This turn was stored without its content, so there is nothing to test.")
    if not turn.attempts and turn.released:
        return turn.released, turn.released, ()
    if not 1 <= number <= len(turn.attempts):
        raise UserError("The model gave no such draft in this turn.")
    attempt = turn.attempts[number - 1]
    # A test has no place for reasoning or a server's complaint, so a call that was found there stands as it was found.
    written = attempt.written if attempt.written.text or attempt.written.calls else attempt.draft
    return written, attempt.draft, attempt.findings


def _tools(turn: StoredTurn, called: set[str]) -> list[JsonObject | str]:
    """The turn's tools, with schemas only for those that the draft calls."""
    return [
        {"name": name, "parameters": tool.schema} if name in called and tool.schema else name
        for name, tool in request_of(turn).tools.items()
    ]


def _events(messages: Sequence[Message]) -> list[JsonObject]:
    """A test keeps each call with its result. Some servers give every call the same id, so the order decides."""
    events: list[JsonObject] = []
    waiting: dict[str, list[JsonObject]] = {}
    for message in messages:
        for result in message.results:
            if calls := waiting.get(result.call_id):
                calls.pop(0)["error" if result.flagged else "result"] = result.text
        if message.text and message.role != "other":
            events.append({"user" if message.role == "tool" else message.role: message.text})
        for call in message.calls:
            events.append({"call": call.name, "args": _arguments(call)})
            waiting.setdefault(call.id, []).append(events[-1])
    return events


def _arguments(call: Call) -> Any:
    """A map reads better, but only text can hold broken JSON, or a number that a float would alter."""
    parsed = call.parsed()
    exact = call.freeform or parsed == loads_object(call.arguments, exact=True)
    return parsed if parsed is not None and exact else call.arguments
