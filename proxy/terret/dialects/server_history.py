"""What a dialect tells of history that its server keeps.

The server keeps what the model wrote, and the client has what Terret released. Where the two differ, the client's
next request is written again for the server: a `Debt` says how.
"""

from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct, field

from terret.core.jsontext import JsonObject
from terret.core.request import Document
from terret.dialects.splice import Splice


class Link(Struct, frozen=True):
    """How a request is tied to what the server keeps."""

    follows: str = ""
    """The id of the reply or conversation that it goes on from."""
    kept: bool = False
    """Its reply can be continued in turn."""
    linear: bool = False
    """What it goes on from cannot be gone on from twice, so a retry must follow the draft that it rejects."""
    shared: bool = False
    """`follows` names a conversation, which keeps its id, and to which others may add unseen."""


class Mismatch(Struct, frozen=True):
    reply: str
    """The id of the server's reply that stands for the one that the client has."""
    calls: Sequence[JsonObject] = ()
    """That reply's calls, each of which the server wants answered."""
    unrun: Mapping[int, str] = field(default_factory=dict)
    """By place in `calls`, what to say of those that the client never got."""
    moved: Mapping[str, int] = field(default_factory=dict)
    """By the client's id for it, the place of a call that was released under another id, or as another type."""
    unknown: Mapping[str, str] = field(default_factory=dict)
    """By id, the released calls that the server is not waiting on, each with the words that lead in its result."""
    remark: str = ""
    """Words to go before the client's, when there is no call to carry them."""

    @property
    def changes_entries(self) -> bool:
        return bool(self.unrun or self.moved or self.unknown or self.remark)


class ServerHistory(Struct, frozen=True):
    link: Callable[[Document], Link]
    link_keys: tuple[str, ...]
    """The members that tie a request to earlier turns."""
    carried: tuple[str, ...]
    """The members that only the first request has, and that hold for all."""
    entries: Callable[[JsonObject], Sequence[JsonObject]]
    """A reply as history entries."""
    calls: Callable[[JsonObject], Sequence[JsonObject]]
    """A reply's calls, in the order of its draft's."""
    reconcile: Callable[[Splice, Mismatch], None]
    """Make a request follow the debt's reply, and answer exactly its calls."""
    referent: Callable[[JsonObject], str] | None = None
    """The id of the entry that this one stands for, if it is a reference."""
