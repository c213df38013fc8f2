"""Logs in which many records make one transcript: Claude Code's and Codex's sessions, and OpenTelemetry's spans."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

from terret.core.errors import UserError
from terret.core.jsontext import JsonObject, dumps
from terret.dialects.content import text_of
from terret.dialects.untyped_json import mapping, mappings, string
from terret.offline.importing.entries import entries_of
from terret.offline.importing.transcripts import unquoted

Reader = Callable[[Sequence[JsonObject]], Iterator[JsonObject | UserError]]
"""It gives an error in place of a conversation that cannot be read whole."""

_INPUT, _OUTPUT = "gen_ai.input.messages", "gen_ai.output.messages"


def reader_of(record: JsonObject, begun: Collection[Reader] = ()) -> Reader | None:
    """What turns all such records of a file into transcripts. None for a record that stands alone.

    Clients keep adding kinds of line, so in a log that has `begun`, one of an unknown kind is that log's.
    """
    if "messages" in record or "traj" in record:
        return None
    if "type" in record and "payload" in record:
        return _codex
    if "type" in record and record.keys() & {"sessionId", "session_id", "leafUuid", "messageId"}:
        return _claude_code
    if record.keys() & {_INPUT, "attributes", "resourceSpans", "resourceLogs"}:
        return _opentelemetry
    return next(iter(begun), None) if "type" in record else None


def _named(histories: Sequence[JsonObject], name: str) -> Iterator[JsonObject]:
    """A compaction, a rewind or a subagent starts a history of its own. Those with no reply are left out."""
    spoken = [each for each in histories if any(map(_is_reply, each["messages"]))] or histories[:1]
    for number, history in enumerate(spoken, 1):
        yield {**history, "id": f"{name}-{number}" if name and number > 1 else name}


def _is_reply(entry: JsonObject) -> bool:
    return entry.get("role") == "assistant" or string(entry.get("type")).endswith("_call")


def _claude_code(lines: Sequence[JsonObject]) -> Iterator[JsonObject]:
    sessions = defaultdict[str, list[JsonObject]](list)
    for line in lines:
        agent = string(line.get("agentId") or line.get("parent_tool_use_id")) or "side" * bool(line.get("isSidechain"))
        if session := string(line.get("sessionId") or line.get("session_id")):
            sessions["-".join(filter(None, (session, agent)))].append(line)
    for name, own in sessions.items():
        models = [mapping(line.get("message")).get("model") for line in own if _is_claude_reply(line)]
        model = next(iter(models), "")
        # Newer versions log each request's system prompt and tools. A side request, as for a title, has few.
        shapes = (mapping(line.get("shape")) for line in own)
        shape = max(shapes, key=lambda each: len(mappings(each.get("tools"))))
        request = {"model": model, "system": shape.get("system"), "tools": shape.get("tools")}
        yield from _named([{**request, "messages": _merged(each)} for each in _claude_branches(own)], name)


def _is_claude_reply(line: JsonObject) -> bool:
    """The client writes its own errors as if the model had said them."""
    return line.get("type") == "assistant" and mapping(line.get("message")).get("model") != "<synthetic>"


def _claude_branches(lines: Sequence[JsonObject]) -> list[list[JsonObject]]:
    """Each line names its parent. So do parallel results, so only the user's own message can start a branch."""
    branches: list[list[JsonObject]] = [[]]
    places: dict[str, tuple[list[JsonObject], int]] = {}
    for line in lines:
        message, uuid = mapping(line.get("message")), string(line.get("uuid"))
        if uuid in places:
            continue
        is_user = line.get("type") == "user"
        speaks = is_user and all(part.get("type") != "tool_result" for part in mappings(message.get("content")))
        branch, length = places.get(string(line.get("parentUuid")), (branches[-1], len(branches[-1])))
        if line.get("subtype") == "compact_boundary" or (speaks and line.get("parentUuid", "") is None):
            branches.append([])
        elif speaks and (branch is not branches[-1] or any(each["role"] == "assistant" for each in branch[length:])):
            branches.append(branch[:length])
        if is_user or _is_claude_reply(line):
            branches[-1].append({"role": line["type"], "content": message.get("content"), "id": message.get("id")})
        if uuid:
            places[uuid] = branches[-1], len(branches[-1])
    return branches


def _merged(messages: Sequence[JsonObject]) -> list[JsonObject]:
    """The log has a line for each block, and a result may come before its reply has ended."""
    merged: list[JsonObject] = []
    reply: tuple[Any, list[JsonObject]] = None, []
    for message in messages:
        content = message["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else mappings(content)
        if message["id"] and message["id"] == reply[0]:
            reply[1].extend(blocks)
            continue
        if not merged or merged[-1]["role"] != message["role"]:
            merged.append({"role": message["role"], "content": []})
        merged[-1]["content"] += blocks
        if message["role"] == "assistant":
            reply = message["id"], merged[-1]["content"]
    return merged


def _codex(lines: Sequence[JsonObject]) -> Iterator[JsonObject]:
    sessions: dict[str, list[JsonObject]] = {}
    histories: list[JsonObject] = []
    for line in lines:
        kind, payload = line.get("type"), mapping(line.get("payload"))
        if kind == "session_meta" or not histories:
            system = mapping(payload.get("base_instructions")).get("text") or payload.get("instructions")
            histories = sessions.setdefault(string(payload.get("id")), [])
            histories.append({"system": system, "messages": []})
        if kind == "turn_context":
            histories[-1]["model"] = payload.get("model")
        elif kind == "response_item" and payload.get("type") != "ghost_snapshot":
            histories[-1]["messages"].append(payload)
        elif kind == "compacted":
            summary = [{"role": "user", "content": string(payload.get("message"))}]
            histories.append({**histories[-1], "messages": mappings(payload.get("replacement_history")) or summary})
    for name, own in sessions.items():
        yield from _named(own, name)


def _opentelemetry(records: Sequence[JsonObject]) -> Iterator[JsonObject | UserError]:
    """Each model call's span repeats the conversation so far, so one that a later span extends is left out."""
    conversations = defaultdict[str, list[tuple[bytes, JsonObject]]](list)
    unreadable = set[str]()
    for span in (span for record in records for span in _spans(record)):
        given = {**span, **_plain_attributes(span.get("attributes"))}
        if _INPUT not in given:
            continue
        trace = given.get("traceId") or given.get("trace_id") or mapping(given.get("context")).get("trace_id")
        name = string(given.get("gen_ai.conversation.id") or trace)
        asked, answered = unquoted(given[_INPUT]), unquoted(given.get(_OUTPUT) or [])
        if not (isinstance(asked, list) and isinstance(answered, list)):
            if not name or name not in unreadable:
                yield _not_messages(name, _OUTPUT if isinstance(asked, list) else _INPUT)
            unreadable.add(name)
            continue
        messages = [*mappings(asked), *mappings(answered)[:1]]
        system = unquoted(given.get("gen_ai.system_instructions"))
        given |= {
            "messages": messages,
            "system": text_of([{**part, "text": part.get("content")} for part in mappings(system)] or system),
            "tools": given.get("gen_ai.tool.definitions"),
            "model": given.get("gen_ai.request.model"),
        }
        conversations[name].append((_outline(messages), given))
    for name, spans in conversations.items():
        if name and name in unreadable:
            continue
        spans.sort(key=lambda span: span[0])
        ends = zip(spans, [*(outline for outline, _ in spans[1:]), b""], strict=True)
        # With no trace to go by, two spans that are alike are two runs.
        last = [given for (own, given), later in ends if not later.startswith(own) or (later == own and not name)]
        yield from _named(last, name) if name else last


def _not_messages(conversation: str, attribute: str) -> UserError:
    span = f"a span of {conversation[:64]!r}" if conversation else "a span"
    fix = "If it was cut short, raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT where it is traced"
    return UserError(f"in {span}, `{attribute}` is not a JSON list of messages. {fix}")


def _outline(messages: Sequence[JsonObject]) -> bytes:
    """It begins with the outline of any earlier part of the conversation."""
    return b"".join(dumps(entry, sort=True) for entry in entries_of(messages)[1])


def _spans(record: JsonObject) -> Iterator[JsonObject]:
    """Those of an OTLP export, or the record itself."""
    for levels in (("resourceSpans", "scopeSpans", "spans"), ("resourceLogs", "scopeLogs", "logRecords")):
        if levels[0] in record:
            scopes = (scope for each in mappings(record[levels[0]]) for scope in mappings(each.get(levels[1])))
            yield from (span for scope in scopes for span in mappings(scope.get(levels[2])))
            return
    yield record


def _plain_attributes(attributes: Any) -> JsonObject:
    """OTLP writes a map as a list of keys and typed values."""
    if not isinstance(attributes, list):
        return mapping(attributes)
    return {string(each.get("key")): _plain(mapping(each.get("value"))) for each in mappings(attributes)}


def _plain(value: JsonObject) -> Any:
    match value:
        case {"arrayValue": inner}:
            return list(map(_plain, mappings(mapping(inner).get("values"))))
        case {"kvlistValue": inner}:
            return _plain_attributes(mapping(inner).get("values"))
        case {"intValue": number}:
            return unquoted(number)
    return next(iter(value.values()), None)
