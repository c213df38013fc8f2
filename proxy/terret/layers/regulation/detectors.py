"""The kinds of loop. A detector reads the trail and its threshold; the first in the table to find a loop names it."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise, takewhile

from msgspec import Struct

from terret.layers.history import phrases
from terret.layers.history.intents import command_of, does_nothing
from terret.layers.history.outcomes import ends
from terret.layers.regulation.asks import is_nudge
from terret.layers.regulation.noise import alike
from terret.layers.regulation.patience import allowed
from terret.layers.regulation.subjects import (
    COMPARED,
    asks_one_thing,
    is_about_its_subject,
    is_checklist,
    is_free_text,
    overlap,
    same_answer,
)
from terret.layers.regulation.trail import Move, Round, Trail, moves_of
from terret.policy.library.stopwords import STOP_WORDS
from terret.policy.library.words import ENGLISH, words_of

LONGEST_CYCLE = 16
LOOK_BACK = 32
"""Rounds whose results are compared, unless a threshold asks for more."""
SAME_WORDS = 0.7


class Loop(Struct, frozen=True):
    count: int
    moves: Sequence[Move] = ()
    varied: bool = False
    """Its calls differ, so a call that only resembles them goes on with it."""
    actions: Sequence[str] = ()
    """In place of moves, for an agent whose steps could not be read."""


Detector = Callable[[Trail, int], Loop | None]


def _unless_allowed(trail: Trail, run: Sequence[Round], threshold: int, *, varied: bool = False) -> Loop | None:
    if len(run) < threshold or len(run) < allowed(trail, run, threshold):
        return None
    return Loop(len(run), moves_of(run), varied)


def repeat(trail: Trail, threshold: int) -> Loop | None:
    """The same calls, in any order, with the same results."""
    if (last := trail.rounds[-1].sightings) != trail.rounds[-2].sightings:
        return None
    return _unless_allowed(trail, trail.latest(lambda each: each.sightings == last), threshold)


def cycle(trail: Trail, threshold: int) -> Loop | None:
    """The same few rounds, over and over. A long cycle is plain a lap sooner."""
    if any(sighting.times < 2 for sighting in trail.rounds[-1].sightings):
        return None
    rounds = list(reversed(trail.rounds))
    for period in range(1, min(LONGEST_CYCLE, len(rounds) // 2) + 1):
        pairs = zip(rounds, rounds[period:], strict=False)
        length = next((at for at, (a, b) in enumerate(pairs) if a.sightings != b.sightings), len(rounds) - period)
        laps, needed = length // period + 1, max(2, threshold - (period > 4))
        if laps >= needed and len({each.sightings for each in rounds[:period]}) > 1:
            lap = rounds[:period]
            return Loop(laps, moves_of(reversed(lap))) if laps >= allowed(trail, lap, needed) else None
    return None


def same_failure(trail: Trail, threshold: int) -> Loop | None:
    """One tool keeps failing in one way, whatever its arguments, and with nothing changed in between."""
    if not trail.rounds[-1].all("error"):
        return None
    recent = trail.latest(lambda each: not any(move.changes for move in each.moves))[: max(LOOK_BACK, threshold)]
    failures = [each for each in recent if each.all("error")]
    if len(failures) < threshold:
        return None
    last, run = failures[0].moves[-1], []
    for each in recent:
        if own := [move for move in each.moves if move.tool == last.tool and move.intent == last.intent]:
            if not all(move.appearance == "error" and same_answer(move, last) for move in own):
                break
            run.append(each)
    moves = [move for move in moves_of(run) if move.tool == last.tool and move.appearance == "error"]
    if len(run) < threshold or _edits_and_tests(last) or _works_through_items(moves, trail):
        return None
    if phrases.MISSING.search(ends(last.text)) and len({move.key for move in moves}) > 2 and not overlap(moves):
        return None
    return Loop(len(run), moves, varied=True) if len(run) >= allowed(trail, run, threshold) else None


def error_streak(trail: Trail, threshold: int) -> Loop | None:
    """Everything fails, whichever tool is tried."""
    run = trail.latest(lambda each: each.all("error") and not any(map(_edits_and_tests, each.moves)))
    if len(run) < threshold:
        return None
    moves = moves_of(run)
    if _works_through_items(moves, trail) or _gets_further(moves[:COMPARED]):
        return None
    return _unless_allowed(trail, run, threshold)


def rewording(trail: Trail, threshold: int) -> Loop | None:
    """One question in many forms, all of which find nothing, or find the same."""
    last = trail.rounds[-1].moves[-1]
    if last.appearance == "empty":
        run = list(filter(_finds_nothing, trail.latest(lambda each: each.is_stale() or _finds_nothing(each))))
    elif last.appearance == "good" and last.intent != "change" and (last.intent == "search" or is_free_text(last)):
        run = trail.latest(lambda each: all(m.tool == last.tool and same_answer(m, last) for m in each.moves))
    else:
        return None
    moves = moves_of(run)
    if len(run) < threshold or len({move.key for move in moves}) < 3 or is_checklist(moves, trail):
        return None
    # Synonyms share no word, so queries in free text need only one more round.
    if overlap(moves) or (len(run) > threshold and all(map(is_free_text, moves))):
        return _unless_allowed(trail, run, threshold, varied=True)
    return None


def stall(trail: Trail, threshold: int) -> Loop | None:
    """Old steps in no fixed order. A second look is not enough."""
    if all(sighting.times < 3 for sighting in trail.rounds[-1].sightings):
        return None
    return _unless_allowed(trail, trail.latest(Round.is_stale), threshold)


def fruitless(trail: Trail, threshold: int) -> Loop | None:
    """Failures and empty answers by turns."""
    run = trail.latest(lambda each: each.all("error") or _finds_nothing(each))
    if len(run) < threshold or len({each.all("error") for each in run}) < 2 or is_checklist(moves_of(run), trail):
        return None
    return _unless_allowed(trail, run, threshold)


def declined(trail: Trail, threshold: int) -> Loop | None:
    """One request in many forms, which is turned down in as many."""
    last = trail.rounds[-1].moves[-1]
    if last.intent != "other" or command_of(last.arguments):
        return None
    run = trail.latest(lambda each: len(each.moves) == 1 and each.moves[0].tool == last.tool)[
        : max(COMPARED, threshold)
    ]
    if len(run) < threshold:
        return None
    moves = moves_of(run)
    refusals = [bool(phrases.DECLINED.search(ends(move.text))) for move in moves]
    if not refusals[0] or 4 * sum(refusals) < 3 * len(moves) or not asks_one_thing(moves) or is_checklist(moves, trail):
        return None
    return _unless_allowed(trail, run, threshold, varied=True)


def idle(trail: Trail, threshold: int) -> Loop | None:
    """Commands that do nothing, or more pauses in a row than a job would be polled."""
    if trail.waits:
        polls = trail.settings.thresholds.polls
        too_many = len(trail.waits) >= polls and len(trail.waits) >= allowed(trail, (), polls)
        return Loop(len(trail.waits), list(trail.waits), varied=True) if too_many else None
    run = trail.latest(lambda each: not each.waited and all(does_nothing(command_of(m.arguments)) for m in each.moves))
    if len(run) < threshold or is_checklist(moves_of(run), trail, numbered=False):
        return None
    return _unless_allowed(trail, run, threshold)


def prose(trail: Trail, threshold: int) -> Loop | None:
    """The same reply, or nearly, to a user who only says to go on."""
    if len(trail.replies) < threshold:
        return None
    *earlier, last = list(trail.replies)[-max(COMPARED, threshold) :]
    count = 1 + sum(same_reply(reply, last) for reply in earlier)
    return Loop(count) if count >= allowed(trail, (), threshold) else None


def exchange_cycle(trail: Trail, threshold: int) -> Loop | None:
    """The same replies get the same messages, lap after lap: an agent whose actions and results are unmarked text."""
    exchanges = list(reversed(trail.exchanges))
    for period in range(1, min(LONGEST_CYCLE, len(exchanges) // 2) + 1):
        pairs = zip(exchanges, exchanges[period:], strict=False)
        same = (one[0] == other[0] and alike(one[1], other[1]) for one, other in pairs)
        laps, lap = sum(takewhile(bool, same)) // period + 1, exchanges[:period]
        actions, messages = zip(*reversed(lap), strict=True)
        # A single step takes one more lap, as a repeat does. A question may be a person's, and takes two more.
        needed = threshold + (period == 1) + 2 * any(message.endswith("?") for message in messages)
        if laps >= needed and (len(set(lap)) > 1 if period > 1 else is_nudge(messages[0], messages[0])):
            return Loop(laps, actions=actions) if laps >= allowed(trail, (), needed) else None
    return None


def rejected(trail: Trail, threshold: int) -> Loop | None:
    """The client keeps dropping the model's reply as unusable."""
    return Loop(trail.rejections) if trail.rejections >= threshold else None


# These are run once the trail has two rounds.
AFTER_RESULTS: dict[str, Detector] = {
    "repeat": repeat,
    "cycle": cycle,
    "same-failure": same_failure,
    "rewording": rewording,
    "error-streak": error_streak,
    "stall": stall,
    "fruitless": fruitless,
    "declined": declined,
    "idle": idle,
}
AT_FIRST: dict[str, Detector] = {"idle": idle}
"""Pauses make no round, so this one is run before there are two."""
AFTER_REPLIES: dict[str, Detector] = {"rejected": rejected, "prose": prose, "cycle": exchange_cycle}


def same_reply(one: str, other: str) -> bool:
    """Nearly the same words, and the very same numbers, since "step 2 of 9" is progress."""
    if one == other:
        return True
    ours, theirs = (set(words_of(text[:1000] + text[1000:][-1000:])) - STOP_WORDS[ENGLISH] for text in (one, other))
    same_numbers = not re.search(r"\d", "".join(ours ^ theirs))
    return bool(ours) and same_numbers and len(ours & theirs) >= SAME_WORDS * len(ours | theirs)


def _finds_nothing(each: Round) -> bool:
    return each.all("empty") and all(map(_looks, each.moves))


def _looks(move: Move) -> bool:
    """Silence from a call that acts is success, not an empty answer."""
    if move.intent == "other":
        return is_free_text(move) or (bool(move.text.strip()) and not command_of(move.arguments))
    return move.intent in ("search", "read")


def _edits_and_tests(move: Move) -> bool:
    """One new command makes an edit and runs the tests, which still fail."""
    return move.intent == "change" and move.sighting.times == 1 and bool(phrases.TEST_REPORT.search(ends(move.text)))


def _works_through_items(moves: Sequence[Move], trail: Trail) -> bool:
    """Each failure is about its own item, and so answers a question. One that is about none is the tool's."""
    recent = moves[:COMPARED]
    neighbours = zip(recent, [*recent[1:], recent[0]], strict=True)
    answers = [bool(phrases.MISSING.search(text := ends(m.text)) or phrases.TEST_REPORT.search(text)) for m in recent]
    own = sum(answer or is_about_its_subject(*pair) for answer, pair in zip(answers, neighbours, strict=True))
    return 4 * own >= 3 * len(recent) and is_checklist(moves, trail, numbered=any(answers))


def _gets_further(moves: Sequence[Move]) -> bool:
    """Each call puts right the argument that the last error named, and meets a new error."""
    return len({move.text for move in moves}) == len(moves) and all(
        later.tool == earlier.tool
        and not same_answer(later, earlier)
        and any(key in earlier.text and earlier.arguments.get(key) != value for key, value in later.arguments.items())
        for later, earlier in pairwise(moves)
    )
