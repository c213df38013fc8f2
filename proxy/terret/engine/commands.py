"""What the engine is given, and what it asks its driver to do."""

from collections.abc import Callable, Mapping

from msgspec import Struct, field
from msgspec.structs import replace

from terret.control.controllers import RULES, Controller
from terret.core.consults import Question, Recorded
from terret.core.decisions import Mode
from terret.core.record import Episode
from terret.engine.escalation import ExpertOffer
from terret.policy.snapshot import Snapshot


class TurnConfig(Struct, frozen=True):
    """Everything from outside the request that a turn depends on."""

    episode: Episode
    pinned: Snapshot
    live: Snapshot
    joined: int = 0
    arrivals: Mapping[str, int] = field(default_factory=dict)
    """The entry at which each tool arrived, of those that were not there from the start."""
    result_limits: Mapping[int, int] = field(default_factory=dict)
    """How far the results of each earlier model turn were shortened, if they were."""
    headers: Mapping[str, str] = field(default_factory=dict)
    now: float = 0.0
    mode: Mode = "on"
    denials_lifted: bool = False
    """The operator's own mode is not `on`. No other mode lifts a deny guard."""
    emulate_tools: bool = False
    controller: Controller = RULES
    advisor: Controller | None = None
    explore: float = 0.0
    draw: Callable[[], float] = lambda: 0.0
    """A fresh random number from 0 to 1."""
    trial: int = 0
    expert: ExpertOffer | None = None
    answers: Recorded | None = None
    """Recorded answers. With these the turn gives no `Consult`, and any other question has no answer."""

    def scoped(self) -> "TurnConfig":
        """With only the policies that are for this client, and without what the operator has withdrawn."""
        live = self.live.for_client(self.episode.owner)
        pinned = live.withdrawn_from(self.pinned.for_client(self.episode.owner))
        return self if live is self.live and pinned is self.pinned else replace(self, live=live, pinned=pinned)


class Ask(Struct, frozen=True):
    """Send this to the model, and report what comes back."""

    body: bytes
    upstream: str = ""
    """The expert's name, or empty for the request's own model."""


class Consult(Struct, frozen=True):
    """Get the answer to this question, and report it."""

    question: Question
    held: bytes = b""
    """For an approval, which may outlast the request: what `Turn.resume` needs to go on from here."""


class Send(Struct, frozen=True):
    """The turn is over. Give the client this reply or, if it is `streamed`, these last events."""

    body: bytes
    status: int = 200
    streamed: bool = False
    verbatim: bool = False
    """It is the model server's own body, with its own content type."""
    final: bool = False
    """It is an error that asking again will not fix."""


Command = Ask | Consult | Send
