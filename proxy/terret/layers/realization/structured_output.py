"""Structured output: the reply's text must be JSON, and is repaired as arguments are."""

import re
from typing import Any

from msgspec.structs import replace

from terret.core.findings import Finding, Realized, Repair
from terret.core.jsontext import dumps_text
from terret.core.messages import Draft
from terret.core.request import OutputFormat
from terret.core.wording import Wording
from terret.layers.realization.calls import finding, unreadable
from terret.layers.realization.coercion import coerced
from terret.layers.realization.lenient_json import CutOffError, UnreadableError, read_strict, read_value, same
from terret.layers.realization.schema import Schema, schema_of, type_of
from terret.layers.realization.schema_errors import described, faults

_ANY_OBJECT = {"type": "object"}
_THOUGHT = re.compile(r"\s*+<(think|thinking)>.*?(?:</\1>|\Z)", re.DOTALL)
# Brackets in prose, as in `{name}` or `[see below]`, open no value.
_OPENING = re.compile(r"""\{\s*+(?:["'“}]|//|\w++\s*+:|\Z)|\[\s*+(?:["'{\[\]\d-]|\Z)""")
_GOES_ON = re.compile(r"""[\s}\]]*+,\s*+["'{\[]""")


def structured(draft: Draft, wanted: OutputFormat, wording: Wording) -> Realized:
    schema = schema_of(wanted.schema or _ANY_OBJECT)
    try:
        value, text = _answer(draft, schema)
    except UnreadableError as error:
        return Realized(draft, findings=(_unreadable(error, draft, schema, wording),))
    fitted = coerced(value, schema.root)
    repairs = (*([Repair("output", "JSON taken from the text")] if text != draft.text else []), *fitted.repairs)
    if repairs:
        draft = replace(draft, text=dumps_text(fitted.value) if fitted.repairs else text)
    return Realized(draft, repairs, tuple(finding("output", say) for _, say in faults(fitted.value, schema, wording)))


def _answer(draft: Draft, schema: Schema) -> tuple[Any, str]:
    """The one value in the reply, and its text as JSON."""
    try:
        value = read_strict(draft.text)
        if not isinstance(value, str) or "string" in schema.root.types:
            return value, draft.text
        text = value
    except UnreadableError:
        thought = _THOUGHT.match(draft.text)
        text = draft.text[thought.end() if thought else 0 :]
    if draft.finish == "length":
        raise CutOffError(len(text))
    found = [(value, written) for value, written in _values_in(text) if type_of(value) in schema.root.types]
    if not found or not all(same(found[0][0], value) for value, _ in found[1:]):
        raise UnreadableError(-1)
    value, written = found[0]
    try:
        return read_strict(written), written
    except UnreadableError:
        return value, dumps_text(value)


def _values_in(text: str) -> list[tuple[Any, str]]:
    """Every object and array. One that is broken spoils them all, or else a part of it could pass for the answer."""
    found, at = [], 0
    while opening := _OPENING.search(text, at):
        before = text[at : opening.start()]
        value, at = read_value(text, opening.start())
        if before.count("{") > before.count("}") or _GOES_ON.match(text, at):
            raise UnreadableError(at)
        found.append((value, text[opening.start() : at]))
    return found


def _unreadable(error: UnreadableError, draft: Draft, schema: Schema, wording: Wording) -> Finding:
    if isinstance(error, CutOffError):
        return finding("output", wording.say("fault.output-cut-off"))
    if type(error) is UnreadableError:
        return finding("output", wording.say("fault.output", allowed=described(schema, wording)))
    return replace(unreadable(error, draft.text, wording), kind="output")
