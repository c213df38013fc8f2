"""The reasoning and signatures that chat clients drop, and that some servers demand back."""

import re
from hashlib import sha256
from typing import Any

from terret.core.jsontext import JsonObject, dumps, loads
from terret.core.lru import Lru
from terret.dialects.chat.calls import read_calls
from terret.dialects.loose import mapping, mappings, string, text_of
from terret.upstreams.healing.mending import Entries, Mending
from terret.upstreams.healing.profiles import Demand

REMEMBERED = Demand.REASONING | Demand.SIGNATURES | Demand.THINKING_BLOCKS

UNSIGNED = "skip_thought_signature_validator"
"""Google's documented signature for a call that has none."""

_NO_REASONING = " "  # some DeepSeek models refuse an empty string
_BEFORE_SIGNATURES = re.compile(r"gemini-[12]\.")
_BYTES_PER_THOUGHT = 250


def signature_of(call: JsonObject) -> str:
    return string(mapping(mapping(call.get("extra_content")).get("google")).get("thought_signature"))


def signed(call: JsonObject, signature: str) -> JsonObject:
    extra = {**mapping(call.get("extra_content")), "google": {"thought_signature": signature}}
    return {**call, "extra_content": extra} if signature else call


class Thoughts:
    """`scope` keeps owners and upstreams apart."""

    def __init__(self, capacity: int = 32_000_000) -> None:
        self._kept: Lru[bytes, bytes] = Lru(capacity)

    def remember(self, scope: str, before: JsonObject, reply: JsonObject) -> None:
        thought = {
            "reasoning": _reasoning_of(reply),
            "signatures": list(map(signature_of, mappings(reply.get("tool_calls")))),
            "blocks": reply.get("thinking_blocks"),
        }
        key = _key(scope, before, reply)
        # The first is kept, since it may already stand in a prompt.
        if (thought["reasoning"] or thought["blocks"] or any(thought["signatures"] or ())) and not self._kept.get(key):
            self._kept.put(key, text := dumps(thought), len(text) + _BYTES_PER_THOUGHT)

    def restore(self, scope: str, messages: Entries, fields: JsonObject, mending: Mending) -> Entries:
        demands, model = mending.demands, string(_member(fields, "model"))
        reasons = Demand.REASONING in demands and _thinks(model, fields)
        signs = Demand.SIGNATURES in demands and not _BEFORE_SIGNATURES.search(model)
        blocks = Demand.THINKING_BLOCKS in demands
        healed = list(messages)
        for at, message in enumerate(messages):
            before, calls = messages[at - 1] if at else {}, mappings(message.get("tool_calls"))
            if message.get("role") != "assistant" or not (calls or before.get("role") == "tool"):
                continue
            no_reasoning = reasons and not message.get("reasoning_content")
            no_signature = signs and calls and not signature_of(calls[0])
            no_blocks = blocks and calls and not message.get("thinking_blocks")
            if not (no_reasoning or no_signature or no_blocks):
                continue
            thought = loads(self._kept.get(_key(scope, before, message)) or b"{}")
            added: JsonObject = {}
            if no_reasoning:
                added |= _reasoning(message, thought, mending)
            if no_signature:
                added |= _signatures(calls, thought, mending)
            if no_blocks and thought.get("blocks"):
                mending.did("reasoning")
                added["thinking_blocks"] = thought["blocks"]
            healed[at] = {**message, **added} if added else message
        return healed


def _reasoning(message: JsonObject, thought: JsonObject, mending: Mending) -> JsonObject:
    known = _reasoning_of(message) or thought.get("reasoning")
    if not known and message.get("reasoning_content") == "":
        return {}  # as the server gave it
    mending.did("reasoning" if known else "reasoning-placeholder")
    return {"reasoning_content": known or _NO_REASONING}


def _signatures(calls: Entries, thought: JsonObject, mending: Mending) -> JsonObject:
    """Of parallel calls, only the first needs one."""
    known = next(iter(thought.get("signatures", ())), "")
    mending.did("signature" if known else "signature-placeholder")
    return {"tool_calls": [signed(calls[0], known or UNSIGNED), *calls[1:]]}


def _reasoning_of(message: JsonObject) -> str:
    return string(message.get("reasoning_content")) or string(message.get("reasoning"))


def _member(fields: JsonObject, name: str) -> Any:
    return loads(fields.get(name, "null"))


def _thinks(model: str, fields: JsonObject) -> bool:
    if switch := mapping(_member(fields, "thinking")).get("type"):
        return bool(switch != "disabled")
    return model != "deepseek-chat" and _member(fields, "enable_thinking") is not False


def _key(scope: str, before: JsonObject, reply: JsonObject) -> bytes:
    """Some servers give every call one id, so the arguments and the message before count too."""
    calls = [(call.id, call.name, call.parsed()) for call in read_calls(reply)]
    said = calls or text_of(reply.get("content"), "").strip()
    return sha256(dumps([scope, text_of(before.get("content")), said], sort=True)).digest()
