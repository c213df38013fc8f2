"""Model servers' errors that Terret can act on: a call that they could not parse, a prompt too long, or refused tools.

A gateway such as LiteLLM puts the server's error, as JSON or as Python prints it, inside a message of its own.
"""

import ast
import re
import warnings
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from terret.core.jsontext import JsonObject, loads_object

_GROQ_CODE = "tool_use_failed"
_GROQ = re.compile(r"Failed to call a function\.|[Tt]ool call validation failed: ")
_OLLAMA = re.compile(r"error parsing tool call(?:: raw='(?P<quoted>.*)', err=)?", re.DOTALL)
_OLLAMA_XML = re.compile(
    r"(?:^|Exception - |failed to parse XML: )(?:XML syntax error on line \d|expected element type <function>)"
)
_OLLAMA_PARSERS = re.compile(
    r"(?:^|Exception - )(?:failed to parse (?:\w+ )?JSON(?: tool call)?: |invalid character '[^<]"
    r"|unexpected end of JSON|tool '[^']*' not found|mismatched arg_key|empty function name|parse \w+ call to )"
)
"""These pass on Go's own words, which Ollama also uses for a request that it cannot read."""
_UNQUOTED = re.compile(
    r"\b(?:[Mm]alformed|[Ii]ncomplete) (?:[\w.-]+ )?tool call\b"  # SGLang, Ollama
    r"|Invalid diff: "  # llama.cpp
    r"|Model produced invalid sequence as part of ToolUse"  # Bedrock
    r"|reply as failed \([^)]*(?i:malformed_(?:function|tool))"  # a stop reason of Gemini's or Bedrock's
)
_SGLANG_TYPES = ("malformed_tool_call", "incomplete_tool_call")
_LLAMA_CPP = re.compile(
    r"Failed to parse input at pos \d+(?:: (?P<quoted>.*))?|The model produced output that does not match the expected",
    re.DOTALL,
)
_ABOUT_HISTORY = "Failed to parse tool call arguments as JSON"
"""llama.cpp on a call that the client sent back. Asking again cannot fix it."""

_REFUSALS = re.compile(
    r"does not support tools"  # Ollama
    r"|param requires --jinja flag"  # llama.cpp
    r"|requires --(?:enable-auto-tool-choice|tool-call-parser)"  # vLLM
    r"|No endpoints found that support tool use"  # OpenRouter
    r"|does not support parameters: \[[^\]]{0,200}'tools'"  # LiteLLM
    r"|\b(?:tools|tool[ _](?:use|calling|calls)|function[ _]calling)['\"`]? (?:is |are )?not (?:supported|enabled)",
    re.IGNORECASE,
)

_OVERFLOW_CODES = (
    "context_length_exceeded",
    "exceed_context_size_error",
    "model_max_prompt_tokens_exceeded",
    "request_too_large",
    "string_above_max_length",
)
_OVERFLOW = re.compile(
    r"maximum (?:context|prompt|input|model) length"  # OpenAI, vLLM, DeepSeek, Mistral, OpenRouter, xAI
    r"|(?:prompt|input)(?: is)? too long"  # Anthropic, Bedrock, Ollama
    r"|(?:exceeds?|exceeded|longer than|greater than) (?:the |this )?(?:\S+ ){0,2}context (?:length|size|window|limit)"
    r"|context[ _](?:length|size|window)[ _](?:has been |was )?exceed|ContextWindowExceeded"
    r"|context (?:the )?overflows"  # LM Studio
    r"|too many (?:input tokens|tokens(?::| in ))"  # Bedrock, Cohere
    r"|input token count.{0,40}exceeds the maximum"  # Gemini
    r"|input tokens exceed the configured limit"  # OpenAI
    r"|reduce the length of the messages"  # Groq, Cerebras
    r"|exceeded model token limit"  # Moonshot
    r"|exceeds the maximum allowed (?:input )?length"  # SGLang
    r"|`inputs` (?:tokens \+ `max_new_tokens` must be|must have less than)"  # TGI
    r"|Range of input length should be",  # Alibaba
    re.IGNORECASE,
)
_COUNT = r"(\d{1,3}(?:,\d{3}){1,3}|\d{3,10})\b"
_CONTEXT = re.compile(
    rf"{_COUNT}(?: tokens)? maximum|(?:> |<= |less than |\[1, ){_COUNT}"
    rf"|(?:(?:context|maximum \w+(?: input)?) (?:length|size|window)|limit|allowed)"
    rf"(?: is| of| only|:)* \(?{_COUNT}(?! \+)",
    re.IGNORECASE,
)
_TOKENS = re.compile(rf"(?<![\w.-]){_COUNT}(?! characters)")

_GATEWAY_WORDS = re.compile(r"(?:Exception|Error code: \d{3}) - (?:b?(?P<quote>['\"]))?(?=\{)")
_GATEWAY_TAIL = re.compile(r"\.? ?(?:Received Model Group=|No fallback model group found)")
_MOST_WRAPPINGS = 4


class Overflow(Struct, frozen=True):
    """The prompt did not fit the model's context."""

    context: int = 0
    """The context's size in tokens, or 0 if the server does not say."""
    counts: tuple[int, ...] = ()
    """The other numbers that it gives. They may count the prompt, the room asked for the reply, or both."""


def complaint_in(error: JsonObject) -> str | None:
    """If the server says that it could not parse the model's call, what it quotes of the model's text."""
    for fields in reversed(list(_unwrapped(error))):
        message = _message(fields)
        if fields.get("code") == _GROQ_CODE:
            generation = fields.get("failed_generation")
            return generation if isinstance(generation, str) else ""
        if _ABOUT_HISTORY in message:
            return None
        if found := _OLLAMA.search(message) or _LLAMA_CPP.search(message):
            return found["quoted"] or ""
        if _OLLAMA_XML.search(message) or _GROQ.search(message) or fields.get("type") in _SGLANG_TYPES:
            return ""
        if _UNQUOTED.search(message) or _OLLAMA_PARSERS.search(message):
            return None if fields.get("type") == "invalid_request_error" else ""
    return None


def overflow_in(error: JsonObject) -> Overflow | None:
    for fields in reversed(list(_unwrapped(error))):
        message = _message(fields)
        if any(fields.get(key) in _OVERFLOW_CODES for key in ("code", "type")) or _OVERFLOW.search(message):
            if isinstance(context := fields.get("n_ctx"), int) and isinstance(fields.get("n_prompt_tokens"), int):
                return Overflow(context, (fields["n_prompt_tokens"],))  # llama.cpp
            found = _CONTEXT.search(message)
            context = int("".join(found.groups("")).replace(",", "")) if found else 0
            counts = (int(count.replace(",", "")) for count in _TOKENS.findall(message))
            return Overflow(context, tuple(count for count in counts if count != context))
    return None


def refuses_tools(error: JsonObject) -> bool:
    """Whether the server takes no `tools` for this model."""
    return any(_REFUSALS.search(_message(fields)) for fields in _unwrapped(error))


def _unwrapped(error: JsonObject) -> Iterator[JsonObject]:
    """The error's fields, then those of each error inside it."""
    body: JsonObject | None = error
    for _ in range(_MOST_WRAPPINGS):
        if body is None:
            return
        inner = body.get("error", body)
        fields = inner if isinstance(inner, dict) else {"message": inner}
        yield fields
        metadata = fields.get("metadata")  # OpenRouter keeps the provider's own error here
        raw = metadata.get("raw") if isinstance(metadata, dict) else None
        body = loads_object(raw) if isinstance(raw, str) else _body_in(_message(fields))


def _message(fields: JsonObject) -> str:
    message = fields.get("message")
    return _GATEWAY_TAIL.split(message, maxsplit=1)[0] if isinstance(message, str) else ""


def _body_in(message: str) -> JsonObject | None:
    found = _GATEWAY_WORDS.search(message)
    if found is None:
        return None
    body: Any = message[found.end() : message.rfind("}") + 1]
    if found["quote"]:
        printed = _literal(f"b{found['quote']}{body}{found['quote']}")
        body = printed.decode(errors="replace") if isinstance(printed, bytes) else body
    body = loads_object(body) or _literal(body)
    return body if isinstance(body, dict) else None


def _literal(text: str) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
