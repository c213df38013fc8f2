"""A sliding window over the model's recent steps, in which detectors look for loops."""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import takewhile

from msgspec import Struct

from terret.core.jsontext import JsonObject
from terret.core.messages import Result
from terret.layers.history import Step
from terret.layers.history.intents import Intent, arguments_of, classify, command_of, key_of, sleeps
from terret.layers.history.outcomes import Appearance
from terret.layers.regulation.result_similarity import alike, only_noise, same_error
from terret.policy.sections.regulation import Regulation

ROUNDS_KEPT = 128
"""More than any threshold."""
CALLS_KEPT = 512
RESULTS_KEPT = 6
"""Of one call."""
SOURCES_KEPT = 12


@dataclass(eq=False, slots=True)
class DistinctStep:
    """One call with one result. Steps that repeat it share this object, which counts them."""

    result: Result
    times: int = 0
    epoch: int = 0
    """How many changes the model had made when this was last seen."""


class RecentStep(Struct, frozen=True):
    tool: str
    arguments: JsonObject
    key: int
    intent: Intent
    appearance: Appearance
    text: str
    distinct: DistinctStep
    stale: bool
    """It has been seen before, and nothing new that could have changed its result has been done since."""
    changes: bool
    """It is new, and may have changed what other calls return."""


class Round(Struct, frozen=True):
    steps: tuple[RecentStep, ...]
    distinct_steps: frozenset[DistinctStep]
    waited: bool
    """The model paused before it, or in it."""

    def all(self, appearance: Appearance) -> bool:
        return all(step.appearance == appearance for step in self.steps)

    def is_stale(self) -> bool:
        return all(step.stale for step in self.steps)


class Window:
    def __init__(self, settings: Regulation) -> None:
        self.settings = settings
        self.rounds: deque[Round] = deque(maxlen=ROUNDS_KEPT)
        self.replies: deque[str] = deque(maxlen=ROUNDS_KEPT)
        """Replies without a call, since the model last learned or was asked something new."""
        self.exchanges: deque[tuple[str, str]] = deque(maxlen=ROUNDS_KEPT)
        """Since the last step, each reply's action with the message that followed, which may be its result."""
        self.rejections = 0
        """Replies in a row that the client could not use."""
        self.asked: deque[str] = deque(maxlen=3)
        self.sources: deque[str] = deque(maxlen=SOURCES_KEPT)
        """New, good results, from which the model may have taken items to work through."""
        self.waits: deque[RecentStep] = deque(maxlen=ROUNDS_KEPT)
        """Pauses in a row that all gave the same result, with nothing else in between."""
        self.repeats = 0
        self._seen: dict[int, list[DistinctStep]] = {}
        self._epoch = 0
        self._open_round: list[RecentStep] = []
        self._waited = False

    def restart(self, asked: str) -> None:
        """The user has asked for something, so whatever comes next is no repeat of what came before."""
        self.rounds.clear()
        self._seen.clear()
        self._open_round.clear()
        self.waits.clear()
        self.asked.append(asked)
        self.rejections = self.repeats = 0

    def add(self, step: Step) -> None:
        """Pauses, new thoughts and polls that the policy allows are neither progress nor repeats, and join no round."""
        name, arguments, appearance = step.call.name, arguments_of(step.call), step.appearance
        command, key = command_of(arguments), key_of(name, arguments)
        intent = classify(name[:100], command).intent
        polls = any(glob.matches(name) for glob in self.settings.polling)
        pause = appearance != "error" and (intent == "wait" or polls)
        self._waited = self._waited or pause or sleeps(command)
        self.rejections = 0
        self.exchanges.clear()
        if self.waits and not (pause and _same_view(self.waits[-1].distinct.result, step.result)):
            self.waits.clear()
        if pause:
            if not polls:
                distinct, text = DistinctStep(step.result), step.result.text
                self.waits.append(RecentStep(name, arguments, key, intent, appearance, text, distinct, True, False))
            return
        distinct = self._distinct_step(key, step.result, _comparison(intent, appearance))
        self.repeats, new = distinct.times, not distinct.times
        stale = not new and distinct.epoch == self._epoch
        changes = new and appearance != "error" and intent in ("change", "other")
        self._epoch += changes
        distinct.times, distinct.epoch = distinct.times + 1, self._epoch
        if new and intent == "think" and appearance != "error":
            return
        if new:
            self.replies.clear()
        if new and appearance == "good" and intent != "change":
            self.sources.append(step.result.text)
        self._open_round.append(
            RecentStep(name, arguments, key, intent, appearance, step.result.text, distinct, stale, changes)
        )

    def close_round(self) -> None:
        if self._open_round:
            self.rounds.append(
                Round(tuple(self._open_round), frozenset(m.distinct for m in self._open_round), self._waited)
            )
            self._open_round, self._waited = [], False

    def latest(self, holds: Callable[[Round], bool]) -> list[Round]:
        """The unbroken run of rounds, up to the last, of which this holds. The last comes first."""
        return list(takewhile(holds, reversed(self.rounds)))

    def _distinct_step(self, key: int, result: Result, same: Callable[[str, str], bool]) -> DistinctStep:
        """Results are compared only when their calls are the same, so new work costs nothing here."""
        earlier = self._seen[key] = self._seen.pop(key, [])
        for distinct in reversed(earlier):
            if distinct.result.media == result.media and same(distinct.result.text, result.text):
                return distinct
        earlier.append(DistinctStep(result))
        del earlier[:-RESULTS_KEPT]
        if len(self._seen) > CALLS_KEPT:
            del self._seen[next(iter(self._seen))]
        return earlier[-1]


def _comparison(intent: Intent, appearance: Appearance) -> Callable[[str, str], bool]:
    if appearance == "error":
        return same_error
    return str.__eq__ if intent == "draw" else _same_result


def _same_view(old: Result, new: Result) -> bool:
    return old.media == new.media and alike(old.text, new.text)


def _same_result(old: str, new: str) -> bool:
    return old == new or (alike(old, new) and not only_noise(new))


def steps_of(rounds: Iterable[Round]) -> list[RecentStep]:
    return [step for each in rounds for step in each.steps]
