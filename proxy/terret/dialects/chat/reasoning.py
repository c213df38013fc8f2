"""Putting back the reasoning and signatures that chat clients drop, and that some servers demand.

Reasoning goes back only into the conversation that it came from, which is the one with the same history. Some clients
rewrite their history, such as with the time in the system prompt, so a call is also known by its id, if that is random
and no other conversation has had it.
"""

import re
from functools import partial
from hashlib import sha256
from typing import Any

from terret.core.jsontext import JsonObject, dumps, loads
from terret.dialects.chat.calls import read_calls
from terret.dialects.chat.reply import message_of, reasoning_of
from terret.dialects.content import media_of, text_of
from terret.dialects.healing import Demand, Entries, HealingContext, ReasoningCache, Remember
from terret.dialects.untyped_json import mapping, mappings, string

UNSIGNED = "skip_thought_signature_validator"
"""Google's documented signature for a call that has none."""

_NO_REASONING = " "  # some DeepSeek models refuse an empty string
_BEFORE_SIGNATURES = re.compile(r"gemini-[12]\.")
_RANDOM_ID = re.compile(r"[A-Za-z0-9]{16}|[0-9a-f]{8}(-[0-9a-f]{4}){3}")


def signature_of(call: JsonObject) -> str:
    return string(mapping(mapping(call.get("extra_content")).get("google")).get("thought_signature"))


def signed(call: JsonObject, signature: str) -> JsonObject:
    extra = {**mapping(call.get("extra_content")), "google": {"thought_signature": signature}}
    return {**call, "extra_content": extra} if signature else call


def _remember(cache: ReasoningCache, scope: bytes, history: bytes, body: JsonObject) -> bytes:
    reply = message_of(body)
    thought = {
        "reasoning": reasoning_of(reply),
        "signatures": list(map(signature_of, mappings(reply.get("tool_calls")))),
        "blocks": reply.get("thinking_blocks"),
    }
    key = _after(history, reply)
    if id_key := _id_key(scope, reply):
        cache.by_id.put(id_key, key if cache.by_id.get(id_key) in (None, key) else b"")
    if not (thought["reasoning"] or thought["blocks"] or any(thought["signatures"] or ())):
        return b""
    cache.keep(key, dumps(thought))
    return key


def restore_reasoning(
    cache: ReasoningCache, scope: bytes, messages: Entries, fields: JsonObject, healing: HealingContext
) -> tuple[Entries, Remember]:
    demands, model = healing.demands, string(_member(fields, "model"))
    reasons = Demand.REASONING in demands and _thinks(model, fields)
    signs = Demand.SIGNATURES in demands and not _BEFORE_SIGNATURES.search(model)
    blocks = Demand.THINKING_BLOCKS in demands
    every_turn = "tools" in fields  # DeepSeek then wants the reasoning of plain turns too
    healed, history = list(messages), scope
    for at, message in enumerate(messages):
        history = _after(history, message)
        before, calls = messages[at - 1] if at else {}, mappings(message.get("tool_calls"))
        if message.get("role") != "assistant" or not (calls or every_turn or before.get("role") == "tool"):
            continue
        no_reasoning = reasons and not message.get("reasoning_content")
        no_signature = signs and calls and not signature_of(calls[0])
        no_blocks = blocks and calls and not message.get("thinking_blocks")
        if not (no_reasoning or no_signature or no_blocks):
            continue
        if not (known := cache.by_history.get(history) or _found_by_id(cache, scope, message)):
            healing.missed.append(history)
        thought = loads(known or b"{}")
        added: JsonObject = {}
        if no_reasoning:
            added |= _reasoning(message, thought, healing)
        if no_signature:
            added |= _signatures(calls, thought, healing)
        if no_blocks and thought.get("blocks"):
            healing.record("reasoning")
            added["thinking_blocks"] = thought["blocks"]
        healed[at] = {**message, **added} if added else message
    return healed, partial(_remember, cache, scope, history)


def _found_by_id(cache: ReasoningCache, scope: bytes, reply: JsonObject) -> bytes | None:
    return cache.by_history.get(key) if (key := cache.by_id.get(_id_key(scope, reply))) else None


def _reasoning(message: JsonObject, thought: JsonObject, healing: HealingContext) -> JsonObject:
    known = reasoning_of(message) or thought.get("reasoning")
    if not known and message.get("reasoning_content") == "":
        return {}  # as the server gave it
    healing.record("reasoning" if known else "reasoning-placeholder")
    return {"reasoning_content": known or _NO_REASONING}


def _signatures(calls: Entries, thought: JsonObject, healing: HealingContext) -> JsonObject:
    """Of parallel calls, only the first needs one."""
    known = next(iter(thought.get("signatures", ())), "")
    healing.record("signature" if known else "signature-placeholder")
    return {"tool_calls": [signed(calls[0], known or UNSIGNED), *calls[1:]]}


def _member(fields: JsonObject, name: str) -> Any:
    return loads(fields.get(name, "null"))


def _thinks(model: str, fields: JsonObject) -> bool:
    if switch := mapping(_member(fields, "thinking")).get("type"):
        return bool(switch != "disabled")
    return model != "deepseek-chat" and _member(fields, "enable_thinking") is not False


def _after(history: bytes, message: JsonObject) -> bytes:
    """The digest of a history with one more message. Clients may drop the prose beside a call."""
    content = message.get("content")
    said = _calls(message) or (text_of(content, "").strip(), media_of(content))
    return sha256(history + dumps(said, sort=True)).digest()


def _id_key(scope: bytes, reply: JsonObject) -> bytes:
    """Empty unless a call's id looks random. Some servers number their calls, or name them after the tool."""
    calls = _calls(reply)
    random = any(_RANDOM_ID.search(call_id.replace(name, "")) for call_id, name, _ in calls)
    return sha256(scope + dumps(calls, sort=True)).digest() if random else b""


def _calls(message: JsonObject) -> list[tuple[str, str, Any]]:
    return [(call.id, call.name, call.parsed()) for call in read_calls(message)]
