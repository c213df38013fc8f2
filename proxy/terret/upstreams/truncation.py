"""Noticing that a server cuts prompts short without a word, as Ollama does past its context length."""

from terret.core.record import TurnRecord
from terret.core.request import Request

ADVICE = (
    "The model server counts far fewer prompt tokens than it was sent, so it is probably cutting the prompt short. "
    "Raise its context length: OLLAMA_CONTEXT_LENGTH or num_ctx for Ollama, --ctx-size for llama.cpp, "
    "Context Length in LM Studio."
)

_SMALLEST_CONTEXT = 1000
_BYTES_PER_TOKEN = 5
_ASKS_FOR_IT = ("truncation", "context_management", "truncate_prompt_tokens", "transforms")


def is_cut_short(request: Request, record: TurnRecord) -> bool:
    """Text has at least as many tokens as words, so this errs towards silence."""
    tokens, document = record.attempts[0].usage.prompt if record.attempts else 0, record.document
    if tokens < _SMALLEST_CONTEXT or len(document.body) < tokens * _BYTES_PER_TOKEN:
        return False
    if any(name in document.fields for name in _ASKS_FOR_IT):
        return False
    messages = [entry.message for entry in record.entries if entry.message.role != "system"]
    texts = [request.system, *(each.text for each in messages), *(r.text for each in messages for r in each.results)]
    return sum(map(len, texts)) > tokens * _BYTES_PER_TOKEN and sum(len(text.split()) for text in texts) > tokens
