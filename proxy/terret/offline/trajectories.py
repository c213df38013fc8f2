"""A stored episode as offline commands read it: a *trajectory*, which is a list of *moves*.

A move is a call or an answer that the agent was given, with the step that the call became. This file also holds the
one definition of an episode's task, and of an invalid call. Success is `StoredEpisode.succeeded`.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from hashlib import sha256
from itertools import islice

from msgspec import Struct, structs

from terret.control.masks import is_fault
from terret.core.errors import UserError
from terret.core.jsontext import JsonObject, utf8
from terret.core.messages import Call, Message
from terret.core.request import Request
from terret.core.tools import Toolset
from terret.core.transcript import Transcript
from terret.dialects.parsing import read
from terret.dialects.registry import DIALECTS
from terret.layers.actions.syntax import calls_in
from terret.layers.history import Event, History, Step
from terret.layers.history.intents import command_of, purpose_of
from terret.layers.history.outcomes import SHORT
from terret.layers.realization.schema import parameters_of, schema_of
from terret.offline.actions import STOP, action_of, answer_of
from terret.policy.rules import Rules
from terret.policy.snapshot import POLICY_HEADER, Snapshot
from terret.store.episodes import StoredEpisode, StoredTurn, Thread
from terret.store.store import Store

NEWEST = 3000
"""The most episodes that a command reads."""

_NOTHING_FOUND = re.compile(r"(?i)\bnot found|\bno(?:thing)? (?:\w+ ){0,3}(?:found|match|results?\b)|n(?:ot|'t) find")


class TurnRef(Struct, frozen=True):
    episode: str
    owner: str
    task: str
    turn: int
    """Its index in the episode's turns."""


@dataclass(frozen=True, eq=False)
class Move:
    trajectory: "Trajectory"
    turn: int
    """An index into the episode's turns."""
    entries: Sequence[Event]
    """The whole conversation that it is part of."""
    text: str
    """The reply's prose."""
    call: Call | None = None
    """None for an answer."""
    index: int | None = None
    """Which of the reply's calls it is."""
    step: Step | None = None
    """None for an answer, and for a call whose result the model never saw."""

    @property
    def stored(self) -> StoredTurn:
        return self.trajectory.episode.turns[self.turn]

    @property
    def place(self) -> TurnRef:
        return self.trajectory.place(self.turn)

    @property
    def tool(self) -> str:
        return self.call.name if self.call else ""

    @cached_property
    def args(self) -> JsonObject:
        return (self.call and self.call.parsed()) or {}

    @property
    def result(self) -> str:
        return self.step.result.text if self.step else ""

    @property
    def history(self) -> Sequence[Message]:
        return self.stored.history

    @property
    def earlier(self) -> Sequence[Event]:
        return self.entries[: self.stored.position]

    @property
    def earlier_steps(self) -> list[Step]:
        return [step for event in self.earlier for step in event.steps]

    @property
    def system_prompt(self) -> str:
        return "\n".join([_settings_of(self.stored).system, *(m.text for m in self.history if m.role == "system")])

    @property
    def offered(self) -> Toolset:
        tools, syntax = _settings_of(self.stored).tools, self.trajectory.rules.syntax
        return syntax.toolset if syntax and not tools else tools

    @cached_property
    def erred(self) -> bool:
        """Its result looks like an error. What is mined from that is tested before use, so a guess will do.

        A search that finds nothing has made no mistake, however its tool says so.
        """
        if self.step is None or self.step.appearance != "error":
            return False
        searches = purpose_of(self.step.call).intent == "search" and not command_of(self.args)
        return not (searches and _NOTHING_FOUND.search(self.result[:SHORT]))

    @property
    def worked(self) -> bool:
        """With no result to go by, the episode's reward decides."""
        return not self.erred if self.step else self.trajectory.succeeded

    @property
    def invalid(self) -> bool:
        """The call, as the agent got it, does not parse, names no tool on offer, or breaks its tool's schema."""
        if self.call is None:
            return False
        if (args := self.call.parsed()) is None:
            return True
        if self.stored.mode == "on" and self.stored.attempts:
            # It was validated as it was served, and the store may since have redacted or dropped its arguments.
            return any(is_fault(each) and each.call in (None, self.index) for each in self.stored.attempts[-1].findings)
        if tool := self.offered.get(self.tool):
            return not schema_of(parameters_of(tool)).accepts(args)
        return bool(self.offered) and not self.offered.partial

    @cached_property
    def action(self) -> str:
        """The same for moves that do the same thing in different runs. Empty for a call that only thinks."""
        return action_of(self.call) if self.call else answer_of(self.text)

    @cached_property
    def made_change(self) -> bool:
        """It may have changed the world, and was not refused."""
        return self.call is not None and purpose_of(self.call).changes and not self.erred

    @property
    def passes_on(self) -> bool:
        """It only submits what a query or a command has just returned."""
        last = next(reversed(self.earlier_steps), None) if self.made_change else None
        if last is None or last.appearance == "error" or not command_of(last.call.parsed() or {}):
            return False
        return all(str(value) in last.result.text for value in self.args.values())

    @property
    def cause(self) -> "Move":
        """The move to blame for this one: itself, or the query whose result it passes on."""
        at = self.trajectory.actions.index(self)
        return self.trajectory.actions[at - 1] if at and self.passes_on else self


@dataclass(frozen=True, eq=False)
class Trajectory:
    episode: StoredEpisode
    root: StoredEpisode
    """The episode itself or, for a subagent, the one whose task and reward it shares."""
    snapshot: Snapshot

    @cached_property
    def task(self) -> str:
        return task_of(self.root)

    @cached_property
    def request(self) -> str:
        return _opening_words(self.episode)

    @property
    def failed(self) -> bool | None:
        """None with no reward."""
        return None if self.root.succeeded is None else not self.root.succeeded

    @property
    def succeeded(self) -> bool:
        return bool(self.root.succeeded)

    @cached_property
    def rules(self) -> Rules:
        """The snapshot's policies that apply to the episode."""
        turns = self.episode.turns
        opening = next((turn for turn in turns if turn.fields and turn.segment_kind != "side"), StoredTurn())
        first = next((turn for turn in turns if turn.released and turn.released.calls), opening)
        request = read(DIALECTS[first.dialect], first.body()).request
        return self.snapshot.for_client(self.episode.owner).select(request, {POLICY_HEADER: ",".join(first.policies)})

    @cached_property
    def moves(self) -> list[Move]:
        numbers = {id(turn): at for at, turn in enumerate(self.episode.turns)}
        threads = (thread for thread in self.episode.threads if thread.turns[0].segment_kind != "side")
        return sorted((move for each in threads for move in self._moves(each, numbers)), key=lambda move: move.turn)

    @cached_property
    def actions(self) -> list[Move]:
        """The moves that runs can be compared by: calls that do more than think, then an answer that ends the run."""
        last = self.moves[-1]
        end = replace(last, text="", call=None, index=None, step=None) if last.call else last
        return [*(move for move in self.moves if move.call and move.action), end]

    @cached_property
    def outcome(self) -> str:
        """Failures differ by the outcome that feedback gave, or else by reward, changes made and short answer."""
        if self.succeeded:
            return "success"
        last, changed = self.actions[-1].action, {move.action for move in self.actions if move.made_change}
        state = self.root.outcome or "; ".join([*sorted(changed), *[last] * (last != STOP)]) or "no change"
        return f"failure ({self.root.reward:g}): {state}" if self.root.reward else f"failure: {state}"

    @cached_property
    def ends_in_error(self) -> bool:
        """Some tool's last result is an error, which is enough to explain a failure."""
        return any({move.tool: move.erred for move in self.moves if move.step}.values())

    @property
    def last_call(self) -> Move:
        """Or its last answer, if it made no call."""
        return next((move for move in reversed(self.moves) if move.call), self.moves[-1])

    def place(self, turn: int) -> TurnRef:
        return TurnRef(self.episode.name, self.episode.owner, self.task, turn)

    def _moves(self, thread: Thread, numbers: dict[int, int]) -> Iterator[Move]:
        entries = History.of(Transcript(thread.messages), self.rules.history).entries
        steps: defaultdict[int, list[Step]] = defaultdict(list)
        for event in entries:
            steps[event.turn] += event.steps
        # A request that the client sent again counts once, with the reply that the conversation went on from.
        for turn in {turn.position: turn for turn in thread.turns if turn.released}.values():
            assert turn.released
            move = Move(self, numbers[id(turn)], entries, turn.released.text)
            made = steps[entries[turn.position].turn] if turn.position < len(entries) else []
            as_text = [step for step in made if step.source != "native" and step.call.name]
            by_id = {step.call.id: step for step in made if step.source == "native"}
            calls = turn.released.calls or [step.call for step in as_text]
            if not calls and self.rules.syntax and turn is thread.turns[-1]:  # it has no result, and so is no step
                calls = calls_in(turn.released.text, self.rules.syntax)
            if not calls and turn.released.finish == "stop":
                yield move
            for at, call in enumerate(calls):
                yield replace(move, call=call, index=at, step=as_text[at] if at < len(as_text) else by_id.get(call.id))


def trajectories_of(episodes: Iterable[StoredEpisode], snapshot: Snapshot) -> list[Trajectory]:
    """One for each episode and each subagent. The snapshot's policies say which results are errors."""
    return [Trajectory(each, root, snapshot) for root in filter(has_content, episodes) for each in root.family()]


def has_content(episode: StoredEpisode) -> bool:
    """False for one from a store that keeps no content."""
    return any(turn.fields for turn in episode.turns)


def task_of(episode: StoredEpisode) -> str:
    """The task that was named for it. Unnamed episodes that open with the same words are runs of one task."""
    if episode.task:
        return episode.task
    words = _opening_words(episode) or f"{episode.owner}\0{episode.name}"
    return f"task-{sha256(utf8(words)).hexdigest()[:10]}"


def newest_rewarded(store: Store) -> list[StoredEpisode]:
    """The newest episodes that have a reward, in the order in which they ran."""
    if not (episodes := list(islice(store.episodes(rewarded=True, newest=True), NEWEST))):
        raise UserError(
            "The store has no episode with a reward. Post each run's reward and task to /terret/api/feedback, or add "
            "transcripts with `terret import`."
        )
    return episodes[::-1]


def _opening_words(episode: StoredEpisode) -> str:
    """Some agents greet the user first, so the request may come in the second turn."""
    histories = (History.of(Transcript(turn.history)) for turn in episode.turns[:2])
    said = ("\n".join(event.said for event in history.entries if event.said) for history in histories)
    return next(filter(None, said), "")


def _settings_of(turn: StoredTurn) -> Request:
    """Its request without the history. Turns seldom differ in the rest, so one reading serves many."""
    return _read_request(turn.dialect, structs.replace(turn, parts=()).body())


@lru_cache(maxsize=32)
def _read_request(dialect: str, body: bytes) -> Request:
    return read(DIALECTS[dialect], body).request
