"""What each kind of server refuses. docs/servers.md has the same table."""

from collections.abc import Iterable
from enum import Flag, auto
from fnmatch import fnmatchcase
from functools import reduce
from operator import or_

from yarl import URL


class Demand(Flag):
    ARGUMENTS = auto()
    """Arguments in history are a JSON object."""
    PAIRS = auto()
    """Each call is followed by its result, and each result follows its call."""
    NINE_CHARACTER_IDS = auto()
    SHORT_IDS = auto()
    PLAIN_IDS = auto()
    NO_DEVELOPER = auto()
    ONE_SYSTEM = auto()
    MISTRAL_ORDER = auto()
    """No system message after a reply, no user message after a result, and no empty reply."""
    ALTERNATION = auto()
    REASONING = auto()
    SIGNATURES = auto()
    THINKING_BLOCKS = auto()
    PLAIN_TOOLS = auto()


NOTHING = Demand(0)

_LOCAL = Demand.ARGUMENTS | Demand.PLAIN_TOOLS
_TEMPLATE = Demand.NO_DEVELOPER | Demand.ONE_SYSTEM

PROFILES = {
    "none": NOTHING,
    "openai": Demand.PAIRS | Demand.SHORT_IDS,
    "anthropic": Demand.PAIRS | Demand.PLAIN_IDS,
    "gemini": Demand.ARGUMENTS | Demand.PAIRS | Demand.SIGNATURES,
    "deepseek": Demand.PAIRS | Demand.NO_DEVELOPER | Demand.REASONING,
    "mistral": Demand.ARGUMENTS | Demand.PAIRS | Demand.NINE_CHARACTER_IDS | Demand.NO_DEVELOPER | Demand.MISTRAL_ORDER,
    "llamacpp": _LOCAL,
    "ollama": _LOCAL,
    "vllm": _LOCAL,
    "lmstudio": _LOCAL,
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
    """Those of the server that is known to live at this address."""
    address = f"{url.host}:{url.port}" if url else ""
    return demands_of(name for pattern, name in _BY_ADDRESS.items() if fnmatchcase(address, pattern))
