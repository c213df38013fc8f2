"""A withheld draft and Terret's answer to it, as input items that the server accepts."""

from itertools import pairwise

from terret.core.edits import Branch
from terret.core.jsontext import JsonObject
from terret.core.messages import Call
from terret.core.request import Document
from terret.dialects.responses.calls import APPROVAL, is_call, write_call
from terret.dialects.responses.items import call_items, is_own, is_reasoning, items_layout, prose
from terret.dialects.untyped_json import mapping, mappings, member, string, without


def branch_items(document: Document, branch: Branch) -> list[JsonObject]:
    reply, draft = mapping(branch.reply), branch.draft
    source, name = mappings(reply.get("output")), string(reply.get("id"))
    calls, answers = [], []
    for call, item, text in zip(draft.calls, call_items(document, draft, source, name), branch.answers, strict=False):
        answer = result_item(call, item, text)
        if answer is None:  # its result cannot be text, so it goes back as a function's call
            item = write_call(call, {"type": "function_call"})
            answer = result_item(call, item, text)
        calls.append(item)
        answers.append(mapping(answer))
    spoken = _acceptable(items_layout(name).rebuilt(source, draft.text, calls), source, document)
    return spoken + (answers or [{"role": "user", "content": branch.answers[0]}])


def result_item(call: Call, item: JsonObject, text: str) -> JsonObject | None:
    result = {"type": f"{item['type']}_output", "call_id": call.id}
    match item["type"]:
        case "function_call" | "custom_tool_call":
            return result | {"output": text} | ({"caller": item["caller"]} if item.get("caller") else {})
        case "apply_patch_call":
            return result | {"status": "failed", "output": text}
        case "shell_call":
            return result | {"output": [{"stdout": "", "stderr": text, "outcome": {"type": "exit", "exit_code": 1}}]}
        case "mcp_approval_request":
            return {"type": "mcp_approval_response", "approval_request_id": call.id, "approve": False, "reason": text}
    return None


def _acceptable(items: list[JsonObject], source: list[JsonObject], document: Document) -> list[JsonObject]:
    """OpenAI takes a reasoning item back only if it can read it, and only with the item that followed it.

    If one has to go, all do, and so do the ids that tie the other items to them. Reasoning in plain text comes from
    servers that have no such rule, and that want it back.
    """
    stored = member(document, "store") is not False
    followers = {string(item.get("id")): after.get("id") for item, after in pairwise(source)}
    sealed = [
        (item, after)
        for item, after in pairwise([*items, {}])
        if is_reasoning(item) and not mappings(item.get("content"))
    ]
    intact = all(
        (stored or item.get("encrypted_content")) and after and after.get("id") == followers.get(string(item.get("id")))
        for item, after in sealed
    )
    if intact:
        return [_anonymous(item) if is_own(item) else item for item in items]
    return [_anonymous(item) for item in items if is_call(item) or prose(item)]


def _anonymous(item: JsonObject) -> JsonObject:
    if (text := prose(item)) is not None:
        phase = {"phase": item["phase"]} if item.get("phase") else {}
        return {"type": "message", "role": "assistant", "content": text} | phase
    return item if item["type"] == APPROVAL else without(item, "id")
