"""What a turn leaves behind, for the log, the metrics and the store."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeVar

from msgspec import Struct

from terret.core.consults import Consulted
from terret.core.decisions import Action, Decision, Mode
from terret.core.edits import Edit
from terret.core.findings import Finding, Repair
from terret.core.messages import Draft, Usage
from terret.core.request import Document
from terret.core.transcript import Entry

T = TypeVar("T")

DEFAULT_OWNER = "default"

SegmentKind = Literal["work", "compacted", "subagent", "side"]
"""Ordinary work, work after a compaction, a subagent's work, or a side request such as a title."""

Ending = Literal["untouched", "mended", "unmended", "denied", "cut-off", "error", "cancelled"]
"""What the client got: the first reply as it was, a changed one, a faulty one as written, a denial, or no reply."""


class Episode(Struct, frozen=True):
    name: str
    owner: str = DEFAULT_OWNER
    task: str = ""
    parent: str = ""
    """The name of the episode that it forked from, or that started it as a subagent."""
    segment: int = 0
    segment_kind: SegmentKind = "work"
    held_out: bool | None = None
    """Whether `--holdout` left it in shadow. None if it was not part of such a trial."""


class Pin(Struct, frozen=True):
    """What a conversation's prompt edits depend on, besides its transcript."""

    snapshot: str
    """The digest of the policies, skills and wording."""
    joined: int = 0
    """The first history entry that Terret could add to."""
    origin: str = ""
    """In a fork, the name of the episode that the conversation began as."""


class Memo(Pin, frozen=True):
    """Something that was decided once for a conversation, and that its later turns need. It is stored as a pin is."""

    value: str = ""
    quotes: bool = False
    """It is JSON that holds conversation, so the store's rules for content apply."""


class Attempt(Struct, frozen=True):
    written: Draft
    draft: Draft
    """After rescue and repair."""
    repairs: tuple[Repair, ...]
    findings: tuple[Finding, ...]
    decision: Decision
    usage: Usage
    upstream: str = ""
    """The stronger model that was asked, or empty for the request's own."""
    constraint: Literal["", "sent", "refused"] = ""
    """Whether the server was asked to hold the reply to a schema, and whether it refused to."""

    @property
    def second_look(self) -> Action:
        """What became of the draft, whichever model looked again: an ESCALATE stands for a RETRY or for a CHECK."""
        if self.decision.action != "escalate":
            return self.decision.action
        return "retry" if any(found.objects and found.effect != "check" for found in self.findings) else "check"


class ModelCall(NamedTuple):
    model: str
    usage: Usage
    purpose: Literal["first", "extra", "verdict"]
    """All but the first are calls that Terret added: a later attempt, or a guard's question."""


def model_calls(model: str, attempts: Sequence[Attempt], answers: Sequence[Consulted]) -> list[ModelCall]:
    """A turn's bill, each call under the model that made it. `model` is the request's own."""
    calls = [ModelCall(a.upstream or model, a.usage, "extra" if at else "first") for at, a in enumerate(attempts)]
    return calls + [ModelCall(answer.model, answer.usage, "verdict") for answer in answers if answer.usage]


class TurnRecord(Struct, frozen=True):
    episode: Episode
    time: float
    """When the request came, in Unix seconds. Guards saw this time."""
    dialect: str
    model: str
    mode: Mode
    snapshot: str
    policies: tuple[str, ...]
    """The names of those that matched."""
    document: Document
    entries: Sequence[Entry]
    """The view of each of the document's parts."""
    edits: tuple[Edit, ...]
    """Those that are new in this turn, then its branches. Those of a layer in shadow were not applied."""
    attempts: tuple[Attempt, ...]
    released: Draft | None
    ending: Ending
    status: int
    shadowed: tuple[str, ...] = ()
    """Layers that only watched: their edits and repairs are recorded, and were not applied."""
    faults: tuple[str, ...] = ()
    """Layers that raised, and were passed over."""
    seconds: float = 0.0
    own_seconds: float = 0.0
    """Spent in Terret's code."""
    extra_seconds: float = 0.0
    """Spent waiting for attempts after the first."""
    healed: tuple[str, ...] = ()
    """The kinds of fault that were healed in the history, since the upstream would have refused them."""
    resumed: bool = False
    """Its first attempt is an earlier request's, which waited for a person and was billed then."""
    answers: tuple[Consulted, ...] = ()
    """What was consulted, so that a replay need not ask again."""
    revision: str = ""
    """Of the policies that were live, whose guards judged it. `snapshot` is of those that shaped its prompt."""
    error: str = ""
    """The message of the error that the client got in place of a reply."""


def across_attempts(each: Sequence[Sequence[T]]) -> Sequence[T]:
    """What a turn's attempts drew, for counting. A call that the model only repeats when asked again counts once."""
    if len(each) == 1:
        return each[0]
    most: Counter[T] = Counter()
    for some in each:
        most |= Counter(some)
    return list(most.elements())
