"""Output items: which are prose, and how to write a draft's prose and calls into a list of them."""

from collections.abc import Sequence
from functools import partial
from hashlib import blake2b

from terret.core.jsontext import JsonObject, utf8
from terret.core.messages import Call, Draft
from terret.core.request import Document
from terret.dialects.content import other_parts
from terret.dialects.part_layout import PartLayout, shared_length
from terret.dialects.responses.calls import APPROVAL, is_call, read_call, write_call
from terret.dialects.responses.request import tool_carriers
from terret.dialects.responses.tools import call_templates
from terret.dialects.untyped_json import count, mapping, mappings, member, string, without

OWN_MARK = "_terret"
_ID_PREFIXES = {"function_call": "fc", "custom_tool_call": "ctc"}


def own_id(prefix: str, *seeds: str) -> str:
    """An id for something that Terret made. It is marked, since the server does not know it."""
    return f"{prefix}{OWN_MARK}{blake2b(utf8(' '.join(seeds)), digest_size=16).hexdigest()}"


def is_own(item: JsonObject) -> bool:
    return OWN_MARK in string(item.get("id"))


def is_reasoning(item: JsonObject) -> bool:
    return item.get("type") == "reasoning"


def _part_prose(part: JsonObject) -> str | None:
    return string(part.get("text")) if part.get("type") in ("output_text", "text") else None


def text_part(text: str) -> JsonObject:
    return {"type": "output_text", "text": text, "annotations": []}


def _reworded_part(part: JsonObject, text: str) -> JsonObject | None:
    """Annotations point into the text, so those beyond its unchanged start go."""
    if not text:
        return None
    same = shared_length(string(part.get("text")), text)
    notes = [
        note for note in mappings(part.get("annotations")) if count(note.get("end_index", note.get("index"))) <= same
    ]
    return {**part, "text": text, "annotations": notes} | ({"logprobs": []} if part.get("logprobs") else {})


PARTS = PartLayout(lambda _part: False, _part_prose, _reworded_part, text_part)


def prose(item: JsonObject) -> str | None:
    return PARTS.text(mappings(item.get("content"))) if item.get("type") == "message" else None


def _reworded(item: JsonObject, text: str) -> JsonObject | None:
    content = PARTS.rebuilt(mappings(item.get("content")), text)
    return {**item, "content": content} if content else None


def _message(response_id: str, text: str) -> JsonObject:
    name = own_id("msg", response_id, text)
    return {"id": name, "type": "message", "status": "completed", "role": "assistant", "content": [text_part(text)]}


def user_words(text: str, output: object = None) -> JsonObject:
    """A user message, with the images and files of a result's output."""
    media = other_parts(output)
    if screen := mapping(output).get("image_url"):
        media.append({"type": "input_image", "image_url": screen, "detail": "auto"})
    return {"role": "user", "content": [{"type": "input_text", "text": text}, *media] if media else text}


def items_layout(response_id: str) -> PartLayout:
    return PartLayout(is_call, prose, _reworded, partial(_message, response_id))


def call_items(document: Document, draft: Draft, source: Sequence[JsonObject], response_id: str) -> list[JsonObject]:
    """A draft's calls as items. Each keeps the other fields of its origin in `source`."""
    origins = list(filter(is_call, source))
    items: list[JsonObject] = []
    templates = None
    for at, call in enumerate(draft.calls):
        template = {} if call.origin is None else origins[call.origin]
        if not _fits(call, template):
            if templates is None:
                added = (item.get("tools") for item in tool_carriers(document).values())
                templates = call_templates([member(document, "tools"), *added])
            template = _redirected(call, template, templates)
        item = write_call(call, template)
        if not item.get("id") or any(item["id"] == earlier["id"] for earlier in items):
            item = renamed(item, response_id, at)
        items.append(item)
    return items


def renamed(item: JsonObject, response_id: str, place: int) -> JsonObject:
    if item["type"] == APPROVAL:  # its id is what the client answers to
        return item
    prefix = _ID_PREFIXES.get(item["type"], "item")
    return {**item, "id": own_id(prefix, response_id, string(item.get("call_id")), str(place))}


def _fits(call: Call, origin: JsonObject) -> bool:
    return bool(origin) and ((read := read_call(origin)).name, read.freeform) == (call.name, call.freeform)


def _redirected(call: Call, origin: JsonObject, templates: dict[str, JsonObject]) -> JsonObject:
    """The fields for a call that was rescued or renamed: its tool decides its type and namespace."""
    template = templates.get(call.name) or {"type": "function_call"}
    if call.freeform or template["type"] == "custom_tool_call":
        template = {**template, "type": "custom_tool_call" if call.freeform else "function_call"}
    if origin.get("type") == template["type"]:
        return without(origin, "namespace") | template
    return {**template, "status": "completed"}
