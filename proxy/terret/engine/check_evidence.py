"""What a CHECK with no finding says about a call: the rules and the facts that bear on it.

Asked only to check, a small model repeats itself. Shown an example or a list of options, it copies from that. So
the rules are quoted without any sentence that holds a value, and the only values shown are facts of this conversation.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from terret.core.jsontext import JsonObject, dumps_text
from terret.core.messages import Call
from terret.core.tools import Tool
from terret.dialects.untyped_json import mapping, string
from terret.layers.context import LayerContext
from terret.layers.facts import has_word
from terret.layers.guards.variables import GuardVariables
from terret.layers.realization.schema import parameters_of
from terret.policy.expressions import EvaluationError

_MOST_RULES, _MOST_FACTS, _MOST_FIELDS, _LONGEST, _LONGEST_VALUE = 5, 3, 8, 300, 80

_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s+|\n")
_DEMAND = re.compile(r"\b(?:must|never|only|always|cannot|can't|don't|not|unless|before|should)\b", re.IGNORECASE)
_EXAMPLE = re.compile(
    r"\be\.g\b|\b(?:examples?|such as|for instance|like|one of|defaults?|as in)\b|[\"“{\[]|(?<!\w)'\w|: *\S+, "
    r"|\b(?=\w*\d)(?=\w*[^\W\d])\w{4,}",  # or an id, which has both letters and digits
    re.IGNORECASE,
)


def evidence_for(call: Call, context: LayerContext) -> str:
    say, tool = context.live.wording.say, context.tools.get(call.name) or Tool(call.name)
    arguments = {} if call.freeform else call.parsed() or {}
    declared = mapping(mapping(parameters_of(tool)).get("properties"))
    fields = {name: mapping(declared[name]) for name in arguments if name in declared}
    values = {name: text for name in islice(fields, _MOST_FIELDS) if (text := _plain(arguments[name]))}
    parts = [say("check.evidence")]
    if rules := list(islice(dict.fromkeys(_rules(tool, fields, context)), _MOST_RULES)):
        parts.append(say("check.contract", tool=tool.name, description=" ".join(rules)))
    parts += islice(dict.fromkeys(_facts(set(values.values()), context)), _MOST_FACTS)
    unseen = [name for name, text in values.items() if "enum" not in fields[name] and not _was_given(text, context)]
    if unseen:
        parts.append(say("check.unseen", fields=", ".join(f"`{name}`" for name in unseen)))
    return " ".join(parts)


def _plain(value: Any) -> str:
    """A number or a name, as text. Empty for anything that a model is expected to compose."""
    text = str(value) if isinstance(value, str | int | float) and not isinstance(value, bool) else ""
    return text if len(text) <= _LONGEST_VALUE and text.count(" ") < 3 else ""


def _rules(tool: Tool, fields: dict[str, JsonObject], context: LayerContext) -> Iterator[str]:
    """What the operator has noted on the tool, and then what the agent's own texts demand of it."""
    own = context.request.tools.get(tool.name) or tool
    yield from _sentences(tool.description.removeprefix(own.description))
    yield from filter(_DEMAND.search, _sentences(own.description))
    for name, schema in fields.items():
        yield from (
            f"`{name}`: {each}" for each in _sentences(string(schema.get("description"))) if _DEMAND.search(each)
        )
    for each in _sentences(context.request.system):
        if _DEMAND.search(each) and has_word(each, {tool.name.lower()}):
            yield each


def _sentences(text: str) -> Iterator[str]:
    """Those that hold nothing to copy."""
    pieces = (piece.strip(" -*\t\r") for piece in _SENTENCE_END.split(text))
    return (piece for piece in pieces if 0 < len(piece) <= _LONGEST and not _EXAMPLE.search(piece))


def _facts(values: set[str], context: LayerContext) -> Iterator[str]:
    """The policies' facts that are kept under one of the call's values."""
    for scope in context.live.scopes:
        for name, sources in scope.policy.sections.facts.items():
            with suppress(EvaluationError):
                known = GuardVariables(context, scope, "", [], None)["facts"][name]
                for key in sorted(values) if any(source.key for source in sources) else ():
                    if key in known and len(fact := dumps_text(_scalars(known[key]))) <= _LONGEST:
                        yield context.live.wording.say("check.fact", name=name, key=key, fact=fact)


def _scalars(fact: Any) -> Any:
    """A record without its nested parts, which are most of its length."""
    return (
        {key: part for key, part in fact.items() if not isinstance(part, dict | list)}
        if isinstance(fact, dict)
        else fact
    )


def _was_given(value: str, context: LayerContext) -> bool:
    request, spellings = context.request, {value.lower(), dumps_text(value)[1:-1].lower()}
    messages = (entry.message for entry in reversed(request.transcript.entries) if entry.message.role != "assistant")
    texts = (text for message in messages for text in (message.text, *(result.text for result in message.results)))
    return (
        request.remote_history
        or any(has_word(text, spellings) for text in texts)
        or has_word(request.system, spellings)
    )
