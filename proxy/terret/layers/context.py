"""Everything that a layer may look at."""

from msgspec import Struct

from terret.core.request import Request
from terret.core.tools import Toolset
from terret.policy.rules import Rules


class LayerContext(Struct, frozen=True):
    request: Request
    rules: Rules
    """From the conversation's pinned snapshot. Whatever edits the prompt reads these."""
    live: Rules
    """From the current snapshot. Guards leave the prompt alone, so they read these and follow a reload at once."""
    tools: Toolset
    """The request's tools under the contract: what the model is told, and what is enforced."""
    client: str = "default"
    now: float = 0.0
    """Unix seconds."""
    emulating: bool = False
    """Tools are written into the prompt, so calls come back as text."""
    constraining: bool = False
    """The server can be asked to hold this request's replies to one call, written as JSON."""
