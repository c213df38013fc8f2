"""Which turns go to a stronger model from the start, and the budget that they share with its second looks.

The choice is made before any model is asked, so it rests on *cues* in the request: what has just happened, what was
called before, and the plain words and states in sight. Cues hold no ids or numbers, so they carry over to new tasks.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from terret.core.errors import UserError
from terret.core.jsontext import loads_object
from terret.core.request import Request
from terret.core.transcript import Transcript
from terret.layers.history import Event, History, Step

MOST_MOMENTS = 32

_LONGEST_PARSED, _LONGEST_STATE, _READ = 8000, 24, 300
_WORD = re.compile(r"\b[^\W\d_]{3,20}\b")
_STATE = re.compile(r"[^\W\d][^\d]*")
_RESERVE = 2
"""The credit that a moment leaves for each one that is listed before it."""
_BURST = 10


class Moment(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A kind of turn at which runs went wrong."""

    after: Annotated[str, Meta(pattern="^(start|user|tool:.*)$")]
    """`start`, `user`, or `tool:NAME` for the result that has just come."""
    cues: tuple[str, ...] = ()
    """All must hold."""
    tool: str = ""
    """It must be on offer, so that another agent's turns are left alone."""
    tasks: int = 0
    critical: float = 0.0
    """The share of such turns that were critical, in the episodes reviewed."""


class RoutingFile(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    version: Literal[1]
    budget: Annotated[float, Meta(ge=0, le=1)]
    """The share of turns that may be routed."""
    moments: Annotated[tuple[Moment, ...], Meta(max_length=MOST_MOMENTS)]
    """The most critical first."""

    def dump(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"


def load_routing(path: Path) -> RoutingFile:
    try:
        return msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=RoutingFile)
    except OSError as error:
        reason = error.strerror
    except UnicodeDecodeError:
        reason = "it is not UTF-8"
    except (msgspec.DecodeError, RecursionError) as error:
        reason = "its `version` is not 1" if "$.version" in str(error) else str(error)
    raise UserError(f"Cannot read the routing file {path}: {reason}. `terret review --out DIR` writes one.")


class Cues:
    """The cues of one turn. Most turns are told apart by `after` alone, so the rest are worked out when asked for."""

    def __init__(self, transcript: Transcript) -> None:
        self._recent = recent = History.of(transcript).follow("routing", 1, _Recent)
        self.after = f"tool:{recent.step.call.name}" if recent.step else "user" if transcript.begun else "start"

    @cached_property
    def rest(self) -> frozenset[str]:
        recent = self._recent
        return recent.words.union(recent.called, _of_result(recent.step.result.text) if recent.step else ())


class _Recent:
    def __init__(self) -> None:
        self.called: set[str] = set()
        self.words: frozenset[str] = frozenset()
        self.step: Step | None = None

    def feed(self, event: Event) -> None:
        if event.steps:
            self.step = event.steps[-1]
            self.called.update(f"called:{step.call.name}" for step in event.steps)
        elif event.message.role == "assistant":
            self.step = None
        elif (text := event.said) and self.step is None:  # after a result, it may be the caption of a tool's image
            ends = text if len(text) <= 2 * _READ else f"{text[:_READ]} {text[-_READ:]}"
            self.words = frozenset(f"asked:{word}" for word in _WORD.findall(ends.lower()))


def _of_result(text: str) -> Iterator[str]:
    fields = loads_object(text) if len(text) <= _LONGEST_PARSED and text.startswith("{") else None
    if fields is None:
        yield from (f"result:{word}" for word in _WORD.findall(text[:_READ].lower()))
        return
    for key, value in fields.items():
        if isinstance(value, bool) or value is None or value == []:
            yield f"result.{key}={msgspec.json.encode(value).decode()}"
        elif isinstance(value, str) and len(value) <= _LONGEST_STATE and _STATE.fullmatch(value):
            yield f"result.{key}={value}"
        else:
            yield f"result.{key}"


def rank_of(request: Request, moments: Sequence[Moment]) -> int | None:
    """The index of the first moment that fits this turn."""
    cues = Cues(request.transcript)
    for rank, moment in enumerate(moments):
        offered = moment.after == cues.after and (not moment.tool or moment.tool in request.tools)
        if offered and (not moment.cues or cues.rest.issuperset(moment.cues)):
            return rank
    return None


class Budget:
    """Each turn earns `share` of a credit, and one that goes to the expert spends a whole. It starts with one.

    So of the first n turns at most 1 + n × share go there. When credit is short the lowest ranks get it: a second
    look, and the moments that are listed first.
    """

    def __init__(self, share: float = 1.0, ranks: int = 0) -> None:
        self.share = share
        self._credit = 1.0
        self._most = _BURST + _RESERVE * ranks

    def earn(self) -> None:
        self._credit = min(self._most, self._credit + self.share)

    def has_room(self, rank: int = 0) -> bool:
        return self.share == 1 or (self.share > 0 and self._credit >= 1 + _RESERVE * rank)

    def spend(self) -> None:
        self._credit -= 1
