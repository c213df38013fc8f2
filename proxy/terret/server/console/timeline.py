"""An episode, a page of turns at a time, with what the page needs to show each change and the rule behind it."""

from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

from msgspec import structs, to_builtins

from terret.core.errors import UserError
from terret.core.jsontext import JsonObject, dumps_text, loads
from terret.core.record import DEFAULT_OWNER
from terret.policy.snapshot import Snapshot
from terret.server.api.storage import episode_of, store_of
from terret.server.api.views import episode_view, request_of, system_apart, turn_views
from terret.server.console.rule_sources import RuleSource, all_sources
from terret.server.proxy import Proxy
from terret.store.episodes import StoredEdit, StoredEpisode, StoredTurn
from terret.store.turn_totals import interventions

PAGE = 50

_LONGEST_TEXT = 50_000


@dataclass(frozen=True, slots=True)
class TimelineQuery:
    episode: str
    owner: str = DEFAULT_OWNER
    turn: int = 1


def timeline(proxy: Proxy, query: TimelineQuery) -> JsonObject:
    episode = episode_of(proxy, query.episode, query.owner)
    turns = episode.turns
    start = max(min(query.turn, len(turns)) - 1, 0) // PAGE * PAGE
    page = range(start, min(start + PAGE, len(turns)))
    views, told = turn_views(episode, page), set[tuple[str, str]]()
    for at, view in zip(page, views, strict=True):
        view |= {"number": at + 1, "position": turns[at].position, "shadowed": turns[at].shadowed}
        view["edits"] = [_edit(edit, turns[at]) for edit in turns[at].edits if _is_news(edit, told)]
        view["told"] = [edit.text for edit in turns[at].edits if edit.kind == "branch"]
        if all(earlier.segment != turns[at].segment for earlier in turns[:at]):
            view["messages"] = [*system_apart(turns[at]), *view["messages"]]
    usages = [attempt.usage for turn in turns for attempt in turn.attempts]
    shown = {
        **episode_view(episode),
        "outline": [_outline(turn) for turn in turns],
        "tokens": sum(usage.prompt + usage.completion for usage in usages),
        "extra_calls": sum(len(turn.attempts[1:]) for turn in turns),
        "started": turns[0].time if turns else None,
        "updated": turns[-1].time if turns else None,
        "turns": views,
        "closing": episode.closing if page.stop == len(turns) else (),
        "sources": _sources(proxy, episode, views),
    }
    return {key: _clipped(to_builtins(value)) for key, value in shown.items()}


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


def _sources(proxy: Proxy, episode: StoredEpisode, views: list[JsonObject]) -> list[JsonObject]:
    """Rules as they stood when these turns were served or, for those that came later, as they stand now."""
    wanted = {(done["layer"], done["rule"]) for view in views for done in view["interventions"]}
    wanted |= {("contract", tool["name"]) for view in views for edit in view["edits"] for tool in edit.get("tools", ())}
    applied = {"", *(name for view in views for name in view["policies"])}

    def named(snapshot: Snapshot) -> dict[tuple[str, str], RuleSource]:
        found = (source for source in all_sources(snapshot) if (source.layer, source.name) in wanted)
        return {(source.layer, source.name): source for source in sorted(found, key=lambda s: s.policy in applied)}

    if not wanted:
        return []
    loaded, digest = proxy.loaded.snapshot, episode.turns[views[0]["number"] - 1].snapshot
    now = then = named(loaded)
    if digest != loaded.digest and (dumped := store_of(proxy).snapshot(digest)):
        with suppress(UserError):
            then = named(Snapshot.restore(dumped))
    return [
        {**asdict(source), "changed": key not in now or now[key].text != source.text}
        for key, source in (now | then).items()
    ]


def _clipped(value: Any) -> Any:
    """A message of many megabytes would stall the browser."""
    if isinstance(value, str) and len(value) > _LONGEST_TEXT:
        return f"{value[:_LONGEST_TEXT]}\n… and {len(value) - _LONGEST_TEXT:,} more characters"
    if isinstance(value, dict):
        return {key: _clipped(member) for key, member in value.items()}
    return [_clipped(item) for item in value] if isinstance(value, list | tuple) else value
