"""Conversations whose history the model server keeps.

The server keeps what the model wrote, and the client has what Terret released. A `Mismatch` lists the differences, so
that the client's next request can be rewritten to fit what the server has.
"""

from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct, field

from terret.core.jsontext import JsonObject
from terret.core.request import Document
from terret.dialects.splice import Splice


class Link(Struct, frozen=True):
    """How a request is tied to what the server keeps."""

    follows: str = ""
    """The id of the reply or conversation that it continues."""
    kept: bool = False
    """The server will keep this request's reply too."""
    linear: bool = False
    """A reply can be continued only once, so a retry must continue from the draft that it rejects."""
    shared: bool = False
    """`follows` names a conversation, which keeps its id, and to which others may add unseen."""


class Mismatch(Struct, frozen=True):
    reply: str
    """The id of the server's version of the reply that the client has."""
    calls: Sequence[JsonObject] = ()
    """That reply's calls, each of which the server wants answered."""
    unrun: Mapping[int, str] = field(default_factory=dict)
    """The result to send for each call that the client never got, by its index in `calls`."""
    moved: Mapping[str, int] = field(default_factory=dict)
    """For calls released under another id or type: the index in `calls`, by the id that the client has."""
    unknown: Mapping[str, str] = field(default_factory=dict)
    """For released calls that the server does not know: the text that introduces the result, by call id."""
    remark: str = ""
    """Text to put before the client's message, when there is no call whose result could hold it."""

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
    """Make a request follow the mismatch's reply, and answer exactly its calls."""
    referent: Callable[[JsonObject], str] | None = None
    """For an entry that is a reference, the id that it refers to. Otherwise empty."""
