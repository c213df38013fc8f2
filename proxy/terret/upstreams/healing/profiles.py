"""What each kind of server refuses. docs/servers.md has the same table."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import reduce
from operator import or_

from yarl import URL

from terret.dialects.healing import Demand

NOTHING = Demand(0)

ANTHROPIC_SCHEMAS = Demand.OBJECT_SCHEMA | Demand.CURRENT_SCHEMA
_OPENAI_SCHEMAS = ANTHROPIC_SCHEMAS | Demand.ARRAY_ITEMS
_OLLAMA_SCHEMAS = Demand.CURRENT_SCHEMA | Demand.NO_BOOLEAN_SCHEMA
_GEMINI_SCHEMAS = Demand.OBJECT_SCHEMA | _OLLAMA_SCHEMAS | Demand.OPENAPI_SCHEMA
_LLAMA_CPP_SCHEMAS = Demand.NO_BOOLEAN_SCHEMA | Demand.GRAMMAR_SCHEMA
SCHEMA_DEMANDS = _OPENAI_SCHEMAS | _GEMINI_SCHEMAS | _LLAMA_CPP_SCHEMAS

_LOCAL = Demand.ARGUMENTS | Demand.PLAIN_TOOLS
_TEMPLATE = Demand.NO_DEVELOPER | Demand.ONE_SYSTEM

PROFILES = {
    "none": NOTHING,
    "openai": Demand.PAIRS | Demand.SHORT_IDS | _OPENAI_SCHEMAS,
    "anthropic": Demand.PAIRS | Demand.PLAIN_IDS | ANTHROPIC_SCHEMAS,
    "gemini": Demand.ARGUMENTS | Demand.PAIRS | Demand.SIGNATURES | _GEMINI_SCHEMAS,
    "deepseek": Demand.PAIRS | Demand.NO_DEVELOPER | Demand.REASONING,
    "mistral": Demand.ARGUMENTS | Demand.PAIRS | Demand.NINE_CHARACTER_IDS | Demand.NO_DEVELOPER | Demand.MISTRAL_ORDER,
    "llamacpp": _LOCAL | _LLAMA_CPP_SCHEMAS,
    "ollama": _LOCAL | _OLLAMA_SCHEMAS,
    "vllm": _LOCAL,
    "lmstudio": _LOCAL | _LLAMA_CPP_SCHEMAS,
    "qwen": _TEMPLATE,
    "gemma": _TEMPLATE | Demand.ALTERNATION,
    "reasoning": Demand.REASONING,
    "plain-tools": Demand.PLAIN_TOOLS,
}

_BY_ADDRESS = {
    "api.openai.com:*": "openai",
    "*.openai.azure.com:*": "openai",
    "api.anthropic.com:*": "anthropic",
    "generativelanguage.googleapis.com:*": "gemini",
    "api.deepseek.com:*": "deepseek",
    "*.mistral.ai:*": "mistral",
    "*:11434": "ollama",
}


def demands_of(names: Iterable[str]) -> Demand:
    return reduce(or_, (PROFILES[name] for name in names), NOTHING)


def usual_demands(url: URL | None) -> Demand:
    """The demands of the server that is known to live at this address."""
    address = f"{url.host}:{url.port}" if url else ""
    return demands_of(name for pattern, name in _BY_ADDRESS.items() if fnmatchcase(address, pattern))
