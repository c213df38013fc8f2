"""Many logs hold calls but no list of tools. In a replay of those, no policy's `match` would fit."""

from collections.abc import Iterable, Sequence
from dataclasses import replace as copied

from msgspec import Raw
from msgspec.structs import replace

from terret.core.jsontext import dumps
from terret.dialects.registry import DIALECTS
from terret.offline.importing.transcripts import definition_in
from terret.offline.trajectories import Trajectory
from terret.store.episodes import StoredEpisode

_ANY_ARGUMENTS = {"type": "object", "additionalProperties": True}


def with_tools_offered(runs: Sequence[Trajectory], known: Iterable[str] = ()) -> list[Trajectory]:
    """Such episodes are offered each tool that any of them calls, and those that are `known`, by name alone."""
    unlisted = {run: called for run in runs if (called := _unlisted(run.episode))}
    tools = [{"name": name, "parameters": _ANY_ARGUMENTS} for name in sorted(set(known).union(*unlisted.values()))]
    offered = {dialect: Raw(dumps([definition_in(dialect, tool) for tool in tools])) for dialect in DIALECTS}

    def with_tools(episode: StoredEpisode) -> StoredEpisode:
        turns = (replace(turn, fields={**turn.fields, "tools": offered[turn.dialect]}) for turn in episode.turns)
        return copied(episode, turns=tuple(turns))

    return [copied(run, episode=with_tools(run.episode)) if run in unlisted else run for run in runs]


def _unlisted(episode: StoredEpisode) -> set[str]:
    if not episode.imported or any("tools" in turn.fields for turn in episode.turns):
        return set()
    return {call.name for turn in episode.turns if turn.released for call in turn.released.calls if call.name}
