"""Many logs hold calls but no list of tools. In a replay of those, no policy's `match` would fit."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace as copied
from functools import cache

from msgspec import Raw
from msgspec.structs import replace

from terret.core.jsontext import dumps
from terret.dialects.registry import DIALECTS
from terret.offline.importing.transcripts import definition_in
from terret.offline.trajectories import has_content
from terret.store.episodes import StoredEpisode

_ANY_ARGUMENTS = {"type": "object", "additionalProperties": True}


def with_tools_offered(
    episodes: Callable[[], Iterable[StoredEpisode]], known: Iterable[str] = ()
) -> Iterator[StoredEpisode]:
    """Such episodes are offered each tool that any of them calls, and those that are `known`, by name alone.

    A store may not fit in memory, so `episodes` is called again to find the names, if any are needed.
    """

    @cache
    def offered() -> dict[str, Raw]:
        called = {name for root in episodes() for episode in root.family() for name in _unlisted(episode)}
        tools = [{"name": name, "parameters": _ANY_ARGUMENTS} for name in sorted(called.union(known))]
        return {dialect: Raw(dumps([definition_in(dialect, tool) for tool in tools])) for dialect in DIALECTS}

    def with_tools(episode: StoredEpisode) -> StoredEpisode:
        turns = episode.turns
        if _unlisted(episode):
            turns = tuple(replace(turn, fields={**turn.fields, "tools": offered()[turn.dialect]}) for turn in turns)
        return copied(episode, turns=turns, subagents=tuple(map(with_tools, episode.subagents)))

    return map(with_tools, episodes())


def _unlisted(episode: StoredEpisode) -> set[str]:
    if not (episode.imported and has_content(episode)) or any("tools" in turn.fields for turn in episode.turns):
        return set()
    return {call.name for turn in episode.turns if turn.released for call in turn.released.calls if call.name}
