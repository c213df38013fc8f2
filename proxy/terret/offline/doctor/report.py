"""A diagnosis in plain words."""

from typing import NamedTuple

from terret.offline.doctor.probes import LONG_PROMPT_WORDS, Diagnosis


class ProbeVerdict(NamedTuple):
    sound: bool | None
    """None if the probe could not tell."""
    words: str


_TOOLS = {
    "seen": ProbeVerdict(True, "The model sees the tools."),
    "dropped": ProbeVerdict(False, "The model does not see the tools: the server drops them without a word."),
    "refused": ProbeVerdict(False, "The model does not see the tools: the server refuses a request that has any."),
}
_CALLS = {
    "parsed": ProbeVerdict(True, "The server parses the model's calls."),
    "left-as-text": ProbeVerdict(False, "The server does not parse the model's calls: it leaves them as text."),
    "unreadable": ProbeVerdict(False, "The server failed to parse the model's call."),
    "none-made": ProbeVerdict(False, "No call came back, though one was plainly asked for."),
    "untested": ProbeVerdict(None, "Whether the server parses calls cannot be tested without tools."),
}
_HISTORY = {
    "shown": ProbeVerdict(True, "The model sees its own earlier calls."),
    "dropped": ProbeVerdict(False, "The model does not see its own earlier calls: the chat template drops them."),
    "refused": ProbeVerdict(False, "The server refuses a history that holds a call."),
    "untested": ProbeVerdict(None, "Whether the model sees its earlier calls cannot be tested without tools."),
}
_SCHEMA = {
    "enforced": ProbeVerdict(True, "The server enforces a JSON Schema."),
    "ignored": ProbeVerdict(False, "The server takes a JSON Schema, but does not enforce it."),
    "refused": ProbeVerdict(False, "The server refuses a JSON Schema."),
}
_LONG = f"a prompt of {LONG_PROMPT_WORDS:,} words"
_RAISE = "OLLAMA_CONTEXT_LENGTH for Ollama, --ctx-size for llama.cpp, Context Length in LM Studio"
_CONTEXT = {
    "whole": ProbeVerdict(True, f"The context is not cut: {_LONG} arrived whole."),
    "refused": ProbeVerdict(True, f"The context is not cut in silence: {_LONG} was refused as too long."),
    "cut": ProbeVerdict(
        False, f"The context is cut: the server dropped part of {_LONG}. No policy mends that: raise {_RAISE}."
    ),
    "last-message-only": ProbeVerdict(
        False,
        "The model sees only the last message, however short the conversation. No policy mends that: give it a chat "
        "template (TEMPLATE in Ollama's Modelfile), and run this again.",
    ),
    "unknown": ProbeVerdict(None, f"Whether the context is cut is unclear: the server did not count {_LONG}."),
}


def verdicts(diagnosis: Diagnosis) -> list[ProbeVerdict]:
    context = _CONTEXT[diagnosis.context]
    if diagnosis.context_tokens:
        context = context._replace(words=f"{context.words} It holds {diagnosis.context_tokens:,} tokens.")
    calling = _TOOLS[diagnosis.tools], _CALLS[diagnosis.calls], _HISTORY[diagnosis.history]
    return [*calling, _SCHEMA[diagnosis.schema], context]
