"""Edits to a Messages request."""

from collections.abc import Sequence

from msgspec.structs import replace

from terret.core.edits import Branch, Constraint, Edit, Note, ReplaceEntry, Retool, SystemNote
from terret.core.jsontext import JsonObject, loads
from terret.core.request import Document
from terret.dialects.content import parts_of, shortened, with_text
from terret.dialects.messages.blocks import THINKING_TYPES, UNSIGNED, is_call, text_block, with_draft
from terret.dialects.messages.request import continues_thread, is_result
from terret.dialects.messages.server_tools import caller_of, unfinished
from terret.dialects.messages.tools import retool
from terret.dialects.splice import Splice
from terret.dialects.untyped_json import mapping, mappings, string


def write_request(document: Document, edits: Sequence[Edit]) -> bytes:
    unsigned = UNSIGNED.encode() in document.body
    if not edits and not unsigned:
        return document.body
    splice = Splice(document)
    if unsigned:
        _drop_unsigned(splice, document)
    # Where a note stands depends on its entry as the client wrote it, and hiding a tool may change that entry.
    for edit in sorted(edits, key=lambda edit: isinstance(edit, Retool)):
        match edit:
            case SystemNote() if "system" in document.fields or not continues_thread(document):
                splice.fields["system"] = with_text(splice.member("system"), edit.text)
            case Note():
                _add_note(splice.entry(edit.at), edit, _server_work_before(document, edit.at))
            case Retool():
                retool(splice, document, edit.tools)
            case ReplaceEntry():
                _rewrite(splice, edit)
            case Branch():
                _ask_again(splice, edit)
            case Constraint():
                splice.nest("output_config", "format", {"type": "json_schema", "schema": edit.schema})
    return splice.body()


def _drop_unsigned(splice: Splice, document: Document) -> None:
    for at, part in enumerate(document.parts):
        message = mapping(splice.entry(at)) if UNSIGNED.encode() in bytes(part) else {}
        blocks = mappings(message.get("content"))
        if len(kept := [block for block in blocks if block.get("signature") != UNSIGNED]) < len(blocks):
            message["content"] = kept
            if not kept:
                splice.drop(at)


def _add_note(message: JsonObject, note: Note, spoken: Sequence[JsonObject]) -> None:
    """A message's note is a block of its own: clients turn strings into blocks and back as breakpoints move.

    A result that code will read takes no note, and while a server's tool waits, nothing may stand beside the results.
    """
    blocks = parts_of(message.get("content"))
    results = list(filter(is_result, blocks))
    for_code = [call.get("id") for call in spoken if caller_of(call)]
    roomy = [result for result in results if result.get("tool_use_id") not in for_code and _takes_text(result)]
    own = results[note.result] if note.result is not None and note.result < len(results) else None
    results_only = bool(results and (for_code or unfinished(spoken)))
    if own and note.limit:
        if own in roomy:
            own["content"] = shortened(own.get("content"), note)
    elif result := own if own in roomy else roomy[-1] if results_only and roomy else None:
        result["content"] = with_text(result.get("content"), note.text)
    elif not results_only:
        message["content"] = [*blocks, text_block(f"\n\n{note.text}" if blocks else note.text)]


def _takes_text(result: JsonObject) -> bool:
    return not any(part.get("type") in ("tool_reference", "search_result") for part in mappings(result.get("content")))


def _server_work_before(document: Document, at: int) -> list[JsonObject]:
    """The blocks of the model's message before this entry, if it may have used the server's tools."""
    part = bytes(document.parts[at - 1]) if at else b""
    uses = b'"server_tool_use"' in part or b'"tool_id"' in part
    return mappings(mapping(loads(part)).get("content")) if uses else []


def _ask_again(splice: Splice, branch: Branch) -> None:
    """Code that waits for a result lives in the reply's container. A resumption token is for its own request alone."""
    splice.after += _branch(branch, splice.after)
    if container := mapping(mapping(branch.reply).get("container")).get("id"):
        given = splice.member("container")
        splice.fields["container"] = {**given, "id": container} if isinstance(given, dict) else container
    mapping(splice.member("resumption")).pop("token", None)


def _rewrite(splice: Splice, edit: ReplaceEntry) -> None:
    blocks = parts_of(mapping(splice.entry(edit.at)).get("content"))
    inner = [part for block in blocks for part in (mappings(block.get("content")) if is_result(block) else [block])]
    thinking = [block for block in inner if block.get("type") in THINKING_TYPES]
    media = [block for block in inner if block.get("type") not in ("text", *THINKING_TYPES) and not is_call(block)]
    said = [*parts_of(edit.text), *media]
    if edit.text is None or not said:
        splice.drop(edit.at)
        return
    for block in blocks:
        if block.get("cache_control"):
            said[-1]["cache_control"] = block["cache_control"]
    role = "assistant" if edit.role == "assistant" else "user"
    splice.replace(edit.at, {"role": role, "content": [*thinking, *said]})


def _branch(branch: Branch, earlier: Sequence[JsonObject]) -> list[JsonObject]:
    """The draft goes back inside its own reply, whose thinking the server wants unchanged and in order."""
    taken = {block.get("id") for message in earlier for block in mappings(message["content"]) if is_call(block)}
    calls = (replace(call, id=f"{call.id}_{len(earlier)}") if call.id in taken else call for call in branch.draft.calls)
    draft = replace(branch.draft, calls=tuple(calls))  # no two calls in a request may share an id
    source = mappings(mapping(branch.reply).get("content"))
    blocks = [block for block in with_draft(source, draft, source) if not _refused(block)]
    while blocks and blocks[-1].get("type") in THINKING_TYPES:
        blocks.pop()
    spoken = [{"role": "assistant", "content": blocks}] if blocks else []
    if not draft.calls:
        return [*spoken, {"role": "user", "content": branch.answers[0]}]
    results = [result_block(*pair) for pair in zip(filter(is_call, blocks), branch.answers, strict=True)]
    return [*spoken, {"role": "user", "content": results}]


def _refused(block: JsonObject) -> bool:
    blank = block.get("type") == "text" and not string(block.get("text")).strip()
    return blank or block.get("signature") == UNSIGNED


def result_block(call: JsonObject, text: str) -> JsonObject:
    toolset = {"toolset_name": call["toolset_name"]} if call.get("toolset_name") else {}
    return {"type": "tool_result", "tool_use_id": call.get("id"), "content": text} | toolset
