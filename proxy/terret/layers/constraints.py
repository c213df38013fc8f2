"""Constrained decoding: the JSON Schema that holds a reply to one call of a tool on offer.

llama.cpp, Ollama, vLLM and SGLang all turn a JSON Schema into a grammar. Such a grammar has no room for prose, so a
plain reply is a call too, of a *reply tool* that only the model sees. It is listed beside the others: a small model
that is free to write prose seldom makes a call, and one whose way out is not listed calls tools that do not fit.
"""

import json
import re
from itertools import count

from msgspec.structs import replace

from terret.core.findings import Realized, Repair
from terret.core.jsontext import JsonObject
from terret.core.request import Request
from terret.core.tools import Tool, Toolset
from terret.core.weak_cache import weak_cache
from terret.core.wording import Wording
from terret.layers.context import LayerContext
from terret.layers.contract.paths import split
from terret.layers.grammar_schema import grammar_schema, narrowed
from terret.layers.realization.schema import parameters_of

REPLY_FIELD = "text"

_REPLY_SCHEMA = {"type": "object", "properties": {REPLY_FIELD: {"type": "string"}}, "required": [REPLY_FIELD]}
_ANY_ARGUMENTS = {"type": "object", "additionalProperties": True}

_REFUSING_STATUSES = (400, 422, 500, 501)
_REFUSAL = re.compile(
    r"grammar|json[ _]?schema|schema (?:conversion|validation)|response[ _]format|text\.format|output_config"
    r"|structured[ _]outputs?|(?:guided|constrained)[ _](?:decoding|json)|failed to initialize samplers"
    r"|(?:invalid|unsupported) (?:schema|format)|required for format",
    re.IGNORECASE,
)


def can_constrain(request: Request, *, emulating: bool) -> bool:
    """A constraint must not replace the client's own format, shut out a tool unseen, or fight a prefilled reply."""
    entries = request.transcript.entries
    prefilled = bool(entries) and entries[-1].message.role == "assistant"
    unseen = request.tools.partial and not emulating
    return bool(request.tools) and request.output is None and not (prefilled or unseen)


def constrains_actions(context: LayerContext) -> bool:
    """The grammar has no room for a text agent's thoughts, so it is used only on a turn that steering narrows."""
    narrowing = context.narrowing
    if not (narrowing and context.syntax and context.rules.realization.constrain and context.acts("realization")):
        return False
    return context.request.output is None and (bool(narrowing.only) or not context.tools.partial)


def starts_constrained(context: LayerContext) -> bool:
    """A model with native tools writes its first attempt in its own form, which the server parses."""
    return context.constraining and (context.emulating or context.syntax is not None)


def reply_name(tools: Toolset) -> str:
    """The reply tool's name, which none of the client's tools has."""
    names = (f"reply{'_in_words' * length}" for length in count())
    return next(name for name in names if name not in tools)


def reply_tool(tools: Toolset, wording: Wording) -> Tool:
    return Tool(reply_name(tools), wording.say("constraint.reply-tool"), _REPLY_SCHEMA)


def reply_as_prose(realized: Realized, context: LayerContext) -> Realized | None:
    """A call of the reply tool that did not come as bare JSON: the server parsed it, or it was rescued from markup."""
    draft = realized.draft
    if len(draft.calls) != 1 or draft.calls[0].name != reply_name(context.tools) or realized.findings:
        return None
    if not isinstance(text := (draft.calls[0].parsed() or {}).get(REPLY_FIELD), str):
        return None
    said = f"{draft.text}\n\n{text}" if draft.text.strip() else text
    return Realized(replace(draft, text=said, calls=(), finish="stop"), (Repair("rescue", "a call of the reply tool"),))


def retry_instruction(context: LayerContext) -> str:
    """For a model that had native tools in its first attempt, and so has not been told the form."""
    key = "constraint.retry-call" if _demands_call(context) else "constraint.retry"
    return context.rules.wording.say(key, reply=reply_name(context.tools))


def call_schema(context: LayerContext) -> JsonObject:
    choice, narrowing = context.request.tool_choice, context.narrowing
    names = [name for name in context.tools if choice.mode != "none" and (not choice.names or name in choice.names)]
    branches = []
    for name in (narrowing and narrowing.only) or names:
        arguments = _arguments(context.tools).get(name, _ANY_ARGUMENTS)
        for path, limit in narrowing.parameters.get(name, {}).items() if narrowing else ():
            arguments = narrowed(arguments, split(path, arguments), limit)
        branches.append(_branch(name, arguments))
    if not (branches and _demands_call(context)):
        branches.append(_branch(reply_name(context.tools), grammar_schema(_REPLY_SCHEMA)))
    return {"anyOf": branches}


def refuses_constraint(status: int, error: JsonObject) -> bool:
    """Whether a model server's error is about the schema that it was to enforce."""
    return status in _REFUSING_STATUSES and _REFUSAL.search(json.dumps(error, default=str)) is not None


def _demands_call(context: LayerContext) -> bool:
    if (context.narrowing and context.narrowing.only) or (context.syntax and not context.syntax.answer):
        return True
    return context.request.tool_choice.mode == "required" or context.history.demands_call


@weak_cache(1)
def _arguments(tools: Toolset) -> dict[str, JsonObject]:
    schemas = {name: parameters_of(tool) or {"properties": {}} for name, tool in tools.items()}
    return {name: grammar_schema(schema) or _ANY_ARGUMENTS for name, schema in schemas.items()}


def _branch(name: str, arguments: JsonObject) -> JsonObject:
    properties = {"name": {"enum": [name]}, "arguments": arguments}
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
