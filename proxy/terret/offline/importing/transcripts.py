"""A transcript as an episode, with one turn for each assistant message."""

from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct
from msgspec.structs import replace

from terret.core.errors import UserError
from terret.core.jsontext import JsonError, JsonObject, check_depth, dumps, loads
from terret.core.messages import Draft, Message
from terret.core.record import DEFAULT_OWNER
from terret.dialects.registry import DIALECTS
from terret.dialects.untyped_json import mapping, string
from terret.offline.importing.entries import entries_of, require_every_call
from terret.store.episodes import StoredEpisode, StoredTurn
from terret.store.feedback import read_name, read_number, read_outcome, read_progress
from terret.store.fingerprint import extended
from terret.store.history import prefixes

_HISTORY_KEYS = ("messages", "traj")
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")


class Imported(Struct, frozen=True):
    episode: StoredEpisode
    """Its name is empty if the transcript gave none."""
    source: bytes
    """Tells this run from others, whatever its reward and however its file is laid out."""
    fingerprint: bytes


def read_transcript(record: JsonObject, tools: list[Any] | None, now: float) -> Imported:
    """`tools` serves a transcript that lists none."""
    check_depth(record)
    listed = unquoted(next((record[key] for key in _HISTORY_KEYS if key in record), None))
    if not isinstance(listed, list):
        raise UserError("expected a transcript: an object with a list of `messages` (see --messages-field)")
    name, entries = entries_of(listed)
    dialect, system = DIALECTS[name], record.get("system") or record.get("instructions")
    if system and dialect.name == "chat":  # which has no place for it but the history
        entries, system = [{"role": "system", "content": system}, *entries], None
    parts, history = tuple(Raw(dumps(entry)) for entry in entries), tuple(map(dialect.read_message, entries))
    require_every_call(name, entries, history)
    if not (replies := _replies(history, in_items=name == "responses")):
        raise UserError("the transcript has no assistant message")
    model = string(record.get("model"))
    offered = [definition_in(dialect.name, tool) for tool in _tools(record.get("tools")) or tools or ()]
    request = {"model": model, "instructions" if name == "responses" else "system": system, "tools": offered}
    fields = {name: Raw(dumps(value)) for name, value in request.items() if value}
    turns = [
        StoredTurn(
            time=now,
            dialect=dialect.name,
            model=model,
            mode="off",
            status=0,
            fields={**fields, dialect.history_key: Raw(b"null" if at else b"[]")},
            history_key=dialect.history_key,
            parts=sent,
            history=seen,
            released=_draft(history[at : replies[at]]),
        )
        for at, sent, seen in zip(replies, prefixes(parts, replies), prefixes(history, replies), strict=True)
    ]
    start, end = max(replies.items())
    episode = StoredEpisode(
        name=read_name(record.get("episode", record.get("id")), "episode"),
        owner=read_name(record.get("owner"), "owner") or DEFAULT_OWNER,
        task=read_name(record.get("task", record.get("task_id")), "task"),
        imported=True,
        reward=_reward(record.get("reward")),
        outcome=read_outcome(record.get("outcome")),
        progress=read_progress(record.get("progress")),
        answer_key=record.get("answer_key", mapping(record.get("info")).get("task")),
        turns=tuple(turns),
        closing=history[end:],
        tail=parts[start:],
    )
    fingerprint = extended(b"", [*history[:start], _draft(history[start:end])])
    identity = dumps([episode.name, episode.owner, episode.task, record.get("trial"), model, entries], sort=True)
    return Imported(episode, sha256(identity).digest()[:16], fingerprint)


def _replies(history: Sequence[Message], *, in_items: bool) -> dict[int, int]:
    """Where each begins, and where it ends. In the Responses dialect, a reply is several items in a row."""
    replies, start = dict[int, int](), 0
    for at in (at for at, message in enumerate(history) if message.role == "assistant"):
        start = start if in_items and replies.get(start) == at else at
        replies[start] = at + 1
    return replies


def _draft(reply: Sequence[Message]) -> Draft:
    calls = [call for message in reply for call in message.calls]
    numbered = tuple(replace(call, origin=at) for at, call in enumerate(calls))
    return Draft("".join(message.text for message in reply), numbered, "calls" if calls else "stop")


def read_tools(path: Path) -> list[Any]:
    """A file that holds a request's `tools`, or a whole request."""
    try:
        listed = loads(path.read_text(encoding="utf-8-sig"))
        check_depth(listed)
        if not (tools := _tools(listed.get("tools") if isinstance(listed, dict) else listed)):
            raise UserError("it lists no tools")
    except (OSError, UnicodeError, JsonError, UserError) as error:
        raise UserError(f"{path}: {error}. --tools takes a UTF-8 JSON file with a request's `tools`.") from None
    return tools


def _tools(listed: Any) -> list[Any]:
    listed = unquoted(listed) or []
    if not isinstance(listed, list) or not all(isinstance(tool, dict) for tool in listed):
        raise UserError("`tools` must be a list of tool definitions")
    return listed


def definition_in(dialect: str, tool: JsonObject) -> JsonObject:
    """A definition from any API or an MCP server, as the dialect writes it."""
    function = mapping(tool.get("function", tool))
    schema = next((function[key] for key in _SCHEMA_KEYS if key in function), None)
    native = {"chat": "function", "messages": "input_schema", "responses": "parameters"}[dialect]
    if native in tool or (schema is None and function is tool):
        return tool
    named: JsonObject = {key: function[key] for key in ("name", "description") if key in function}
    if dialect == "chat":
        return {"type": "function", "function": {**named, "parameters": schema}}
    if dialect == "responses":
        return {"type": "function", **named, "parameters": schema}
    return {**named, "input_schema": schema or {"type": "object"}}


def _reward(value: Any) -> float | None:
    value = unquoted(value)
    return None if value in (None, "") else read_number(int(value) if isinstance(value, bool) else value, "reward")


def unquoted(value: Any) -> Any:
    """Tables and data sets often hold a column's JSON as a string."""
    if isinstance(value, str):
        with suppress(JsonError):
            check_depth(inner := loads(value))
            return inner
    return value
