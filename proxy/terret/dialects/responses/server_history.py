"""Stored responses, conversations and references to their items."""

from msgspec import Raw

from terret.core.jsontext import JsonObject, dumps
from terret.core.messages import Result
from terret.core.request import Document
from terret.dialects.responses.branch import result_item
from terret.dialects.responses.calls import is_call, read_call
from terret.dialects.responses.items import user_words
from terret.dialects.responses.request import read_message, referent
from terret.dialects.server_history import Link, Mismatch, ServerHistory
from terret.dialects.splice import Splice
from terret.dialects.untyped_json import mapping, mappings, member, string

# A computer call takes no result but a screenshot. This one is a single blank pixel.
_NO_SCREEN = (
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGP4DwABAQEAsTj2FAAAAABJRU5ErkJggg=="
)


def _link(document: Document) -> Link:
    given = member(document, "conversation")
    if conversation := string(given) or string(mapping(given).get("id")):
        return Link(conversation, kept=True, linear=True, shared=True)
    return Link(string(member(document, "previous_response_id")), kept=member(document, "store") is not False)


def _reconcile(splice: Splice, mismatch: Mismatch) -> None:
    if splice.member("previous_response_id"):
        splice.fields["previous_response_id"] = mismatch.reply
    if not mismatch.changes_entries:
        return
    splice.before += (item for at, text in mismatch.unrun.items() for item in _answering(mismatch.calls[at], text))
    splice.before += [user_words(mismatch.remark)] if mismatch.remark else []
    awaited = {*mismatch.unknown, *mismatch.moved}  # models reuse ids, and a retry's own results come later
    for at in range(splice.length):
        item = mapping(splice.entry(at))
        for result in read_message(item).results:
            if result.call_id in awaited:
                awaited.remove(result.call_id)
                splice.replace(at, Raw(b",".join(map(dumps, _for_server(item, result, mismatch)))))


def _for_server(item: JsonObject, result: Result, mismatch: Mismatch) -> list[JsonObject]:
    if result.call_id in mismatch.unknown:
        return [user_words(f"{mismatch.unknown[result.call_id]}\n{result.text}", item.get("output"))]
    call = mismatch.calls[mismatch.moved[result.call_id]]
    if item["type"] == f"{call['type']}_output":
        return [item | {"call_id": call.get("call_id")}]
    return _answering(call, result.text)


def _answering(call: JsonObject, text: str) -> list[JsonObject]:
    if result := result_item(read_call(call), call, text):
        return [result]
    result = {"type": f"{call['type']}_output", "call_id": call.get("call_id")}
    match call["type"]:
        case "computer_call":
            return [result | {"output": {"type": "computer_screenshot", "image_url": _NO_SCREEN}}, user_words(text)]
        case "tool_search_call":
            return [result | {"type": "tool_search_output", "execution": "client", "tools": []}, user_words(text)]
    return [result | {"output": text}]


STORED = ServerHistory(
    link=_link,
    link_keys=("previous_response_id", "conversation"),
    carried=(),
    entries=lambda reply: mappings(reply.get("output")),
    calls=lambda reply: list(filter(is_call, mappings(reply.get("output")))),
    reconcile=_reconcile,
    referent=referent,
)
