"""Episodes as the miners and the judge read them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from typing import Any

from terret.core.jsontext import JsonError, JsonObject, loads, utf8
from terret.core.messages import Call, Message
from terret.core.transcript import Step, Transcript
from terret.dialects.reading import read
from terret.dialects.table import DIALECTS
from terret.layers.regulation.outcomes import is_error
from terret.offline.evolve.proposals import TurnRef
from terret.offline.replay.step_ins import has_content
from terret.policy.sections.regulation import Regulation
from terret.policy.snapshot import Snapshot
from terret.store.episodes import StoredEpisode, Thread

ANSWER = ""
"""The `tool` of a site at which the model answers, and calls nothing."""


@dataclass(frozen=True, eq=False)
class Done:
    """A call that ran."""

    tool: str
    args: JsonObject
    text: str
    ok: bool

    @cached_property
    def result(self) -> Any:
        try:
            return loads(self.text)
        except JsonError:
            return self.text


@dataclass(frozen=True, eq=False)
class Site:
    """A call or an answer that the agent was given."""

    case: "Case"
    turn: int
    call: int | None
    tool: str
    args: JsonObject
    text: str
    """The reply's prose."""
    history: tuple[Message, ...]
    before: tuple[Done, ...]
    done: Done | None = None
    """None for an answer, and for a call whose result the model never saw."""

    @property
    def erred(self) -> bool:
        return self.done is not None and not self.done.ok

    @property
    def worked(self) -> bool:
        """An episode's last call has only the reward to show for it."""
        return self.done.ok if self.done else self.case.failed is False

    @property
    def offered(self) -> list[str]:
        turn = self.case.episode.turns[self.turn]
        return list(read(DIALECTS[turn.dialect], turn.body()).request.tools)

    @property
    def place(self) -> TurnRef:
        return self.case.place(self.turn)


@dataclass(eq=False)
class Case:
    episode: StoredEpisode
    task: str
    failed: bool | None
    """None with no reward."""
    reward: float | None
    sites: list[Site] = field(default_factory=list)

    def place(self, turn: int) -> TurnRef:
        return TurnRef(self.episode.name, self.episode.owner, self.task, turn)

    @cached_property
    def stuck(self) -> bool:
        """It never got past some tool's error, which explains a failure well enough."""
        return any({site.tool: site.erred for site in self.sites if site.done}.values())

    @property
    def last_call(self) -> Site:
        """Or its last answer, if it made no call."""
        return next((site for site in reversed(self.sites) if site.tool), self.sites[-1])

    @cached_property
    def request(self) -> str:
        return _request(self.episode)


def cases_of(episodes: Iterable[StoredEpisode], base: Snapshot) -> list[Case]:
    """A subagent is a case of its own, with its parent's task and reward. `base` says which results are errors."""
    cases: list[Case] = []
    for episode in filter(has_content, episodes):
        task = episode.task or f"task-{sha256(utf8(_request(episode))).hexdigest()[:10]}"
        failed = None if episode.succeeded is None else not episode.succeeded
        cases += (Case(member, task, failed, episode.reward) for member in episode.family())
    return read_under(base, cases)


def read_under(base: Snapshot, cases: Iterable[Case]) -> list[Case]:
    """Copies, with their sites."""
    judges = tuple(policy.name for policy in base.policies if "regulation" in policy.tree.value)
    regulation, copies = base.rules_of(judges).regulation, [replace(case) for case in cases]
    for case in copies:
        sites = (site for thread in case.episode.threads for site in _sites(case, thread, regulation))
        case.sites = sorted(sites, key=lambda site: site.turn)
    return copies


def _request(episode: StoredEpisode) -> str:
    history = (message for turn in episode.turns[:2] for message in turn.history)
    return next((message.text for message in history if message.role == "user"), "")


def _sites(case: Case, thread: Thread, regulation: Regulation) -> Iterator[Site]:
    if thread.turns[0].segment_kind == "side":
        return
    numbers = {id(turn): at for at, turn in enumerate(case.episode.turns)}
    entries = Transcript(thread.messages).entries
    steps = [(entry, step, _done(step, regulation)) for entry in entries for step in entry.steps]
    # A request that the client sent again counts once, with the reply that the conversation went on from.
    for turn in {turn.position: turn for turn in thread.turns if turn.released}.values():
        assert turn.released
        before = tuple(done for entry, _, done in steps if entry.at < turn.position)
        after = {
            step.call.id: done
            for entry, step, done in steps
            if entry.at > turn.position and entry.turn == entries[turn.position].turn
        }
        site = Site(case, numbers[id(turn)], None, ANSWER, {}, turn.released.text, tuple(turn.history), before)
        if not turn.released.calls and turn.released.finish == "stop":
            yield site
        for at, call in enumerate(turn.released.calls):
            yield replace(site, call=at, tool=call.name, args=_arguments(call), done=after.get(call.id))


def _done(step: Step, regulation: Regulation) -> Done:
    return Done(step.call.name, _arguments(step.call), step.result.text, not is_error(step, regulation))


def _arguments(call: Call) -> JsonObject:
    return call.parsed() or {}
