"""The kinds of loop. A detector reads the window and its threshold; the first in the table to find a loop names it."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise, takewhile

from msgspec import Struct

from terret.layers.history import phrases
from terret.layers.history.intents import command_of, does_nothing
from terret.layers.history.outcomes import ends
from terret.layers.regulation.call_similarity import (
    COMPARED,
    asks_one_thing,
    is_about_its_subject,
    is_checklist,
    is_free_text,
    overlap,
    same_answer,
)
from terret.layers.regulation.result_similarity import alike
from terret.layers.regulation.wanted_repeats import is_nudge, raised_threshold
from terret.layers.regulation.window import RecentStep, Round, Window, steps_of
from terret.policy.library.stopwords import STOP_WORDS
from terret.policy.library.words import ENGLISH, words_of

LONGEST_CYCLE = 16
LOOK_BACK = 32
"""Rounds whose results are compared, unless a threshold asks for more."""
SAME_WORDS = 0.7


class Loop(Struct, frozen=True):
    count: int
    steps: Sequence[RecentStep] = ()
    varied: bool = False
    """Its calls differ, so a call that only resembles them goes on with it."""
    actions: Sequence[str] = ()
    """In place of steps, for an agent whose steps could not be read."""


Detector = Callable[[Window, int], Loop | None]


def _unless_allowed(window: Window, run: Sequence[Round], threshold: int, *, varied: bool = False) -> Loop | None:
    if len(run) < threshold or len(run) < raised_threshold(window, run, threshold):
        return None
    return Loop(len(run), steps_of(run), varied)


def repeat(window: Window, threshold: int) -> Loop | None:
    """The same calls, in any order, with the same results."""
    if (last := window.rounds[-1].distinct_steps) != window.rounds[-2].distinct_steps:
        return None
    return _unless_allowed(window, window.latest(lambda each: each.distinct_steps == last), threshold)


def cycle(window: Window, threshold: int) -> Loop | None:
    """The same few rounds, over and over. A long cycle is plain a lap sooner."""
    if any(distinct.times < 2 for distinct in window.rounds[-1].distinct_steps):
        return None
    rounds = list(reversed(window.rounds))
    for period in range(1, min(LONGEST_CYCLE, len(rounds) // 2) + 1):
        pairs = zip(rounds, rounds[period:], strict=False)
        length = next(
            (at for at, (a, b) in enumerate(pairs) if a.distinct_steps != b.distinct_steps), len(rounds) - period
        )
        laps, needed = length // period + 1, max(2, threshold - (period > 4))
        if laps >= needed and len({each.distinct_steps for each in rounds[:period]}) > 1:
            lap = rounds[:period]
            return Loop(laps, steps_of(reversed(lap))) if laps >= raised_threshold(window, lap, needed) else None
    return None


def same_failure(window: Window, threshold: int) -> Loop | None:
    """One tool keeps failing in one way, whatever its arguments, and with nothing changed in between."""
    if not window.rounds[-1].all("error"):
        return None
    recent = window.latest(lambda each: not any(step.changes for step in each.steps))[: max(LOOK_BACK, threshold)]
    failures = [each for each in recent if each.all("error")]
    if len(failures) < threshold:
        return None
    last, run = failures[0].steps[-1], []
    for each in recent:
        if own := [step for step in each.steps if step.tool == last.tool and step.intent == last.intent]:
            if not all(step.appearance == "error" and same_answer(step, last) for step in own):
                break
            run.append(each)
    steps = [step for step in steps_of(run) if step.tool == last.tool and step.appearance == "error"]
    if len(run) < threshold or _edits_and_tests(last) or _works_through_items(steps, window):
        return None
    if phrases.MISSING.search(ends(last.text)) and len({step.key for step in steps}) > 2 and not overlap(steps):
        return None
    return Loop(len(run), steps, varied=True) if len(run) >= raised_threshold(window, run, threshold) else None


def error_streak(window: Window, threshold: int) -> Loop | None:
    """Everything fails, whichever tool is tried."""
    run = window.latest(lambda each: each.all("error") and not any(map(_edits_and_tests, each.steps)))
    if len(run) < threshold:
        return None
    steps = steps_of(run)
    if _works_through_items(steps, window) or _gets_further(steps[:COMPARED]):
        return None
    return _unless_allowed(window, run, threshold)


def rewording(window: Window, threshold: int) -> Loop | None:
    """One question in many forms, all of which find nothing, or find the same."""
    last = window.rounds[-1].steps[-1]
    if last.appearance == "empty":
        run = list(filter(_finds_nothing, window.latest(lambda each: each.is_stale() or _finds_nothing(each))))
    elif last.appearance == "good" and last.intent != "change" and (last.intent == "search" or is_free_text(last)):
        run = window.latest(lambda each: all(m.tool == last.tool and same_answer(m, last) for m in each.steps))
    else:
        return None
    steps = steps_of(run)
    if len(run) < threshold or len({step.key for step in steps}) < 3 or is_checklist(steps, window):
        return None
    # Synonyms share no word, so queries in free text need only one more round.
    if overlap(steps) or (len(run) > threshold and all(map(is_free_text, steps))):
        return _unless_allowed(window, run, threshold, varied=True)
    return None


def stall(window: Window, threshold: int) -> Loop | None:
    """Old steps in no fixed order. A second look is not enough."""
    if all(distinct.times < 3 for distinct in window.rounds[-1].distinct_steps):
        return None
    return _unless_allowed(window, window.latest(Round.is_stale), threshold)


def fruitless(window: Window, threshold: int) -> Loop | None:
    """Failures and empty answers by turns."""
    run = window.latest(lambda each: each.all("error") or _finds_nothing(each))
    if len(run) < threshold or len({each.all("error") for each in run}) < 2 or is_checklist(steps_of(run), window):
        return None
    return _unless_allowed(window, run, threshold)


def declined(window: Window, threshold: int) -> Loop | None:
    """One request in many forms, which is turned down in as many."""
    last = window.rounds[-1].steps[-1]
    if last.intent != "other" or command_of(last.arguments):
        return None
    run = window.latest(lambda each: len(each.steps) == 1 and each.steps[0].tool == last.tool)[
        : max(COMPARED, threshold)
    ]
    if len(run) < threshold:
        return None
    steps = steps_of(run)
    refusals = [bool(phrases.DECLINED.search(ends(step.text))) for step in steps]
    if (
        not refusals[0]
        or 4 * sum(refusals) < 3 * len(steps)
        or not asks_one_thing(steps)
        or is_checklist(steps, window)
    ):
        return None
    return _unless_allowed(window, run, threshold, varied=True)


def idle(window: Window, threshold: int) -> Loop | None:
    """Commands that do nothing, or more pauses in a row than a job would be polled."""
    if window.waits:
        polls = window.settings.thresholds.polls
        too_many = len(window.waits) >= polls and len(window.waits) >= raised_threshold(window, (), polls)
        return Loop(len(window.waits), list(window.waits), varied=True) if too_many else None
    run = window.latest(lambda each: not each.waited and all(does_nothing(command_of(m.arguments)) for m in each.steps))
    if len(run) < threshold or is_checklist(steps_of(run), window, numbered=False):
        return None
    return _unless_allowed(window, run, threshold)


def prose(window: Window, threshold: int) -> Loop | None:
    """The same reply, or nearly, to a user who only says to go on."""
    if len(window.replies) < threshold:
        return None
    *earlier, last = list(window.replies)[-max(COMPARED, threshold) :]
    count = 1 + sum(same_reply(reply, last) for reply in earlier)
    return Loop(count) if count >= raised_threshold(window, (), threshold) else None


def exchange_cycle(window: Window, threshold: int) -> Loop | None:
    """The same replies get the same messages, lap after lap: an agent whose actions and results are unmarked text."""
    exchanges = list(reversed(window.exchanges))
    for period in range(1, min(LONGEST_CYCLE, len(exchanges) // 2) + 1):
        pairs = zip(exchanges, exchanges[period:], strict=False)
        same = (one[0] == other[0] and alike(one[1], other[1]) for one, other in pairs)
        laps, lap = sum(takewhile(bool, same)) // period + 1, exchanges[:period]
        actions, messages = zip(*reversed(lap), strict=True)
        # A single step takes one more lap, as a repeat does. A question may be a person's, and takes two more.
        needed = threshold + (period == 1) + 2 * any(message.endswith("?") for message in messages)
        if laps >= needed and (len(set(lap)) > 1 if period > 1 else is_nudge(messages[0], messages[0])):
            return Loop(laps, actions=actions) if laps >= raised_threshold(window, (), needed) else None
    return None


def rejected(window: Window, threshold: int) -> Loop | None:
    """The client keeps dropping the model's reply as unusable."""
    return Loop(window.rejections) if window.rejections >= threshold else None


# These are run once the window has two rounds.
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
BEFORE_TWO_ROUNDS: dict[str, Detector] = {"idle": idle}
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
    return each.all("empty") and all(map(_looks, each.steps))


def _looks(step: RecentStep) -> bool:
    """Silence from a call that acts is success, not an empty answer."""
    if step.intent == "other":
        return is_free_text(step) or (bool(step.text.strip()) and not command_of(step.arguments))
    return step.intent in ("search", "read")


def _edits_and_tests(step: RecentStep) -> bool:
    """One new command makes an edit and runs the tests, which still fail."""
    return step.intent == "change" and step.distinct.times == 1 and bool(phrases.TEST_REPORT.search(ends(step.text)))


def _works_through_items(steps: Sequence[RecentStep], window: Window) -> bool:
    """Each failure is about its own item, and so answers a question. One that is about none is the tool's."""
    recent = steps[:COMPARED]
    neighbours = zip(recent, [*recent[1:], recent[0]], strict=True)
    answers = [bool(phrases.MISSING.search(text := ends(m.text)) or phrases.TEST_REPORT.search(text)) for m in recent]
    own = sum(answer or is_about_its_subject(*pair) for answer, pair in zip(answers, neighbours, strict=True))
    return 4 * own >= 3 * len(recent) and is_checklist(steps, window, numbered=any(answers))


def _gets_further(steps: Sequence[RecentStep]) -> bool:
    """Each call puts right the argument that the last error named, and meets a new error."""
    return len({step.text for step in steps}) == len(steps) and all(
        later.tool == earlier.tool
        and not same_answer(later, earlier)
        and any(key in earlier.text and earlier.arguments.get(key) != value for key, value in later.arguments.items())
        for later, earlier in pairwise(steps)
    )
