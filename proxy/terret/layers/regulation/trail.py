"""The model's recent work, as detectors read it."""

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
from terret.layers.regulation.noise import alike, only_noise, same_error
from terret.policy.sections.regulation import Regulation

WINDOW = 128
"""Rounds that are kept: more than any threshold."""
CALLS_KEPT = 512
RESULTS_KEPT = 6
"""Of one call."""
SOURCES_KEPT = 12


@dataclass(eq=False, slots=True)
class Sighting:
    """One call with one result. Moves that repeat it share this object."""

    result: Result
    times: int = 0
    epoch: int = 0


class Move(Struct, frozen=True):
    tool: str
    arguments: JsonObject
    key: int
    intent: Intent
    appearance: Appearance
    text: str
    sighting: Sighting
    stale: bool
    """It has been seen before, and nothing new that could have changed its result has been done since."""
    changes: bool
    """It is new, and may have changed what other calls return."""


class Round(Struct, frozen=True):
    moves: tuple[Move, ...]
    sightings: frozenset[Sighting]
    waited: bool
    """The model paused before it, or in it."""

    def all(self, appearance: Appearance) -> bool:
        return all(move.appearance == appearance for move in self.moves)

    def is_stale(self) -> bool:
        return all(move.stale for move in self.moves)


class Trail:
    def __init__(self, settings: Regulation) -> None:
        self.settings = settings
        self.rounds: deque[Round] = deque(maxlen=WINDOW)
        self.replies: deque[str] = deque(maxlen=WINDOW)
        """Replies without a call, since the model last learned or was asked something new."""
        self.exchanges: deque[tuple[str, str]] = deque(maxlen=WINDOW)
        """Since the last step, each reply's action with the message that followed, which may be its result."""
        self.rejections = 0
        """Replies in a row that the client could not use."""
        self.asked: deque[str] = deque(maxlen=3)
        self.sources: deque[str] = deque(maxlen=SOURCES_KEPT)
        """New, good results, from which the model may have taken items to work through."""
        self.waits: deque[Move] = deque(maxlen=WINDOW)
        """Pauses in a row that all gave the same result, with nothing else in between."""
        self.repeats = 0
        self._seen: dict[int, list[Sighting]] = {}
        self._epoch = 0
        self._moves: list[Move] = []
        self._waited = False

    def restart(self, asked: str) -> None:
        """The user has asked for something, so whatever comes next is no repeat of what came before."""
        self.rounds.clear()
        self._seen.clear()
        self._moves.clear()
        self.waits.clear()
        self.asked.append(asked)
        self.rejections = self.repeats = 0

    def add(self, step: Step) -> None:
        """Pauses, new thoughts and polls that the policy allows are neither progress nor repeats, and make no move."""
        name, arguments, appearance = step.call.name, arguments_of(step.call), step.appearance
        command, key = command_of(arguments), key_of(name, arguments)
        intent = classify(name[:100], command).intent
        polls = any(glob.matches(name) for glob in self.settings.polling)
        pause = appearance != "error" and (intent == "wait" or polls)
        self._waited = self._waited or pause or sleeps(command)
        self.rejections = 0
        self.exchanges.clear()
        if self.waits and not (pause and _same_view(self.waits[-1].sighting.result, step.result)):
            self.waits.clear()
        if pause:
            if not polls:
                sighting, text = Sighting(step.result), step.result.text
                self.waits.append(Move(name, arguments, key, intent, appearance, text, sighting, True, False))
            return
        sighting = self._sighting(key, step.result, _comparison(intent, appearance))
        self.repeats, new = sighting.times, not sighting.times
        stale = not new and sighting.epoch == self._epoch
        changes = new and appearance != "error" and intent in ("change", "other")
        self._epoch += changes
        sighting.times, sighting.epoch = sighting.times + 1, self._epoch
        if new and intent == "think" and appearance != "error":
            return
        if new:
            self.replies.clear()
        if new and appearance == "good" and intent != "change":
            self.sources.append(step.result.text)
        self._moves.append(Move(name, arguments, key, intent, appearance, step.result.text, sighting, stale, changes))

    def close_round(self) -> None:
        if self._moves:
            self.rounds.append(Round(tuple(self._moves), frozenset(m.sighting for m in self._moves), self._waited))
            self._moves, self._waited = [], False

    def latest(self, holds: Callable[[Round], bool]) -> list[Round]:
        """The unbroken run of rounds, up to the last, of which this holds. The last comes first."""
        return list(takewhile(holds, reversed(self.rounds)))

    def _sighting(self, key: int, result: Result, same: Callable[[str, str], bool]) -> Sighting:
        """Results are compared only when their calls are the same, so new work costs nothing here."""
        earlier = self._seen[key] = self._seen.pop(key, [])
        for sighting in reversed(earlier):
            if sighting.result.media == result.media and same(sighting.result.text, result.text):
                return sighting
        earlier.append(Sighting(result))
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


def moves_of(rounds: Iterable[Round]) -> list[Move]:
    return [move for each in rounds for move in each.moves]
