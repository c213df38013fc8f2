"""A plain chat reply: reading it, and composing the one that the client gets."""

from collections.abc import Sequence

from msgspec.structs import replace

from terret.core.jsontext import JsonObject
from terret.core.messages import Draft, Finish, Usage
from terret.core.request import Document, Request
from terret.dialects.chat.calls import calls_in, is_misshapen, uses_old_form, wire_calls, with_calls
from terret.dialects.content import other_parts, text_of
from terret.dialects.dialect import Reply
from terret.dialects.stop_reasons import failure_in, unlisted_finish
from terret.dialects.untyped_json import count, mapping, mappings, string, without

REASONING_KEYS = ("reasoning_content", "reasoning")

_MOST_CHOICES = 128
_FOREIGN_KEYS = ("refusal", "audio", "images", "executed_tools")
_FINISHES: dict[str, Finish] = {
    "stop": "stop",
    "eos": "stop",
    "eos_token": "stop",
    "end_turn": "stop",
    "tool_calls": "calls",
    "function_call": "calls",
    "tool_use": "calls",
    "length": "length",
    "model_length": "length",
    "max_tokens": "length",
    "content_filter": "filter",
}
FINISH_REASONS: dict[Finish, str] = {
    "stop": "stop",
    "calls": "tool_calls",
    "length": "length",
    "filter": "content_filter",
}


def message_of(body: JsonObject) -> JsonObject:
    return next((mapping(choice.get("message")) for choice in mappings(body.get("choices"))), {})


def reasoning_of(message: JsonObject) -> str:
    return string(message.get("reasoning_content")) or string(message.get("reasoning"))


def read_reply(body: JsonObject) -> Reply:
    usage = mapping(body.get("usage"))
    cached = count(mapping(usage.get("prompt_tokens_details")).get("cached_tokens"))
    return Reply(
        body,
        tuple(_read_choice(choice, body.get("error")) for choice in mappings(body.get("choices"))),
        Usage(count(usage.get("prompt_tokens")), count(usage.get("completion_tokens")), cached),
    )


def _read_choice(choice: JsonObject, error: object = None) -> Draft:
    message = mapping(choice.get("message"))
    wires = wire_calls(message)
    parsed = wires and any(isinstance(mapping(wire.get("function")).get("arguments"), dict | list) for wire in wires)
    reason, error = string(choice.get("finish_reason")), error or choice.get("error")
    # OpenRouter gives the provider's own stop reason beside one of OpenAI's.
    failure = failure_in(reason, choice.get("native_finish_reason"), has_calls=bool(wires))
    return Draft(
        text=text_of(message.get("content"), ""),
        calls=calls_in(wires),
        finish=_finish(reason),
        reasoning=reasoning_of(message),
        aside=_aside(message),
        foreign=any(map(message.get, _FOREIGN_KEYS)),
        irregular=("call-shape",) if is_misshapen(message) else ("arguments-object",) if parsed else (),
        failure=(string(mapping(error).get("message")) or string(error) or "error") if error else failure,
    )


def _finish(reason: str) -> Finish:
    return _FINISHES.get(reason.lower()) or unlisted_finish(reason)


def _aside(message: JsonObject) -> str:
    """Mistral has its reasoning among the content's parts, and OpenRouter in `reasoning_details`."""
    parts = [part for other in other_parts(message.get("content")) for part in mappings(other.get("thinking"))]
    parts += () if reasoning_of(message) else mappings(message.get("reasoning_details"))
    said = [message.get("refusal"), mapping(message.get("audio")).get("transcript")]
    return "".join(map(string, [*said, *(part.get("text") or part.get("summary") for part in parts)]))


def joined(reply: Reply) -> Reply:
    """Some gateways give a reply's prose as one choice and each of its calls as another, though one was asked for."""
    prose, *others = reply.drafts
    if prose.calls or not all(draft.calls and not draft.text for draft in others):
        return reply
    first, *later = mappings(reply.body.get("choices"))
    calls = [call for choice in later for call in wire_calls(mapping(choice.get("message")))]
    choice = {**first, "message": {**mapping(first.get("message")), "tool_calls": calls}}
    choice["finish_reason"] = later[-1].get("finish_reason")
    whole = read_reply({**reply.body, "choices": [choice]})
    failure = next((draft.failure for draft in reply.drafts if draft.failure), "")
    return replace(whole, drafts=(replace(whole.drafts[0], irregular=("split-choices",), failure=failure),))


def blank_reply(request: Request) -> JsonObject:
    choices = [
        {"index": index, "message": {"role": "assistant", "content": None}, "finish_reason": None}
        for index in range(min(request.choices, _MOST_CHOICES))
    ]
    name = f"chatcmpl-{request.transcript.chain.hex()}"
    return {"id": name, "object": "chat.completion", "created": 0, "model": request.model, "choices": choices}


def compose(document: Document, first: Reply, last: Reply, drafts: Sequence[Draft], completion: int) -> JsonObject:
    pairs = zip(mappings(first.body.get("choices")), mappings(last.body.get("choices")), drafts, strict=False)
    choices = [_choice(opening, closing, draft, uses_old_form(document)) for opening, closing, draft in pairs]
    envelope = first.body if first.body.get("id") else last.body  # a stream may fail before its first chunk
    body = {**envelope, "choices": choices}
    if usage := mapping(first.body.get("usage")) or mapping(last.body.get("usage")):
        added = completion - count(usage.get("completion_tokens"))
        totals = {key: count(usage[key]) + added for key in ("completion_tokens", "total_tokens") if key in usage}
        body["usage"] = {**usage, **totals} if added else usage
    return body


def _choice(opening: JsonObject, closing: JsonObject, draft: Draft, old_form: bool) -> JsonObject:
    source, retried = mapping(closing.get("message")), opening is not closing
    message = with_calls(mapping(opening.get("message")), draft.calls, source, old_form)
    if text_of(message.get("content"), "") != draft.text:
        kept = other_parts(message.get("content"))
        if opening.get("logprobs"):  # they spell out the text that is replaced
            opening = {**opening, "logprobs": None}
        message["content"] = [*kept, {"type": "text", "text": draft.text}] if kept else draft.text or None
    if source.get("refusal") and not message.get("refusal"):
        message["refusal"] = source["refusal"]
    reason = closing.get("finish_reason")
    if not reason or draft.finish != _finish(string(reason)):
        reason = FINISH_REASONS.get(draft.finish, "tool_calls" if draft.calls else "stop")
    if reason == "tool_calls" and message.get("function_call"):
        reason = "function_call"
    if retried:  # what the first attempt said of its own failure no longer holds
        opening = without(opening, "error", "native_finish_reason")
    return {**opening, "message": message, "finish_reason": reason}


def error_body(status: int, code: str, message: str) -> JsonObject:
    kind = "invalid_request_error" if status < 500 else "server_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}
