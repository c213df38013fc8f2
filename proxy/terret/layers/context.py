"""Everything that a layer may look at."""

from collections.abc import Mapping

from msgspec import Struct, field

from terret.core.consults import Consults
from terret.core.decisions import Mode
from terret.core.edits import Narrowing
from terret.core.findings import Finding
from terret.core.messages import Draft
from terret.core.request import Request
from terret.core.tools import Toolset
from terret.layers.history import History
from terret.policy.library.library import Library
from terret.policy.rules import Rules
from terret.policy.sections.actions import Actions


class Steering(Struct, frozen=True):
    """What the steering layer has decided for a turn, whether it is on or in shadow."""

    narrowing: Narrowing | None = None
    errors: tuple[Finding, ...] = ()
    """Of the rules that were passed over."""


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
    library: Library = field(default_factory=Library)
    """The skills of the pinned snapshot."""
    skill_choices: dict[str, str] = field(default_factory=dict)
    """The skills that a search by meaning chose, by the key of the user's message (`layers/skills.py`)."""
    arrivals: Mapping[str, int] = field(default_factory=dict)
    """The entry at which each tool arrived, of those that were not there from the start."""
    joined: int = 0
    """The first history entry that Terret could add to."""
    modes: Mapping[str, Mode] = field(default_factory=dict)
    """Each layer's mode in this turn."""
    enforces_deny: bool = False
    """Some policy has a `deny` guard, and the operator has not lifted those. They apply in every mode."""
    consults: Consults = field(default_factory=Consults)
    steering: Steering = Steering()
    before_rewrites: Draft | None = None
    """While a draft that was rewritten is judged, the draft as it was before."""
    alternatives: tuple[Rules, ...] = ()
    """What `live` would be under each other declared syntax that fits the request."""

    @property
    def history(self) -> History:
        """The conversation, read under the pinned rules. A guard reads it under its own policy's."""
        return History.of(self.request.transcript, self.rules.history)

    @property
    def syntax(self) -> Actions | None:
        """How the agent writes its actions, if it does so as text. Its tools then stand in for the request's."""
        return self.live.syntax

    @property
    def narrowing(self) -> Narrowing | None:
        """What steering holds this turn's calls to."""
        return self.steering.narrowing if self.acts("steering") else None

    def acts(self, layer: str) -> bool:
        return self.modes.get(layer) == "on"
