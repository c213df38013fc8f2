"""A diagnosis in plain words."""

from typing import NamedTuple

from terret.offline.doctor.probes import LONG_PROMPT_WORDS, Diagnosis


class Verdict(NamedTuple):
    sound: bool | None
    """None if the probe could not tell."""
    words: str


_TOOLS = {
    "seen": Verdict(True, "The model sees the tools."),
    "dropped": Verdict(False, "The model does not see the tools: the server drops them without a word."),
    "refused": Verdict(False, "The model does not see the tools: the server refuses a request that has any."),
}
_CALLS = {
    "parsed": Verdict(True, "The server parses the model's calls."),
    "left-as-text": Verdict(False, "The server does not parse the model's calls: it leaves them as text."),
    "unreadable": Verdict(False, "The server failed to parse the model's call."),
    "none-made": Verdict(False, "No call came back, though one was plainly asked for."),
    "untested": Verdict(None, "Whether the server parses calls cannot be tested without tools."),
}
_HISTORY = {
    "shown": Verdict(True, "The model sees its own earlier calls."),
    "dropped": Verdict(False, "The model does not see its own earlier calls: the chat template drops them."),
    "refused": Verdict(False, "The server refuses a history that holds a call."),
    "untested": Verdict(None, "Whether the model sees its earlier calls cannot be tested without tools."),
}
_SCHEMA = {
    "enforced": Verdict(True, "The server enforces a JSON Schema."),
    "ignored": Verdict(False, "The server takes a JSON Schema, but does not enforce it."),
    "refused": Verdict(False, "The server refuses a JSON Schema."),
}
_LONG = f"a prompt of {LONG_PROMPT_WORDS:,} words"
_RAISE = "OLLAMA_CONTEXT_LENGTH for Ollama, --ctx-size for llama.cpp, Context Length in LM Studio"
_CONTEXT = {
    "whole": Verdict(True, f"The context is not cut: {_LONG} arrived whole."),
    "refused": Verdict(True, f"The context is not cut in silence: {_LONG} was refused as too long."),
    "cut": Verdict(
        False, f"The context is cut: the server dropped part of {_LONG}. No policy mends that: raise {_RAISE}."
    ),
    "unknown": Verdict(None, f"Whether the context is cut is unclear: the server did not count {_LONG}."),
}


def verdicts(diagnosis: Diagnosis) -> list[Verdict]:
    context = _CONTEXT[diagnosis.context]
    if diagnosis.context_tokens:
        context = context._replace(words=f"{context.words} It holds {diagnosis.context_tokens:,} tokens.")
    calling = _TOOLS[diagnosis.tools], _CALLS[diagnosis.calls], _HISTORY[diagnosis.history]
    return [*calling, _SCHEMA[diagnosis.schema], context]
