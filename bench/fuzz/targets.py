"""The targets. Each makes one input from a random source, feeds it to a parser, and raises if a promise is broken."""

from collections.abc import Callable
from random import Random

from bench.fuzz import code, conversations, files, schemas, texts, turns

TARGETS: dict[str, Callable[[Random], None]] = {
    target.__name__: target
    for target in (
        texts.lenient_json,
        texts.formats,
        texts.server_sent_events,
        texts.complaints,
        texts.redaction,
        texts.cumulative_arguments,
        texts.json_size,
        code.shell,
        code.sql,
        code.sql_names,
        code.results,
        conversations.client_text,
        conversations.prose,
        conversations.text_actions,
        conversations.masks,
        conversations.resource_ids,
        schemas.tool_schemas,
        schemas.grammar_patterns,
        turns.requests,
        turns.model_words,
        turns.server_framing,
        files.policies,
        files.expressions,
        files.skills,
        files.imports,
        files.logs,
        files.controllers,
        files.configs,
        files.rule_books,
    )
}


def run_case(name: str) -> None:
    """A case is named TARGET/SEED/NUMBER, which is all that its input depends on."""
    TARGETS[name.partition("/")[0]](Random(name))
