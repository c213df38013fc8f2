"""Episodes and turns as they come out of the store. Plain data."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from msgspec import Raw, Struct, field

from terret.core.consults import Consulted
from terret.core.decisions import Mode
from terret.core.jsontext import dumps
from terret.core.messages import Draft, Message
from terret.core.record import DEFAULT_OWNER, Attempt, Ending, ModelCall, SegmentKind, model_calls
from terret.store.history import shared_length

SUCCESS = 0.5
"""The least reward that counts as a success."""


class StoredEdit(Struct, frozen=True):
    """Something that Terret added to a prompt."""

    layer: str
    kind: str
    """A note's own kind, or `system`, `tools` (the text is their JSON), `narrow`, `rewrite` or `branch`."""
    rule: str = ""
    text: str = ""
    at: int | None = None
    """The history entry that it went into."""
    result: int | None = None


class StoredTurn(Struct, frozen=True):
    """One client request. A store that keeps no content has no fields or history, and only the names in drafts."""

    time: float = 0.0
    dialect: str = "chat"
    model: str = ""
    mode: Mode = "on"
    snapshot: str = ""
    policies: tuple[str, ...] = ()
    segment: int = 0
    segment_kind: SegmentKind = "work"
    fields: Mapping[str, Raw] = field(default_factory=dict)
    """The request's top-level members in order, with `null` standing in for a history that is in `parts`."""
    history_key: str = "messages"
    parts: Sequence[Raw] = ()
    """The history's entries as the client wrote them. Turns of an episode share the same objects."""
    history: Sequence[Message] = ()
    """The view of the history."""
    edits: tuple[StoredEdit, ...] = ()
    attempts: tuple[Attempt, ...] = ()
    """Empty for a turn of an imported transcript."""
    released: Draft | None = None
    ending: Ending = "untouched"
    status: int = 200
    """0 for a turn of an imported transcript, which Terret never served."""
    faults: tuple[str, ...] = ()
    shadowed: tuple[str, ...] = ()
    """Layers whose edits and repairs were recorded, and not applied."""
    seconds: float = 0.0
    own_seconds: float = 0.0
    extra_seconds: float = 0.0
    answers: tuple[Consulted, ...] = ()
    """What was consulted, so that a replay need not ask again."""
    revision: str = ""
    """Of the policies that were live, whose guards judged it. `snapshot` is of those that shaped its prompt."""
    error: str = ""
    """The message of the error that the client got in place of a reply."""

    @property
    def position(self) -> int:
        """How many messages of its thread came before its reply."""
        return len(self.history)

    @property
    def first_model(self) -> str:
        """The one that the turn is counted under: the request's own, unless the turn was routed."""
        return (self.attempts[0].upstream if self.attempts else "") or self.model

    def model_calls(self) -> list[ModelCall]:
        return model_calls(self.model, self.attempts, self.answers)

    def extends(self, earlier: "StoredTurn") -> bool:
        """Its history begins with all of that turn's."""
        return self.segment == earlier.segment and shared_length(earlier.history, self.history) == earlier.position

    def body(self) -> bytes:
        """The request as the client sent it, but for redaction and the space between members and entries."""
        return dumps({**self.fields, self.history_key: list(self.parts)} if self.parts else dict(self.fields))


class Thread(Struct, frozen=True):
    """Turns whose histories extend one another. A compaction, a subagent or a side request starts another."""

    turns: tuple[StoredTurn, ...]
    messages: tuple[Message, ...]
    """The last turn's history, then its reply. `Transcript(messages[: turn.position])` is what a turn saw."""


@dataclass(frozen=True)
class StoredEpisode:
    name: str
    owner: str = DEFAULT_OWNER
    task: str = ""
    parent: str = ""
    held_out: bool | None = None
    imported: bool = False
    reward: float | None = None
    outcome: str = ""
    progress: tuple[float, ...] = ()
    """The chance of success at the end of each segment, as feedback gave it."""
    answer_key: Any = None
    """An imported task's right answer, as its file had it. For tau-bench and tau2-bench it has `actions`."""
    turns: tuple[StoredTurn, ...] = ()
    """In order of time."""
    closing: tuple[Message, ...] = ()
    """What followed the last reply, which only an imported transcript can tell."""
    tail: tuple[Raw, ...] = ()
    """The last reply and `closing`, as that transcript wrote them."""
    subagents: tuple["StoredEpisode", ...] = ()
    """Subagents that ran under names of their own. Those under this name are in `turns`, as segments."""

    @property
    def succeeded(self) -> bool | None:
        return None if self.reward is None else self.reward >= SUCCESS

    @cached_property
    def threads(self) -> tuple[Thread, ...]:
        runs: list[list[StoredTurn]] = []
        for turn in self.turns:
            run = next((run for run in reversed(runs) if turn.extends(run[-1])), None)
            if run is None:
                runs.append([turn])
            else:
                run.append(turn)
        return tuple(Thread(tuple(run), self._through(run[-1])) for run in runs)

    @property
    def messages(self) -> tuple[Message, ...]:
        """The conversation: the messages of the main agent's longest thread."""
        return max(self.threads, key=_weight).messages if self.turns else ()

    def family(self) -> Iterator["StoredEpisode"]:
        """This episode, then its subagents and theirs. One reward covers them all."""
        yield self
        for subagent in self.subagents:
            yield from subagent.family()

    def _through(self, last: StoredTurn) -> tuple[Message, ...]:
        reply = (Message("assistant", last.released.text, last.released.calls),) if last.released else ()
        return (*last.history, *reply, *(self.closing if last is self.turns[-1] else ()))


def _weight(thread: Thread) -> tuple[bool, int]:
    return thread.turns[0].segment_kind in ("work", "compacted"), len(thread.turns)
