"""Calls, results, messages and drafts, the same in every dialect.

What a history is made of can form no cycle. It is kept from the garbage collector, whose walk stalls every stream.
"""

from typing import Literal

from msgspec import Struct

from terret.core.jsontext import JsonObject, loads_object

Role = Literal["system", "user", "assistant", "tool", "other"]
Finish = Literal["stop", "calls", "length", "filter", "other", "unknown"]
"""Why a reply ended. `unknown` is a stop reason that Terret has no meaning for, which it never rewrites."""


class Call(Struct, frozen=True, gc=False):
    id: str
    name: str
    arguments: str
    """JSON text as it was written, which may be broken. For a `freeform` call, plain text."""
    freeform: bool = False
    origin: int | None = None
    """Its place among the calls that the server parsed, whose other fields it keeps. None if rescued from text."""

    def parsed(self) -> JsonObject | None:
        """The arguments, or None if they are not a JSON object. Free text is `{"input": text}`."""
        return {"input": self.arguments} if self.freeform else loads_object(self.arguments)


class Result(Struct, frozen=True, gc=False):
    call_id: str
    text: str
    flagged: bool = False
    """The client marked it as an error, which only some dialects can do."""
    media: str = ""
    """A digest of its images and files, so that two screenshots can be told apart."""


class Message(Struct, frozen=True, gc=False):
    """One entry of the request's history. An entry that carries results has the role `tool`, and may hold user text."""

    role: Role
    text: str = ""
    calls: tuple[Call, ...] = ()
    results: tuple[Result, ...] = ()
    media: str = ""
    hosted: str = ""
    """The id of a call that the server ran itself. Its result is part of the model's turn."""


class Draft(Struct, frozen=True):
    """One choice of a reply from the model."""

    text: str = ""
    calls: tuple[Call, ...] = ()
    finish: Finish = "stop"
    reasoning: str = ""
    foreign: bool = False
    """It holds output that Terret does not model (a refusal, audio, a server-side tool), so it is not empty."""
    complaint: str | None = None
    """Set if the server failed to parse the model's call: what its error quoted of the model's text, if anything."""
    irregular: tuple[str, ...] = ()
    """Faults of wire shape that the dialect read past, such as `arguments-object`. Writing the draft repairs them."""
    failure: str = ""
    """If the server marked the reply as failed, its words for that. No path releases a call of such a draft."""
    aside: str = ""
    """The model's other words that the client would get: a refusal, a transcript, a summary of its reasoning."""

    def says_same(self, other: "Draft") -> bool:
        """They make the same calls, however spelled. If neither makes one, they have the same words."""
        if not self.calls and not other.calls:
            return self.text.split() == other.text.split()
        return len(self.calls) == len(other.calls) and all(map(_same_call, self.calls, other.calls))


def _same_call(one: Call, other: Call) -> bool:
    if one.name != other.name:
        return False
    return one.arguments == other.arguments or ((values := one.parsed()) is not None and values == other.parsed())


class Usage(Struct, frozen=True):
    prompt: int = 0
    completion: int = 0
    cached: int = 0
    """The part of `prompt` that was read from the server's cache."""
    cache_written: int = 0
    """The part that was written to it, where the server bills that apart."""
    cost: float | None = None
    """At the operator's prices when the call was made. None if it is not known."""

    @property
    def known(self) -> bool:
        """No call is free, so with no tokens at all the server has not said."""
        return bool(self.prompt or self.completion)
