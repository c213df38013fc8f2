"""Terret's export: an episode on one line of JSON, with each message and each field's value written once."""

from dataclasses import replace
from typing import Any

from msgspec import Raw, ValidationError, convert, structs

from terret.core.errors import UserError
from terret.core.jsontext import JsonObject, check_depth, dumps, items, loads
from terret.core.messages import Draft, Message
from terret.dialects.registry import DIALECTS
from terret.store.episodes import StoredEpisode, StoredTurn
from terret.store.feedback import read_number
from terret.store.history import SharedHistory, shared_length
from terret.store.turn_json import detail_of, turn_of

VERSION = 1
MARKER = "terret_export"

_ABOUT = ("owner", "task", "parent", "held_out", "reward", "outcome", "progress", "answer_key", "closing")
_LAST_SECOND = 253_402_300_799  # of the year 9999


def exported(episode: StoredEpisode) -> bytes:
    """One line. A turn's history is a list of ranges of `messages`, and its fields point into `values`."""
    messages: list[Raw] = []
    values: dict[bytes, int] = {}
    latest: dict[int, tuple[StoredTurn, list[list[int]]]] = {}
    turns = []
    for turn in episode.turns:
        earlier, ranges = latest.get(turn.segment) or (StoredTurn(), [])
        shared = shared_length(earlier.parts, turn.parts)
        ranges = _followed_by(_first(ranges, shared), len(messages), len(turn.parts) - shared)
        messages += turn.parts[shared:]
        latest[turn.segment] = turn, ranges
        fields = {name: values.setdefault(bytes(raw), len(values)) for name, raw in turn.fields.items()}
        turns.append({**detail_of(turn), "history": ranges, "fields": fields, "edits": turn.edits})
    line = {
        MARKER: VERSION,
        "id": episode.name,
        **{name: getattr(episode, name) for name in _ABOUT},
        "messages": [*messages, *(episode.tail or _last_reply(episode))],
        "tail": len(episode.tail),
        "values": [Raw(value) for value in values],
        "turns": turns,
    }
    # A line break in JSON can only be white space between values.
    return dumps(line).replace(b"\n", b" ").replace(b"\r", b" ") + b"\n"


def restored(line: dict[str, Raw]) -> StoredEpisode:
    """The reverse, from a line's members."""
    if (version := loads(line[MARKER])) != VERSION:
        raise UserError(f"it is an export of version {version!r:.20}, and this Terret reads {VERSION}. Upgrade Terret")
    try:
        return _restored(line)
    except KeyError as error:
        raise UserError(f"the export is damaged: {error!s:.60} is missing or unknown") from None
    except (ValidationError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise UserError(f"the export is damaged: {error!s:.120}") from None


def _restored(line: dict[str, Raw]) -> StoredEpisode:
    episode = convert({"name": loads(line["id"]), **{name: loads(line[name]) for name in _ABOUT}}, StoredEpisode)
    for number in (episode.reward or 0, *episode.progress):
        read_number(number, "reward")
    messages, values = items(line["messages"]), items(line["values"])
    views: dict[tuple[str, int], Message] = {}

    def view(dialect: str, at: int) -> Message:
        if (dialect, at) not in views:
            check_depth(entry := loads(messages[at]))
            views[dialect, at] = DIALECTS[dialect].read_message(entry)
        return views[dialect, at]

    turns = []
    latest: dict[tuple[int, str], tuple[list[range], SharedHistory[Raw], SharedHistory[Message]]] = {}
    for detail in loads(line["turns"]):
        turn = turn_of(detail, fields={name: values[at] for name, at in detail["fields"].items()})
        if not all(
            0 <= seconds <= _LAST_SECOND for seconds in (turn.time, turn.seconds, turn.own_seconds, turn.extra_seconds)
        ):
            raise ValueError("a turn's time is out of range")
        # What it has in common with the turn before it is shared, not copied.
        ranges = [range(len(messages))[start:end] for start, end in detail["history"]]
        key = turn.segment, turn.dialect
        earlier, parts, history = latest.get(key) or ([], SharedHistory(), SharedHistory())
        kept, places = _continuation(earlier, ranges)
        parts = parts.continued(kept, (messages[at] for at in places))
        history = history.continued(kept, (view(turn.dialect, at) for at in places))
        latest[key] = ranges, parts, history
        turns.append(structs.replace(turn, parts=parts, history=history))
    if not turns:
        raise ValueError("it has no turns")
    tail = tuple(messages[len(messages) - loads(line["tail"]) :])
    return replace(episode, turns=tuple(turns), tail=tail, imported=True)


def _continuation(earlier: list[range], ranges: list[range]) -> tuple[int, list[int]]:
    """How many places the ranges begin with that the earlier ones did too, and the places after those."""
    same = shared_length(earlier, ranges)
    kept, rest = sum(map(len, ranges[:same])), ranges[same:]
    if rest and same < len(earlier) and rest[0].start == earlier[same].start:
        more = min(len(rest[0]), len(earlier[same]))
        kept, rest = kept + more, [rest[0][more:], *rest[1:]]
    return kept, [at for places in rest for at in places]


def _first(ranges: list[list[int]], count: int) -> list[list[int]]:
    kept = []
    for span in ranges:
        start, end = span
        if count > 0:
            kept.append(span if end <= start + count else [start, start + count])
        count -= end - start
    return kept


def _followed_by(ranges: list[list[int]], start: int, count: int) -> list[list[int]]:
    if ranges and ranges[-1][1] == start:
        return [*ranges[:-1], [ranges[-1][0], start + count]]
    return [*ranges, [start, start + count]] if count else ranges


def _last_reply(episode: StoredEpisode) -> list[JsonObject]:
    """So that a chat episode's `messages` read as a whole transcript."""
    last = episode.turns[-1]
    return [_chat_message(last.released)] if last.released and last.parts and last.dialect == "chat" else []


def _chat_message(draft: Draft) -> JsonObject:
    calls: list[Any] = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        for call in draft.calls
    ]
    return {"role": "assistant", "content": draft.text or None, **({"tool_calls": calls} if calls else {})}


def is_export(opening: bytes) -> bool:
    """By the first bytes of a file."""
    return opening.startswith(b'{"%b":' % MARKER.encode())
