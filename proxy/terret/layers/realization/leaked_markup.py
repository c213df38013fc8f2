"""Finds pieces of a call's own markup in its arguments, where a parser that lost its place has left them.

A value may be about markup, so a tag counts only where it is out of balance, and the conversation has not shown it.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from terret.core.findings import Finding
from terret.core.jsontext import JsonObject
from terret.core.tools import Tool
from terret.core.transcript import Entry
from terret.layers.context import LayerContext
from terret.layers.realization.formats.format import parameters_of
from terret.layers.realization.formats.wrappers import NAMESPACE, dangling_closer
from terret.layers.realization.schema_errors import shown

_TAG_NAME = rf"{NAMESPACE}(?:parameter|(?:arg|param)_(?:key|value)|invoke|function|(?:tool|function)_calls?)"
CALL_CLOSER = rf"</{_TAG_NAME}>"
_CALL_CLOSER = re.compile(CALL_CLOSER)
CALL_END_TOKEN = r"<[|｜]tool[▁_]calls?[▁_](?:section_)?end[|｜]>|<tool_call\|>"
_STRAY_TOKEN = re.compile(
    rf'\A(?:<\|"\|?>?|<(?:arg|param)_value>(?!.*</(?:arg|param)_value>))|(?:<\|"\|>|{CALL_END_TOKEN})\Z', re.DOTALL
)
_QUOTE_TOKENS = ('<|"|>', "<escape>")
_TAG = re.compile(rf"</?{_TAG_NAME}\b|<\||\A(?:parameter(?:=| name=)|/?arg_key>)")
_NEXT_KEY = re.compile(
    rf"""(?P<tag><{NAMESPACE}param(?:eter)?(?:=| name=) ?["']?|<(?:arg|param)_key>\s{{0,8}}|<\|"\|>,|<)"""
    r"(?P<key>[\w.\-]{1,128})"
)
_LONGEST_TAG = 140


def may_hold_markup(arguments: str) -> bool:
    return "<" in arguments or any(sign in arguments for sign in ("\\u003c", "\\u003C", "arg_key>", '"parameter='))


def is_quoted(text: str, entries: Sequence[Entry]) -> bool:
    """Whether the user or a tool has written this."""
    messages = (entry.message for entry in reversed(entries) if entry.message.role != "assistant")
    return any(text in said.text or any(text in result.text for result in said.results) for said in messages)


def without_quote_tokens(value: Any, context: LayerContext) -> Any:
    """Gemma quotes a string with a token, which some servers leave at both ends of the value."""
    if isinstance(value, dict):
        return {key: without_quote_tokens(member, context) for key, member in value.items()}
    if isinstance(value, list):
        return [without_quote_tokens(item, context) for item in value]
    for token in _QUOTE_TOKENS if isinstance(value, str) else ():
        quoted = value.startswith(token) and value.endswith(token) and value.count(token) == 2
        if quoted and not is_quoted(value, context.request.transcript.entries):
            return value[len(token) : -len(token)]
    return value


def markup_findings(arguments: JsonObject, tool: Tool, context: LayerContext) -> Iterator[Finding]:
    """A value that merely ends in a stray tag may be intended, so it is retried once and then accepted."""
    declared = parameters_of(tool).keys()
    for key, value in arguments.items():
        text = value if isinstance(value, str) else ""
        in_key = _TAG.search(key) if declared and key not in declared else None
        certain = key if in_key else _swallowed_key(key, text, declared - arguments.keys())
        stray = certain or _stray_end(key, text)
        if stray and (in_key or not is_quoted(stray, context.request.transcript.entries)):
            say = context.rules.wording.say("fault.markup", field=key[:_LONGEST_TAG], given=shown(stray))
            yield Finding("realization", "markup", "retry", say, once=not certain)


def _swallowed_key(key: str, text: str, missing: set[str]) -> str | None:
    """The opening of a parameter that the call lacks, where the value of `key` was to end."""
    openings = (found for found in _NEXT_KEY.finditer(text) if found["key"] in missing)
    if not missing or (opening := next(openings, None)) is None:
        return None
    before, after = text[: opening.start()], text[opening.end() :]
    closer = dangling_closer(before.rstrip(", \n"))
    if opening["tag"] == "<":  # any document may have such an element
        swallowed = closer == f"</{key}>"
    elif opening["tag"].startswith(_QUOTE_TOKENS[0]):
        swallowed = after.startswith(":") and _QUOTE_TOKENS[0] not in before
    else:
        swallowed = bool(closer) or (before.endswith("\n") and "<" not in before and "</" not in after)
    return opening[0] if swallowed else None


def _stray_end(key: str, text: str) -> str | None:
    """A tag at either end. One named after the parameter counts only alone, as the value may be a piece of HTML."""
    closer = dangling_closer(text)
    if closer and (_CALL_CLOSER.fullmatch(closer) or (closer == f"</{key}>" and text.count("<") == 1)):
        return closer
    token = _STRAY_TOKEN.search(text)
    return token[0] if token else None
