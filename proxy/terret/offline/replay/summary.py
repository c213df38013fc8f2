"""Step-ins over many episodes: counted by rule and outcome, and set against another snapshot's."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct, field

from terret.core.client_text import is_rejection
from terret.layers.actions.realize import NO_ACTION, SEVERAL_ACTIONS
from terret.offline.replay.step_ins import StepIn, replay
from terret.offline.trajectories import has_content
from terret.policy.snapshot import Snapshot
from terret.store.episodes import StoredEpisode

Result = Literal["success", "failure", "unrewarded"]
RESULTS: tuple[Result, ...] = ("success", "failure", "unrewarded")
CHALLENGES = ("retry", "check", "deny", "approve")


class EpisodeStepIn(Struct, frozen=True):
    episode: str
    owner: str
    result: Result
    step_in: StepIn
    agent_refused: bool = False
    """The reply did not hold one text action, and the recording shows that the agent refused it too."""

    @property
    def challenges(self) -> bool:
        return self.step_in.action in CHALLENGES and not (self.step_in.shadow or self.agent_refused)


class ReplaySummary(Struct):
    version: int = 1
    episodes: dict[Result, int] = field(default_factory=lambda: dict.fromkeys(RESULTS, 0))
    turns: int = 0
    without_content: int = 0
    added: list[EpisodeStepIn] = field(default_factory=list)
    """Every step-in or, against another snapshot, those that it lacks."""
    removed: list[EpisodeStepIn] = field(default_factory=list)
    """Those that only the other snapshot makes."""


def replay_all(episodes: Iterable[StoredEpisode], snapshot: Snapshot, against: Snapshot | None = None) -> ReplaySummary:
    replayed = ReplaySummary()
    for episode in episodes:
        if not has_content(episode):
            replayed.without_content += 1
            continue
        result: Result = "unrewarded" if episode.succeeded is None else "success" if episode.succeeded else "failure"
        replayed.episodes[result] += 1
        for member in episode.family():
            new, old = replay(member, snapshot), replay(member, against) if against else []
            replayed.turns += len(member.turns)
            replayed.added += (_in_episode(member, result, step) for step in missing_from(new, old))
            replayed.removed += (_in_episode(member, result, step) for step in missing_from(old, new))
    return replayed


def _in_episode(episode: StoredEpisode, result: Result, step: StepIn) -> EpisodeStepIn:
    return EpisodeStepIn(episode.name, episode.owner, result, step, refused_by_agent(episode, step))


def refused_by_agent(episode: StoredEpisode, step: StepIn) -> bool:
    answers = (message for turn in episode.turns[step.turn + 1 : step.turn + 2] for message in turn.history[-1:])
    return step.kind in (NO_ACTION, SEVERAL_ACTIONS) and any(is_rejection(answer.text) for answer in answers)


def missing_from(steps: list[StepIn], others: list[StepIn]) -> list[StepIn]:
    """The step-ins that `others` lacks. A rule that was only reworded counts as the same."""
    known = set(map(_place, others))
    return [step for step in steps if _place(step) not in known]


def _place(step: StepIn) -> tuple[object, ...]:
    return step.turn, step.call, step.layer, step.kind, step.action, step.shadow, step.rule or step.text


def by_rule(found: Iterable[EpisodeStepIn]) -> dict[tuple[str, str, str], Counter[Result]]:
    """The episodes of each result, by layer, action and rule. The busiest comes first."""
    counts: dict[tuple[str, str, str], Counter[Result]] = {}
    for key, _, _, result in dict.fromkeys((_rule(each), each.episode, each.owner, each.result) for each in found):
        counts.setdefault(key, Counter())[result] += 1
    return dict(sorted(counts.items(), key=lambda entry: (-entry[1].total(), entry[0])))


def _rule(found: EpisodeStepIn) -> tuple[str, str, str]:
    step = found.step_in
    name = step.rule if step.kind in ("guard", "skill", "narrow") else " ".join(filter(None, (step.kind, step.rule)))
    name += " (the agent refused it too)" if found.agent_refused else ""
    return step.layer, f"{step.action} (shadow)" if step.shadow else step.action, name


def challenged(found: Iterable[EpisodeStepIn], result: Result) -> int:
    """The episodes with this result in which a draft would be held back."""
    return len({(each.episode, each.owner) for each in found if each.result == result and each.challenges})
