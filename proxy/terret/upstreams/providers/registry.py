"""The providers that a config may name."""

from collections.abc import Mapping
from importlib.util import find_spec

from msgspec import Struct, field

from terret.dialects.healing import Demand
from terret.upstreams.healing.profiles import ANTHROPIC_SCHEMAS

_CLAUDE = Demand.ARGUMENTS | Demand.PAIRS | Demand.PLAIN_IDS | Demand.THINKING_BLOCKS | ANTHROPIC_SCHEMAS


class Provider(Struct, frozen=True):
    known_as: str
    """LiteLLM's name for it."""
    demands: Demand
    url: str = ""
    key_env: str = ""
    options: Mapping[str, str] = field(default_factory=dict)
    """LiteLLM's argument for each option of the config file."""
    modules: tuple[str, ...] = ("litellm",)

    @property
    def is_installed(self) -> bool:
        return all(map(_installed, self.modules))


PROVIDERS = {
    "anthropic": Provider("anthropic", _CLAUDE, "https://api.anthropic.com", "ANTHROPIC_API_KEY"),
    "gemini": Provider(
        "gemini", Demand.ARGUMENTS | Demand.PAIRS, "https://generativelanguage.googleapis.com", "GEMINI_API_KEY"
    ),
    "bedrock": Provider(
        "bedrock",
        _CLAUDE,
        options={"region": "aws_region_name", "aws_profile": "aws_profile_name", "role": "aws_role_name"},
        modules=("litellm", "boto3"),
    ),
    "vertex": Provider(
        "vertex_ai",
        _CLAUDE,
        options={"project": "vertex_project", "location": "vertex_location", "credentials_file": "vertex_credentials"},
        modules=("litellm", "google.auth"),
    ),
    "ollama": Provider(
        "ollama_chat",
        Demand.ARGUMENTS,
        "http://localhost:11434",
        options={"num_ctx": "num_ctx", "keep_alive": "keep_alive"},
    ),
}


def _installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ImportError:  # its parent package is missing
        return False
