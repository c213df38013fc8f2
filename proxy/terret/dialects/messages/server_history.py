"""Threads: the server keeps the system prompt, the tools and the turns, and each reply can be continued once."""

from terret.core.jsontext import JsonObject
from terret.core.request import Document
from terret.dialects.content import parts_of
from terret.dialects.messages.blocks import is_call, text_block
from terret.dialects.messages.editing import result_block
from terret.dialects.messages.request import is_result
from terret.dialects.server_history import Link, Mismatch, ServerHistory
from terret.dialects.splice import Splice
from terret.dialects.untyped_json import mapping, mappings, member, string


def _link(document: Document) -> Link:
    thread = mapping(member(document, "thread"))
    follows = string(thread.get("previous_message_id")) if thread.get("type") == "continue" else ""
    return Link(follows, kept=bool(thread), linear=bool(follows))


def _reconcile(splice: Splice, mismatch: Mismatch) -> None:
    """The server wants a message's tool results before its text."""
    splice.fields["thread"] = {**splice.member("thread"), "type": "continue", "previous_message_id": mismatch.reply}
    if not mismatch.changes_entries:
        return
    results = [result_block(mismatch.calls[at], text) | {"is_error": True} for at, text in mismatch.unrun.items()]
    words = parts_of(mismatch.remark)
    for at in range(splice.length):
        if (message := mapping(splice.entry(at))).get("role") != "user":
            break
        for block in parts_of(message.get("content")):
            call_id = string(block.get("tool_use_id"))
            if call_id in mismatch.unknown:
                words += _as_words(block, mismatch.unknown[call_id])
            elif call_id in mismatch.moved:
                results.append(block | {"tool_use_id": mismatch.calls[mismatch.moved[call_id]].get("id")})
            else:
                (results if is_result(block) else words).append(block)
        splice.drop(at)
    if results or words:
        splice.before.append({"role": "user", "content": results + words})


def _as_words(result: JsonObject, lead: str) -> list[JsonObject]:
    said = [block for block in parts_of(result.get("content")) if block.get("text") != ""]
    blocks = [text_block(lead), *said]
    if result.get("cache_control"):
        blocks[-1]["cache_control"] = result["cache_control"]
    return blocks


THREADS = ServerHistory(
    link=_link,
    link_keys=("thread",),
    carried=("system", "tools"),
    entries=lambda reply: [{"role": "assistant", "content": mappings(reply.get("content"))}],
    calls=lambda reply: list(filter(is_call, mappings(reply.get("content")))),
    reconcile=_reconcile,
)
