"""Model servers' errors that are about tool calls: a call that they could not parse, or tools that they refuse.

A gateway such as LiteLLM puts the server's error, as JSON or as Python prints it, inside a message of its own.
"""

import ast
import re
import warnings
from collections.abc import Iterator
from typing import Any

from terret.core.jsontext import JsonObject, loads_object

_GROQ_CODE = "tool_use_failed"
_GROQ = re.compile(r"Failed to call a function\.|[Tt]ool call validation failed: ")
_OLLAMA = re.compile(r"error parsing tool call(?:: raw='(?P<quoted>.*)', err=)?", re.DOTALL)
_OLLAMA_XML = re.compile(
    r"(?:^|Exception - |failed to parse XML: )(?:XML syntax error on line \d|expected element type <function>)"
)
_LLAMA_CPP = re.compile(
    r"Failed to parse input at pos \d+(?:: (?P<quoted>.*))?|The model produced output that does not match the expected",
    re.DOTALL,
)
_ABOUT_HISTORY = "Failed to parse tool call arguments as JSON"
"""llama.cpp on a call that the client sent back. Asking again cannot mend it."""

_REFUSALS = re.compile(
    r"does not support tools"  # Ollama
    r"|param requires --jinja flag"  # llama.cpp
    r"|requires --(?:enable-auto-tool-choice|tool-call-parser)"  # vLLM
    r"|No endpoints found that support tool use"  # OpenRouter
    r"|does not support parameters: \[[^\]]{0,200}'tools'"  # LiteLLM
    r"|\b(?:tools|tool[ _](?:use|calling|calls)|function[ _]calling)['\"`]? (?:is |are )?not (?:supported|enabled)",
    re.IGNORECASE,
)

_GATEWAY_WORDS = re.compile(r"(?:Exception|Error code: \d{3}) - (?:b?(?P<quote>['\"]))?(?=\{)")
_GATEWAY_TAIL = re.compile(r"\.? ?(?:Received Model Group=|No fallback model group found)")
_MOST_WRAPPINGS = 4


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
        if _OLLAMA_XML.search(message) or _GROQ.search(message):
            return ""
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
        body = _body_in(_message(fields))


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
