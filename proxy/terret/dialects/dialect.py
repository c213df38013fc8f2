"""What the engine needs from a wire format."""

import re
from collections.abc import Callable, Iterable, Sequence
from enum import Enum, auto
from typing import Any, Protocol, runtime_checkable

from msgspec import Struct

from terret.core.edits import Edit
from terret.core.jsontext import JsonObject
from terret.core.messages import Draft, Message, Usage
from terret.core.request import Document, Request
from terret.core.transcript import Transcript
from terret.dialects.encoder import Encoder
from terret.dialects.healing import Entries, FlattenTools, HealingContext, RestoreReasoning
from terret.dialects.server_history import ServerHistory
from terret.dialects.sse import SseEvent

_CALL_WORD = re.compile(rb'(?:_calls?|tool_use|partial_json)"|_call_(?:arguments|input)|\\u00[5-7]')
"""The last is a letter written as an escape, which could spell any of the others."""


class Kind(Enum):
    """What an event of a stream carries, which decides whether it may pass the gate."""

    OTHER = auto()
    LEAD = auto()
    """Opens a block of text, and waits for the event after it: a block that is opened must not stay empty."""
    TEXT = auto()
    THOUGHT = auto()
    CALL = auto()
    END = auto()
    ERROR = auto()
    TORN = auto()
    """An unreadable event that may be part of a call. Without it, the rest of the reply cannot be trusted."""


class Frame(Struct, frozen=True, gc=False):
    kind: Kind
    raw: bytes
    text: str = ""
    """The piece of prose, reasoning or arguments in it. For an error, its JSON."""
    bare: bytes = b""
    """For an error that also carries calls, which nobody has judged: the event without them."""


def names_call(event: SseEvent) -> bool:
    return _CALL_WORD.search(event.data) is not None


def unknown_event_kind(event: SseEvent) -> Kind | None:
    """TORN if an event that Terret cannot read mentions a call, since a more lenient client might run it."""
    return Kind.TORN if names_call(event) else None


class Reply(Struct, frozen=True):
    body: JsonObject
    drafts: tuple[Draft, ...]
    """One for each choice."""
    usage: Usage


class Stream(Protocol):
    """One streamed reply. `held` is always the last frames read; the client has been sent all those before them."""

    finished: bool
    """The server has said that the reply is over."""
    swallowed_error: bool
    """Its last event is empty. Ollama sends that in place of an error, nearly always for a call it cannot parse."""

    @property
    def irregular(self) -> tuple[str, ...]:
        """Faults in the shape of its events, which `body` does not show. See `Draft.irregular`."""

    def read(self, event: SseEvent) -> Frame: ...

    def body(self) -> JsonObject:
        """What has been read so far, in the form of a reply that was not streamed."""

    def cut(self, frame: Frame, at: int) -> tuple[Frame, Frame]:
        """Split a TEXT frame in two, at an offset in its text."""

    def heartbeat(self, held: Sequence[Frame]) -> bytes:
        """An empty event, of a kind that resets the idle timers of this dialect's clients."""

    def resume(self, held: Sequence[Frame], body: JsonObject) -> bytes:
        """The events that take the client from what it was sent to the whole of `body`, and end the stream."""

    def fail(self, held: Sequence[Frame], error: JsonObject) -> bytes:
        """The event that ends the stream with an error body."""


@runtime_checkable
class Skimming(Protocol):
    """A stream with a short cut for the chunks that make up most of a reply."""

    def skim(self, chunk: bytes) -> str:
        """If these bytes are one whole TEXT event, read it and give its text. Otherwise read nothing."""


@runtime_checkable
class Numbering(Protocol):
    """A stream whose events are numbered, so that one put in by Terret moves all that follow."""

    def renumbered(self, events: bytes) -> bytes:
        """Whole events, as they are to leave. Each is shown once, in order, heartbeats apart."""


class Dialect(Struct, frozen=True):
    """Readers take any JSON without raising: what they do not understand is the model server's to refuse."""

    name: str
    route: str
    history_key: str
    read_message: Callable[[Any], Message]
    read_request: Callable[[Document, Transcript], Request]
    write_request: Callable[[Document, Sequence[Edit]], bytes]
    read_reply: Callable[[JsonObject], Reply]
    blank_reply: Callable[[Request], JsonObject]
    """An empty reply, which stands in for an attempt that ended in an error."""
    compose: Callable[[Document, Reply, Reply, Sequence[Draft], int], JsonObject]
    """Build the client's reply from the first and last replies, the drafts to release and the completion tokens.

    Ids, thinking, unknown blocks and prompt tokens come from the first. A call's `origin` points into the last.
    """
    stream: Callable[[Document], Stream]
    text_deltas: Callable[[JsonObject], Iterable[tuple[int, JsonObject, str]]]
    """Where a stream's event has a new piece of prose: for each, its choice, the object that holds it, and its key."""
    error_body: Callable[[int, str, str], JsonObject]
    """From a status, a code and a message."""
    heal: Callable[[Entries, JsonObject, HealingContext], Entries]
    """Rewrite a history to meet the server's demands. The request's other members come unparsed, and may be changed."""
    for_provider: Callable[[JsonObject], JsonObject]
    """A request in the chat form that LiteLLM takes. Raises `UntranslatableError`."""
    encoder: Callable[[JsonObject, str], Encoder]
    """From a request and a model's name, what writes a provider's reply in this dialect."""
    joined: Callable[[Reply], Reply] = lambda reply: reply
    """Merge the choices of a reply that a gateway split into prose and calls."""
    restore_reasoning: RestoreReasoning | None = None
    flatten_tools: FlattenTools | None = None
    server_history: ServerHistory | None = None
    """None if its servers keep no history."""
