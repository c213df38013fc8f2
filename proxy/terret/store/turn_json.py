"""A turn as JSON, apart from its request and its edits. The store and the export share this form."""

from collections.abc import Callable
from typing import Any

from msgspec import convert
from msgspec.structs import asdict, replace

from terret.core.consults import Consulted
from terret.core.jsontext import JsonObject
from terret.core.messages import Draft
from terret.core.record import Attempt
from terret.store.episodes import StoredTurn

_DEFAULTS = {
    name: getattr(StoredTurn(), name)
    for name in (
        *("time", "dialect", "model", "mode", "snapshot", "policies", "segment", "segment_kind", "history_key"),
        *("ending", "status", "faults", "shadowed", "seconds", "own_seconds", "extra_seconds", "answers"),
        *("revision", "error"),
    )
}


def detail_of(turn: StoredTurn) -> JsonObject:
    """Defaults are left out, and so is a draft that is the same as the one before it."""
    detail = {name: value for name, default in _DEFAULTS.items() if (value := getattr(turn, name)) != default}
    detail["attempts"] = [_attempt(attempt) for attempt in turn.attempts]
    if not turn.attempts or turn.released != turn.attempts[-1].draft:
        detail["released"] = turn.released
    return detail


def turn_of(detail: JsonObject, **request: Any) -> StoredTurn:
    """The reverse. `request` gives the members that hold the request."""
    attempts = [{"draft": attempt["written"], **attempt} for attempt in detail["attempts"]]
    released = detail["released"] if "released" in detail else attempts[-1]["draft"]
    plain = {name: detail[name] for name in (*_DEFAULTS, "edits") if name in detail}
    return replace(convert({**plain, "attempts": attempts, "released": released}, StoredTurn), **request)


def reworded(turn: StoredTurn, change: Callable[[str], str]) -> StoredTurn:
    """The turn with every text changed that may quote the conversation, outside its request."""

    def draft(old: Draft) -> Draft:
        calls = tuple(replace(call, arguments=change(call.arguments)) for call in old.calls)
        complaint = old.complaint and change(old.complaint)
        said = {"text": change(old.text), "reasoning": change(old.reasoning), "failure": change(old.failure)}
        return replace(old, calls=calls, complaint=complaint, aside=change(old.aside), **said)

    def attempt(old: Attempt) -> Attempt:
        repairs = tuple(replace(repair, detail=change(repair.detail)) for repair in old.repairs)
        findings = tuple(replace(found, say=change(found.say), reply=change(found.reply)) for found in old.findings)
        return replace(old, written=draft(old.written), draft=draft(old.draft), repairs=repairs, findings=findings)

    def answer(old: Consulted) -> Consulted:
        question = replace(old.question, arguments=change(old.question.arguments))
        return replace(old, question=question, value=change(old.value), reason=change(old.reason))

    return replace(
        turn,
        answers=tuple(map(answer, turn.answers)),
        edits=tuple(replace(edit, text=change(edit.text)) for edit in turn.edits),
        attempts=tuple(map(attempt, turn.attempts)),
        error=change(turn.error),
        released=turn.released and draft(turn.released),
    )


def _attempt(attempt: Attempt) -> JsonObject:
    plain = asdict(attempt)
    if attempt.draft == attempt.written:
        del plain["draft"]
    if not attempt.constraint:
        del plain["constraint"]
    return plain
