"""An episode, a page of turns at a time, with what the page needs to show each change and the rule behind it."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import takewhile
from typing import Any

from msgspec import structs, to_builtins

from terret.core.jsontext import JsonObject, dumps, dumps_text, loads
from terret.core.messages import Call, Message
from terret.server.api.storage import episode_of, no_episode, store_of
from terret.server.api.views import episode_view, request_of, system_apart, turn_views
from terret.server.console.cited_rules import CitedRules
from terret.server.console.verdicts import EpisodeQuery
from terret.server.proxy import Proxy
from terret.store.episodes import StoredEdit, StoredTurn
from terret.store.turn_totals import interventions

PAGE = 50

_LONGEST_TEXT = 50_000
_LOOK_BACK = 200  # the entries before a result in which its call is looked for


@dataclass(frozen=True, kw_only=True)
class TimelineQuery(EpisodeQuery):
    turn: int = 1
    unless: str = ""
    """The `stamp` of the answer that the page has."""


def timeline(proxy: Proxy, query: TimelineQuery) -> JsonObject | None:
    """None if the episode is as the page last saw it."""
    if (summary := store_of(proxy, fresh=True).summary(query.episode, query.owner)) is None:
        raise no_episode(query.episode, query.owner)
    if (stamp := sha256(dumps(summary)).hexdigest()[:16]) == query.unless:
        return None
    episode = episode_of(proxy, query.episode, query.owner)
    turns = episode.turns
    start = max(min(query.turn, len(turns)) - 1, 0) // PAGE * PAGE
    page = range(start, min(start + PAGE, len(turns)))
    views, told, rules = turn_views(episode, page), set[tuple[str, str]](), CitedRules(proxy)
    for at, view in zip(page, views, strict=True):
        turn = turns[at]
        view |= {"number": at + 1, "position": turn.position, "shadowed": turn.shadowed}
        view["kept"] = bool(turn.fields or turn.history)
        view["edits"] = [_edit(edit, turn) for edit in turn.edits if _is_news(edit, told)]
        view["told"] = [edit.text for edit in turn.edits if edit.kind == "branch"]
        if previous := next((earlier for earlier in reversed(turns[:at]) if earlier.segment == turn.segment), None):
            view["system"] = _system_change(previous, turn)
        else:
            view["messages"] = [*system_apart(turn), *view["messages"]]
        view["messages"] = _with_calls(view["messages"], turn.history)
        noted = [("contract", tool["name"]) for edit in view["edits"] for tool in edit.get("tools", ())]
        view["sources"] = rules.of(turn, [*((done["layer"], done["rule"]) for done in view["interventions"]), *noted])
    usages = [attempt.usage for turn in turns for attempt in turn.attempts]
    closing = episode.closing if page.stop == len(turns) else ()
    shown = {
        **episode_view(episode),
        "stamp": stamp,
        "outline": [_outline(turn) for turn in turns],
        "tokens": sum(usage.prompt + usage.completion for usage in usages),
        "extra_calls": sum(len(turn.attempts[1:]) for turn in turns),
        "started": turns[0].time if turns else None,
        "ended": max((turn.time + turn.seconds for turn in turns), default=None),
        "turns": views,
        "closing": _with_calls(closing, episode.messages) if closing else (),
    }
    return {key: _clipped(to_builtins(value)) for key, value in shown.items()}


def _with_calls(messages: Sequence[Message], history: Sequence[Message]) -> list[JsonObject]:
    """The last messages of a history, each result with the call that it answers.

    Some servers give every call the same id, so among those of one reply the order decides.
    """
    start = max(0, len(history) - len(messages))
    earlier = history[max(0, start - _LOOK_BACK) : start]
    waiting: list[Call] = []
    shown, replying = [], False
    for message in (*earlier, *messages):
        results = []
        for result in message.results:
            at = next((at for at, call in enumerate(waiting) if call.id == result.call_id), None)
            results.append({**structs.asdict(result), "call": None if at is None else waiting.pop(at)})
        if message.calls:
            waiting = [*waiting, *message.calls] if replying else [*message.calls, *waiting]
        replying = message.role in ("assistant", "other")
        shown.append({**structs.asdict(message), "results": results})
    return shown[len(shown) - len(messages) :]


def _system_change(previous: StoredTurn, turn: StoredTurn) -> JsonObject | None:
    def text(each: StoredTurn) -> str:
        leading = takewhile(lambda message: message.role == "system", each.history)
        return "\n\n".join(message.text for message in (*system_apart(each), *leading))

    if not (previous.fields and turn.fields) or (turn.fields is previous.fields and turn.extends(previous)):
        return None
    before, after = text(previous), text(turn)
    return {"before": before, "after": after} if before != after else None


def _outline(turn: StoredTurn) -> list[str]:
    """The layers that intervened in a turn, leaving out edits that every request gets."""
    return list(dict.fromkeys(done.layer for done in interventions(turn) if not _recurs(done.layer, done.kind)))


def _recurs(layer: str, kind: str) -> bool:
    return layer == "healing" or kind in ("system", "tools")


def _is_news(edit: StoredEdit, told: set[tuple[str, str]]) -> bool:
    """What is added to every request is shown once, and again if it changes."""
    if not _recurs(edit.layer, edit.kind):
        return edit.kind not in ("rewrite", "branch")
    news = (edit.kind, edit.text) not in told
    told.add((edit.kind, edit.text))
    return news


def _edit(edit: StoredEdit, turn: StoredTurn) -> JsonObject:
    if edit.kind != "tools" or not edit.text:
        return structs.asdict(edit)
    before = {name: _described(to_builtins(tool)) for name, tool in request_of(turn).tools.items()}
    after = {tool["name"]: _described(tool) for tool in loads(edit.text)}
    changed = [
        {"name": name, "before": was, "after": after.get(name)}
        for name, was in before.items()
        if was != after.get(name)
    ]
    return {**structs.asdict(edit), "text": "", "tools": changed}


def _described(tool: JsonObject) -> JsonObject:
    return {"description": tool["description"], "schema": dumps_text(tool["schema"])}


def _clipped(value: Any) -> Any:
    """A message of many megabytes would stall the browser."""
    if isinstance(value, str) and len(value) > _LONGEST_TEXT:
        return f"{value[:_LONGEST_TEXT]}\n… and {len(value) - _LONGEST_TEXT:,} more characters"
    if isinstance(value, dict):
        return {key: _clipped(member) for key, member in value.items()}
    return [_clipped(item) for item in value] if isinstance(value, list | tuple) else value
