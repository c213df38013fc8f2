"""Stored episodes and turns as the API and the console show them. A turn has only its new messages."""

from collections.abc import Sequence

from msgspec import Raw
from msgspec.structs import replace

from terret.core.jsontext import JsonObject
from terret.core.messages import Message
from terret.core.request import Request
from terret.dialects.parsing import read
from terret.dialects.registry import DIALECTS
from terret.store.episodes import StoredEpisode, StoredTurn
from terret.store.turn_totals import interventions

_EPISODE = ("owner", "task", "parent", "reward", "outcome", "progress", "held_out", "imported")
_TURN = (
    *("time", "dialect", "model", "mode", "policies", "revision", "segment", "segment_kind"),
    *("edits", "attempts", "released", "ending", "status", "error", "faults", "seconds", "answers"),
)


def episode_view(episode: StoredEpisode) -> JsonObject:
    facts = {name: getattr(episode, name) for name in _EPISODE}
    subagents = [subagent.name for subagent in episode.subagents]
    return {"version": 1, "id": episode.name, "client": episode.owner, **facts, "subagents": subagents}


def turn_views(episode: StoredEpisode, wanted: range | None = None) -> list[JsonObject]:
    views = []
    latest: dict[int, StoredTurn] = {}
    for number, turn in enumerate(episode.turns):
        if wanted is None or number in wanted:
            view = {name: getattr(turn, name) for name in _TURN}
            view["messages"] = _new_messages(turn, latest.get(turn.segment))
            view["interventions"] = [intervention._asdict() for intervention in interventions(turn)]
            views.append(view)
        latest[turn.segment] = turn
    return views


def _new_messages(turn: StoredTurn, previous: StoredTurn | None) -> Sequence[Message]:
    """The end of the history, without the client's copy of the previous reply."""
    history = turn.history
    if previous is None:
        return tuple(history)
    if not turn.extends(previous):  # the client has rewritten or dropped earlier messages
        replies = (at for at in reversed(range(len(history))) if history[at].role == "assistant")
        return history[next(replies, -1) + 1 :]
    start = previous.position
    while previous.released and start < len(history) and history[start].role in ("assistant", "other"):
        start += 1
    return history[start:]


def request_of(turn: StoredTurn) -> Request:
    """The turn's request, which is empty if the turn was stored without its content."""
    return read(DIALECTS[turn.dialect], turn.body()).request if turn.fields else Request()


def system_apart(turn: StoredTurn) -> list[Message]:
    """The system prompt, where the dialect keeps it outside the history."""
    system = request_of(replace(turn, fields={**turn.fields, turn.history_key: Raw(b"[]")}, parts=())).system
    return [Message("system", system)] if system else []
