"""A plain Messages reply: reading it, and composing the one that the client gets."""

from collections.abc import Sequence

from msgspec.structs import replace

from terret.core.jsontext import JsonObject, loads_object
from terret.core.messages import Draft, Finish, Usage
from terret.core.request import Document, Request
from terret.dialects.dialect import Reply
from terret.dialects.messages.blocks import BLOCKS, THINKING_TYPES, is_call, read_calls, still_signed, with_draft
from terret.dialects.messages.request import has_paused_calls
from terret.dialects.messages.server_tools import with_server_tools_settled
from terret.dialects.stop_reasons import failure_in, unlisted_finish
from terret.dialects.untyped_json import count, mapping, mappings, string

_FINISHES: dict[str, Finish] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "calls",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "server_timeout": "length",
    "refusal": "filter",
    "pause_turn": "other",
    "compaction": "other",
}
STOP_REASONS: dict[Finish, str] = {"stop": "end_turn", "calls": "tool_use", "length": "max_tokens", "filter": "refusal"}
_NO_ANSWER_DUE = ("pause_turn", "compaction", "refusal")
_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
}


def read_reply(body: JsonObject) -> Reply:
    usage = mapping(body.get("usage"))
    cached, written = count(usage.get("cache_read_input_tokens")), count(usage.get("cache_creation_input_tokens"))
    prompt = count(usage.get("input_tokens")) + written + cached
    drafts = (_read_draft(body),) if isinstance(body.get("content"), list) else ()
    return Reply(body, drafts, Usage(prompt, count(usage.get("output_tokens")), cached, written))


def _read_draft(body: JsonObject) -> Draft:
    blocks, reason = mappings(body["content"]), string(body.get("stop_reason"))
    finish, calls = _FINISHES.get(reason) or unlisted_finish(reason), read_calls(blocks)
    if finish in ("length", "filter") and calls and is_call(blocks[-1]) and not _as_written(blocks[-1]):
        # The server closes the JSON of a call that it cut off. Without the brace, the layers see that it is cut off.
        calls = (*calls[:-1], replace(calls[-1], arguments=calls[-1].arguments.removesuffix("}") or "{"))
        finish = "length"
    warms_cache = reason == "max_tokens" and not blocks and mapping(body.get("usage")).get("output_tokens") == 0
    unmodelled = any(block.get("type") not in ("text", "tool_use", *THINKING_TYPES) for block in blocks)
    quoted = any(is_call(block) and _as_written(block) and loads_object(block["input"]) is not None for block in blocks)
    return Draft(
        text=BLOCKS.text(blocks),
        calls=calls,
        finish=finish,
        reasoning="".join(string(block.get("thinking")) for block in blocks),
        foreign=unmodelled or warms_cache or reason in _NO_ANSWER_DUE or bool(body.get("incomplete_content")),
        irregular=("arguments-string",) if quoted else (),
        failure="" if finish == "length" else failure_in(reason, body.get("error") and "error", has_calls=bool(calls)),
    )


def _as_written(block: JsonObject) -> bool:
    return isinstance(block.get("input"), str)


def blank_reply(request: Request) -> JsonObject:
    return {
        "id": f"msg_terret{request.transcript.chain.hex()}",
        "type": "message",
        "role": "assistant",
        "model": request.model,
        "content": [],
        "stop_reason": None,
        "stop_sequence": None,
    }


def compose(document: Document, first: Reply, last: Reply, drafts: Sequence[Draft], completion: int) -> JsonObject:
    draft = drafts[0]
    written, latest = mappings(first.body.get("content")), mappings(last.body.get("content"))
    content = with_draft(written, draft, latest)
    if content != written:
        content = still_signed(written, with_server_tools_settled(content, latest))
    usage = mapping(first.body.get("usage")) or mapping(last.body.get("usage"))
    envelope = first.body if first.body.get("id") else last.body  # a stream may fail before its first event
    body = {**envelope, "content": content, **_ending(envelope, last, draft)}
    if last.body.get("stop_reason") == "tool_use" and has_paused_calls(document):
        body["stop_reason"] = "tool_use"  # whatever became of this part's calls, the earlier ones are due
    if last.body.get("container"):
        body["container"] = last.body["container"]
    if content != latest and "resumption" in mapping(body.get("stop_details")):  # a token is for its own blocks
        body["stop_details"] = body["stop_details"] | {"resumption": {"type": "unavailable"}}
    body["usage"] = {**usage, "input_tokens": count(usage.get("input_tokens")), "output_tokens": completion}
    return body


def _ending(opening: JsonObject, last: Reply, draft: Draft) -> JsonObject:
    """The stop reason: the last attempt's own, unless the released draft ends differently."""
    reason = last.body.get("stop_reason")
    holds = bool(reason) and [draft.finish] == [written.finish for written in last.drafts]
    if not holds or (reason == "tool_use" and not draft.calls):
        usual = "tool_use" if draft.calls else "end_turn"
        holds, reason = False, usual if draft.finish == "calls" else STOP_REASONS.get(draft.finish, usual)
    details = (key for key in ("stop_sequence", "stop_details") if key in opening or key in last.body)
    return {"stop_reason": reason} | {key: last.body.get(key) if holds else None for key in details}


def error_body(status: int, code: str, message: str) -> JsonObject:
    kind = _ERROR_TYPES.get(status, "invalid_request_error" if status < 500 else "api_error")
    return {"type": "error", "error": {"type": kind, "message": message, "code": code}}
