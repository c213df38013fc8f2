"""Edits to a Responses request."""

from collections.abc import Iterator, Sequence

from msgspec import Raw
from msgspec.structs import replace

from terret.core.edits import Branch, Constraint, Edit, Note, ReplaceEntry, Retool, SystemNote
from terret.core.jsontext import JsonObject, dumps, loads
from terret.core.request import Document
from terret.core.tools import Toolset
from terret.dialects.content import as_text, shortened, with_text
from terret.dialects.responses.branch import branch_items
from terret.dialects.responses.items import OWN_MARK, is_own, is_reasoning, user_words
from terret.dialects.responses.request import TEXT_RESULTS, items_naming, read_message, referent, tool_carriers
from terret.dialects.responses.tools import revised
from terret.dialects.splice import Splice
from terret.dialects.tool_definitions import offer
from terret.dialects.untyped_json import mapping, mappings, member, string


def write_request(document: Document, edits: Sequence[Edit]) -> bytes:
    own = {at: item for at, item in items_naming(document, [OWN_MARK]) if is_own(item)}
    lost = [at for at, item in own.items() if referent(item)]
    stranded = [at for place in own for at in _stranded_reasoning(document, place)]
    if not (edits or stranded or lost):
        return document.body
    splice = Splice(document)
    for at in (*stranded, *lost):
        splice.drop(at)
    for at in lost:
        _orphans_as_words(splice, at)
    following: dict[int, list[str]] = {}
    for edit in edits:
        match edit:
            case SystemNote():
                _add_to_system(splice, document, edit.text)
            case Note() if edit.limit:
                _shorten(splice.entry(edit.at), edit)
            case Note() if not _append(mapping(splice.entry(edit.at)), edit.text):
                following.setdefault(edit.at, []).append(edit.text)
            case Retool():
                _retool(splice, document, edit.tools)
            case ReplaceEntry():
                _rewrite(splice, edit)
            case Branch():
                splice.after += branch_items(document, edit)
            case Constraint():
                splice.nest("text", "format", {"type": "json_schema", "name": "call", "schema": edit.schema})
    _add_as_items(splice, following)
    return splice.body()


def _add_as_items(splice: Splice, following: dict[int, list[str]]) -> None:
    """An item that cannot hold text gets its notes in a user message after it."""
    for at, notes in following.items():
        note = {"role": "user", "content": "\n\n".join(notes)}
        splice.replace(at, Raw(dumps(splice.entry(at)) + b"," + dumps(note)))


def _stranded_reasoning(document: Document, place: int) -> Iterator[int]:
    """The positions of stored reasoning just before an item that Terret made, such as a denial or a rescued call.

    The server looks such reasoning up by its id, and refuses it without the item that really followed it.
    """
    for at in reversed(range(place)):
        before = mapping(loads(document.parts[at]))
        stored = is_reasoning(before) and not (before.get("encrypted_content") or before.get("content"))
        if not (stored or referent(before).startswith("rs_")):
            return
        yield at


def _orphans_as_words(splice: Splice, lost: int) -> None:
    """A reference to a call that Terret made and has forgotten is dropped, so the results after it have no call."""
    if referent(splice.entry(lost)).startswith("msg"):
        return
    heard = False
    for at in range(lost + 1, splice.length):
        item = mapping(splice.entry(at))
        if results := read_message(item).results:
            heard = True
            splice.replace(at, user_words(results[0].text, item.get("output")))
        elif heard or not is_own(item):
            return


def _append(item: JsonObject, text: str) -> bool:
    """Add text to an item, if it has a place for any. A screenshot has none."""
    if item.get("type") in TEXT_RESULTS:
        item["output"] = with_text(item.get("output"), text, "input_text")
    elif item.get("type") == "shell_call_output" and (runs := mappings(item.get("output"))):
        runs[-1]["stderr"] = with_text(runs[-1].get("stderr"), text)
    elif "content" in item and "role" in item:
        item["content"] = with_text(item["content"], text, _part_type(item["role"]))
    else:
        return False
    return True


def _shorten(item: JsonObject, note: Note) -> None:
    if item.get("type") in TEXT_RESULTS:
        item["output"] = shortened(item["output"], note)
    elif item.get("type") == "shell_call_output":
        outputs = [(run, key) for run in mappings(item["output"]) for key in ("stdout", "stderr") if run.get(key)]
        share = replace(note, limit=max(1, note.limit // len(outputs)))
        for run, key in outputs:
            if len(string(run[key])) > share.limit:
                run[key] = share.cut(run[key])


def _part_type(role: object) -> str:
    return "output_text" if role == "assistant" else "input_text"


def _add_to_system(splice: Splice, document: Document, text: str) -> None:
    """Many templates refuse a second system message, so the note joins the last of the leading ones if it can."""
    leading = None
    for at in range(len(document.parts)):
        item = mapping(splice.entry(at))
        if item.get("role") not in ("system", "developer"):
            break
        leading = item if "content" in item else leading
    if leading and not member(document, "instructions"):
        _append(leading, text)
    elif member(document, "prompt") and not member(document, "instructions"):  # they would replace the stored prompt's
        splice.before.append({"role": "developer", "content": text})
    else:
        splice.fields["instructions"] = with_text(splice.member("instructions"), text, "input_text")


def _retool(splice: Splice, document: Document, tools: Toolset) -> None:
    offer(splice, tools, revised)
    for at in tool_carriers(document):
        item = splice.entry(at)
        if "tools" in item:
            item["tools"] = revised(item["tools"], tools)
            if not item["tools"] and item["type"] == "additional_tools":
                splice.drop(at)


def _rewrite(splice: Splice, edit: ReplaceEntry) -> None:
    if edit.text is None:
        splice.drop(edit.at)
        return
    item = mapping(splice.entry(edit.at))
    content = item.get("output") if item.get("type") in TEXT_RESULTS else item.get("role") and item.get("content")
    content = as_text(content, edit.text, _part_type(edit.role))
    # The type is optional at OpenAI, but llama.cpp refuses an assistant's item without it.
    splice.replace(edit.at, {"type": "message", "role": edit.role, "content": content})
