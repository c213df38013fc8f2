"""A conversation's history, with results paired to their calls.

A transcript outlives its request: the next request of the conversation extends it. A tracker is fed each entry
once, so work per turn follows the new messages. Layers do not read it as it is, but through `layers/history`.
"""

from collections.abc import Callable, Hashable, Iterable
from hashlib import blake2b
from typing import Any, Generic, NamedTuple, TypeVar

from msgspec import Struct

from terret.core.jsontext import utf8
from terret.core.messages import Call, Message, Result


class AnsweredCall(Struct, frozen=True, gc=False):
    """A native call with its result, as the client sent them."""

    call: Call
    result: Result


class Entry(Struct, frozen=True, gc=False):
    at: int
    """Its index in the request's history."""
    message: Message
    turn: int
    """How many model turns have begun. Assistant entries in a row are one turn."""
    steps: tuple[AnsweredCall, ...] = ()
    """Its results, each with its call. A result whose call is not in the latest model turn has a nameless one."""
    settles: bool = False
    """With this entry, every call of the latest model turn has its result."""


class TextSteps(NamedTuple):
    """A model turn and the user message after it, read as calls and their results."""

    prose: str
    """The model's text without its calls."""
    results: list[tuple[Call, str]]
    said: str = ""
    """What a person wrote in that message, if the syntax sets it apart from the results."""


E = TypeVar("E")
T = TypeVar("T")


class Log(Generic[E]):
    """A list that only grows. A tracker is any object with a `feed(entry)` method, and is fed each entry once."""

    def __init__(self) -> None:
        self.entries: list[E] = []
        self._trackers: dict[Hashable, tuple[Hashable, Any, int]] = {}

    def follow(self, name: Hashable, version: Hashable, make: Callable[[], T]) -> T:
        """The tracker of this name, up to date. A new `version` starts it again from the first entry."""
        tracker: T
        kept = self._trackers.get(name)
        if kept is None or kept[0] != version:
            tracker, fed = make(), 0
        else:
            _, tracker, fed = kept
            if fed == len(self.entries):
                return tracker
            del self._trackers[name]  # one that raises is not kept half fed
        for entry in self.entries[fed:]:
            tracker.feed(entry)  # type: ignore[attr-defined]
        self._trackers[name] = version, tracker, len(self.entries)
        return tracker


def chained(chain: bytes, role: str, text: str, calls: Iterable[Call]) -> bytes:
    """The next link of the hash that finds a conversation again. Clients rewrite argument bytes, so it omits them."""
    words = [role, "".join(text.split()) if role == "assistant" else text]
    for call in calls:
        words.append(f"{call.id} {call.name}")
    return blake2b(chain + utf8("\0".join(words)), digest_size=16).digest()


class Transcript(Log[Entry]):
    def __init__(self, messages: Iterable[Message] = ()) -> None:
        super().__init__()
        self.turns = 0
        self.tail = 0
        """Where the entries after the model's last turn begin."""
        self.request_chains: list[bytes] = []
        """The chain hash just before each model turn."""
        self.reply_chains: list[bytes] = []
        """The chain hash at the end of each model turn."""
        self.chain = b""
        """The chain hash at the end of the history."""
        self.begun = False
        """The model has spoken since the first user message."""
        self._has_user = False
        self._model_turn: tuple[bytes, str, tuple[Call, ...]] = (b"", "", ())
        self._unanswered: list[Call] = []
        self._hosted: set[str] = set()
        self.extend(messages)

    def extend(self, messages: Iterable[Message]) -> None:
        for message in messages:
            if message.hosted:
                self._hosted.add(message.hosted)
            own = message.role == "assistant" or (message.results and message.results[0].call_id in self._hosted)
            self.entries.append(self._from_model(message) if own else self._from_client(message))

    def chain_after(self, text: str, calls: Iterable[Call]) -> bytes:
        """What `reply_chains` will end in, once the client has added this reply."""
        return chained(self.chain, "assistant", text, calls)

    def _from_model(self, message: Message) -> Entry:
        at = len(self.entries)
        if not self.turns or self.tail != at:
            self.turns += 1
            self._model_turn, self._unanswered = (self.chain, "", ()), []
            self.request_chains.append(self.chain)
            self.reply_chains.append(b"")
        before, text, calls = self._model_turn
        self._model_turn = before, text + message.text, calls + message.calls
        self.chain = self.reply_chains[-1] = chained(before, "assistant", *self._model_turn[1:])
        self._unanswered += message.calls
        self.tail, self.begun = at + 1, self._has_user
        return Entry(at, message, self.turns)

    def _from_client(self, message: Message) -> Entry:
        self._has_user = self._has_user or message.role == "user"
        if not message.results:
            self.chain = chained(self.chain, message.role, message.text, ())
            return Entry(len(self.entries), message, self.turns)
        text = "\0".join([result.text for result in message.results] + [message.text])
        self.chain = chained(self.chain, message.role, text, ())
        steps = tuple([AnsweredCall(self._call_of(result), result) for result in message.results])
        return Entry(len(self.entries), message, self.turns, steps, not self._unanswered)

    def _call_of(self, result: Result) -> Call:
        """Models reuse ids, so a result is paired only inside its own turn."""
        for at, call in enumerate(self._unanswered):
            if call.id == result.call_id:
                return self._unanswered.pop(at)
        return Call(result.call_id, "", "{}")
