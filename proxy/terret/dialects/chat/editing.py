"""Edits to a chat request."""

from collections.abc import Sequence
from typing import Any

from terret.core.edits import Branch, Constraint, Edit, Note, ReplaceEntry, Retool, SystemNote
from terret.core.jsontext import JsonObject
from terret.core.request import Document
from terret.core.tools import Toolset
from terret.dialects.chat.calls import uses_old_form, with_calls
from terret.dialects.chat.reply import REASONING_KEYS, message_of
from terret.dialects.chat.request import definition
from terret.dialects.content import as_text, shortened, with_text
from terret.dialects.splice import Splice
from terret.dialects.tool_definitions import redefine
from terret.dialects.untyped_json import mapping, mappings, string

_TOOL_FIELDS = ("tools", "tool_choice", "parallel_tool_calls", "functions", "function_call")
_SENT_BACK = (*REASONING_KEYS, "reasoning_details", "thinking_blocks", "extra_content")


def write_request(document: Document, edits: Sequence[Edit]) -> bytes:
    if not edits:
        return document.body
    splice = Splice(document)
    for edit in edits:
        match edit:
            case SystemNote():
                _append(_system_message(splice, len(document.parts)), edit.text)
            case Note() if edit.limit:
                splice.entry(edit.at)["content"] = shortened(splice.entry(edit.at)["content"], edit)
            case Note():
                _append(splice.entry(edit.at), edit.text)
            case Retool() if edit.tools:
                splice.retool("functions" if uses_old_form(document) else "tools", edit.tools, _revised)
            case Retool():
                splice.remove(*_TOOL_FIELDS)
            case ReplaceEntry(text=str(text)):
                content = as_text(mapping(splice.entry(edit.at)).get("content"), text)
                splice.replace(edit.at, {"role": edit.role, "content": content})
            case ReplaceEntry():
                splice.drop(edit.at)
            case Branch():
                splice.after += _branch(edit, uses_old_form(document))
            case Constraint():
                named = {"name": "call", "schema": edit.schema}
                splice.fields["response_format"] = {"type": "json_schema", "json_schema": named}
    return splice.body()


def _append(message: JsonObject, text: str) -> None:
    message["content"] = with_text(message.get("content"), text)


def _system_message(splice: Splice, length: int) -> JsonObject:
    """The last of the leading system messages. Many templates refuse a second one, so one is made only if none is."""
    found = splice.before[0] if splice.before else None
    for at in range(length):
        if mapping(splice.entry(at)).get("role") not in ("system", "developer"):
            break
        found = splice.entry(at)
    if found is None:
        splice.before.append(found := {"role": "system"})
    return mapping(found)


def _revised(listed: Any, tools: Toolset) -> list[JsonObject]:
    kept = []
    for wire in mappings(listed):
        defined = definition(wire)
        name = string(defined.get("name"))
        if tool := tools.get(name):
            redefine(defined, tool, "parameters")
        if tool or not name:
            kept.append(wire)
    return kept


def _branch(branch: Branch, old_form: bool) -> list[JsonObject]:
    draft, source = branch.draft, message_of(branch.reply or {})
    spoken = {"role": "assistant", "content": draft.text or None}
    spoken |= {key: source[key] for key in _SENT_BACK if source.get(key)}
    spoken = with_calls(spoken, draft.calls, source, old_form)
    if not draft.calls:
        return [spoken, {"role": "user", "content": branch.answers[0]}]
    if "function_call" in spoken:
        return [spoken, {"role": "function", "name": draft.calls[0].name, "content": branch.answers[0]}]
    answered = zip(draft.calls, branch.answers, strict=True)
    return [spoken, *({"role": "tool", "tool_call_id": call.id, "content": answer} for call, answer in answered)]
