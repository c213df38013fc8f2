"""A plain Responses reply: reading it, and composing the one that the client gets."""

from collections.abc import Sequence

from terret.core.jsontext import JsonObject
from terret.core.messages import Draft, Finish, Usage
from terret.core.request import Document, Request
from terret.dialects.content import other_parts
from terret.dialects.dialect import Reply
from terret.dialects.responses.calls import APPROVAL, irregularities, is_call, read_calls
from terret.dialects.responses.items import call_items, is_own, is_reasoning, items_layout, own_id, prose, renamed
from terret.dialects.stop_reasons import failure_in
from terret.dialects.untyped_json import count, mapping, mappings, string

_UNANSWERED = ("queued", "in_progress", "failed", "cancelled")
INCOMPLETE_REASONS: dict[Finish, str] = {"length": "max_output_tokens", "filter": "content_filter"}


def read_reply(body: JsonObject) -> Reply:
    """A background response that is still to run, or one that failed, has no draft unless it shows a call."""
    usage = mapping(body.get("usage"))
    cached = count(mapping(usage.get("input_tokens_details")).get("cached_tokens"))
    items = mappings(body.get("output"))
    answered = isinstance(body.get("output"), list) and body.get("status") not in _UNANSWERED
    return Reply(
        body,
        (_read_draft(body, items),) if answered or any(map(is_call, items)) else (),
        Usage(count(usage.get("input_tokens")), count(usage.get("output_tokens")), cached),
    )


def _read_draft(body: JsonObject, items: list[JsonObject]) -> Draft:
    return Draft(
        text="".join(prose(item) or "" for item in items),
        calls=read_calls(items),
        finish=_finish(body, list(filter(is_call, items))),
        reasoning="".join(_thought(item) for item in items if is_reasoning(item)),
        aside="".join(map(_aside, items)),
        foreign=any(map(_is_foreign, items)),
        irregular=irregularities(items),
        failure=_failure(body, list(filter(is_call, items))),
    )


def _failure(body: JsonObject, calls: list[JsonObject]) -> str:
    if error := body.get("error"):
        return string(mapping(error).get("message")) or "error"
    reason = mapping(body.get("incomplete_details")).get("reason")
    return failure_in(body.get("status"), reason, *(call.get("status") for call in calls), has_calls=bool(calls))


def _finish(body: JsonObject, calls: list[JsonObject]) -> Finish:
    if any(call.get("status") == "incomplete" for call in calls):
        return "length"
    match body.get("status", "completed"), mapping(body.get("incomplete_details")).get("reason"):
        case "completed", _:
            return "calls" if calls else "stop"
        case "incomplete", "content_filter":
            return "filter"
        case "incomplete", "steered" | "max_messages":
            return "unknown"
        case "incomplete", _:
            return "length"
    return "other"


def _thought(item: JsonObject) -> str:
    return "".join(string(part.get("text")) for part in mappings(item.get("content") or item.get("summary")))


def _aside(item: JsonObject) -> str:
    """A refusal, or a summary that stands beside the reasoning itself."""
    content = mappings(item.get("content"))
    summary = mappings(item.get("summary")) if content else []
    return "".join([*(string(part.get("refusal")) for part in content), *(string(p.get("text")) for p in summary)])


def _is_foreign(item: JsonObject) -> bool:
    if item.get("type") == "message":
        return bool(other_parts(item.get("content")))
    return not is_reasoning(item) and not is_call(item)


def blank_reply(request: Request) -> JsonObject:
    name = own_id("resp", request.transcript.chain.hex())
    return {"id": name, "object": "response", "created_at": 0, "model": request.model, "status": None, "output": []}


def compose(document: Document, first: Reply, last: Reply, drafts: Sequence[Draft], completion: int) -> JsonObject:
    draft = drafts[0]
    envelope = first.body if first.body.get("id") and not is_own(first.body) else last.body
    name = string(envelope.get("id"))
    opening, closing = mappings(first.body.get("output")), mappings(last.body.get("output"))
    calls = call_items(document, draft, closing, name)
    retried = first.body is not last.body
    if retried and any(map(is_reasoning, [*opening, *closing])):
        calls = _in_place_of(list(filter(is_call, opening)), calls, name)
    output = items_layout(name).rebuilt(opening, draft.text, calls)
    if retried and not calls:
        output += (item for item in closing if prose(item) == "" and _is_foreign(item))  # a refusal
    body = {**envelope, "output": output, **_ending(last, draft)}
    if body["status"] == "completed":
        body["output"] = [_completed(item) for item in output]
    if "output_text" in body:
        body["output_text"] = draft.text
    if usage := mapping(first.body.get("usage")) or mapping(last.body.get("usage")):
        added = completion - count(usage.get("output_tokens"))
        body["usage"] = usage | {
            key: count(usage[key]) + added for key in ("output_tokens", "total_tokens") if key in usage
        }
    return body


def _in_place_of(withheld: list[JsonObject], calls: list[JsonObject], response_id: str) -> list[JsonObject]:
    """A later attempt's calls under the first's item ids.

    OpenAI takes a reasoning item back only with the item that followed it, and the other way round. The client has
    the first attempt's reasoning, and will never have the last's.
    """
    placed = []
    for at, call in enumerate(calls):
        old = withheld[at] if at < len(withheld) else {}
        takes_over = old.get("id") and old["type"] == call["type"] != APPROVAL
        placed.append({**call, "id": old["id"]} if takes_over else renamed(call, response_id, at))
    return placed


def _ending(last: Reply, draft: Draft) -> JsonObject:
    details = None
    if last.body.get("status") == "incomplete" and [draft.finish] == [written.finish for written in last.drafts]:
        details = last.body.get("incomplete_details") or {}
    elif draft.finish in INCOMPLETE_REASONS:
        details = {"reason": INCOMPLETE_REASONS[draft.finish]}
    return {"status": "completed" if details is None else "incomplete", "incomplete_details": details, "error": None}


def _completed(item: JsonObject) -> JsonObject:
    unfinished = item.get("status") in ("in_progress", "incomplete") and item.get("type") in ("message", "reasoning")
    return {**item, "status": "completed"} if unfinished else item
