"""A stored turn as a policy test."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from terret.core.errors import UserError
from terret.core.jsontext import JsonObject, loads_object
from terret.core.messages import Call, Draft, Message
from terret.core.record import DEFAULT_OWNER
from terret.server.api.storage import episode_of
from terret.server.console.testfiles import add_test, file_beside, file_text
from terret.server.proxy import Proxy
from terret.store.episodes import StoredTurn

_STRONGEST_FIRST = ("deny", "retry", "check")


@dataclass(frozen=True, slots=True)
class Wanted:
    """What is left empty is taken from what happened."""

    episode: str
    turn: int
    owner: str = DEFAULT_OWNER
    attempt: int = 1
    name: str = ""
    expect: Literal["", "call", "retry", "check", "deny"] = ""
    policy: str = ""
    save: bool = False


def make_test(proxy: Proxy, wanted: Wanted) -> JsonObject:
    episode = episode_of(proxy, wanted.episode, wanted.owner)
    if not 1 <= wanted.turn <= len(episode.turns):
        raise UserError(f"This episode has no turn {wanted.turn}.")
    turn = episode.turns[wanted.turn - 1]
    draft, fired = _judged(turn, wanted.attempt)
    policies = {policy.name: policy for policy in proxy.loaded.snapshot.policies}
    guards = {name: {guard.name for guard in policy.sections.guards} for name, policy in policies.items()}
    homes = [name for rule in fired for name in policies if rule in guards[name]]
    home = next((name for name in (wanted.policy, *homes, *turn.policies, *policies) if name in policies), "")
    # A policy is tested alone, so only its own guards can fire.
    own = {rule: effect for rule, effect in fired.items() if rule in guards.get(home, ())}
    expect = wanted.expect or next(iter(own.values()), "call")
    test = {
        "name": wanted.name.strip() or f"{episode.task or episode.name}, turn {wanted.turn}",
        "now": datetime.fromtimestamp(turn.time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ") if turn.status else None,
        "client": episode.owner if episode.owner != DEFAULT_OWNER else None,
        "history": _events(turn.history),
        "draft": _events([Message("assistant", draft.text, draft.calls)]) or [{"assistant": ""}],
        "expect": expect,
        "guard": next((rule for rule, effect in own.items() if expect in (effect, "call")), None),
    }
    test = {key: value for key, value in test.items() if value}
    text, file = file_text(test), file_beside(policies[home]) if home else None
    if wanted.save:
        if file is None:
            raise UserError("A test belongs to a policy, and none is loaded. `terret init` makes one.")
        add_test(file, test)
    chosen = {"name": test["name"], "expect": expect, "policy": home}
    return {**chosen, "policies": list(policies), "file": file and str(file), "text": text}


def _judged(turn: StoredTurn, number: int) -> tuple[Draft, dict[str, str]]:
    """The draft as the guards saw it, and the effect of each that fired, the strongest first."""
    if not turn.history:
        raise UserError("This turn was stored without its content, so there is nothing to test.")
    if not turn.attempts and turn.released:
        return turn.released, {}
    if not 1 <= number <= len(turn.attempts):
        raise UserError("The model gave no such draft in this turn.")
    attempt = turn.attempts[number - 1]
    found = [finding for finding in attempt.findings if finding.layer == "guards"]
    found.sort(key=lambda finding: _STRONGEST_FIRST.index(finding.effect))
    return attempt.draft, {finding.rule: finding.effect for finding in found}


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
