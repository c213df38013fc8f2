"""A rollout is what training keeps of an episode: its reward and its decisions, without the messages."""

from msgspec import Struct

from terret.control.features import FEATURE_VERSION
from terret.core.decisions import Decision
from terret.offline.trajectories import task_of
from terret.store.episodes import StoredEpisode


class LoggedDecision(Struct, frozen=True):
    decision: Decision
    spent: float = 0
    """What the attempt that it judged cost: in tokens, or in money."""
    segment: int = 0
    """An index into the run's segments."""


class Rollout(Struct, frozen=True):
    task: str
    reward: float
    turns: tuple[tuple[LoggedDecision, ...], ...]
    segments: tuple[str, ...] = ("work",)
    """Their kinds, in the order in which they began."""
    progress: tuple[float, ...] = ()
    """The chance of success at the end of each segment, if feedback gave it."""
    time: float = 0.0
    """When it began."""

    @property
    def trial(self) -> int:
        return self.turns[0][0].decision.trial

    @property
    def controller(self) -> str:
        """The name of the one that it began under."""
        return self.turns[0][0].decision.controller

    @property
    def choices(self) -> list[Decision]:
        return [logged.decision for turn in self.turns for logged in turn if len(logged.decision.allowed) > 1]


def rollout_of(episode: StoredEpisode, *, money: bool = False) -> Rollout | None:
    """None if it has no reward, or no decision that was acted on and whose features mean what they do today.

    With `money`, what attempts spent is their cost and not their tokens, and it is None if some cost is not known.
    """
    acted = [
        (member.name, turn)
        for member in episode.family()
        for turn in member.turns
        if turn.mode == "on" and turn.attempts
    ]
    versions = {attempt.decision.feature_version for _, turn in acted for attempt in turn.attempts}
    if episode.reward is None or versions != {FEATURE_VERSION}:
        return None
    if money and any(attempt.usage.cost is None for _, turn in acted for attempt in turn.attempts):
        return None
    places: dict[tuple[str, int], int] = {}
    kinds: list[str] = []
    turns = []
    for name, turn in sorted(acted, key=lambda pair: pair[1].time):
        # A side request, such as for a title, is no stage of the work.
        if turn.segment_kind != "side" and (name, turn.segment) not in places:
            places[name, turn.segment] = len(kinds)
            kinds.append(turn.segment_kind if name == episode.name else "subagent")
        place = places.get((name, turn.segment), max(len(kinds) - 1, 0))
        spent = ((a.usage.cost or 0) if money else a.usage.prompt + a.usage.completion for a in turn.attempts)
        turns.append(
            tuple(LoggedDecision(a.decision, each, place) for a, each in zip(turn.attempts, spent, strict=True))
        )
    segments, began = tuple(kinds) or ("work",), min(turn.time for _, turn in acted)
    return Rollout(task_of(episode), episode.reward, tuple(turns), segments, episode.progress, began)
