"""How long the same result may keep coming before it is a loop."""

import re
from collections.abc import Sequence

from terret.layers.history import phrases
from terret.layers.history.intents import command_of
from terret.layers.history.outcomes import ends
from terret.layers.regulation.asks import patience_asked, things_asked
from terret.layers.regulation.trail import Move, Round, Trail, moves_of

_ABOUT_A_JOB = re.compile(
    r"status|state|poll|job|task|wait|check|progress|deploy|operation|output|stdin|pod|get_run|run view"
)
# An order or a ticket can be "pending" for days, and reading it again and again is no wait for a job.
_STANDING_STATE = re.compile(r"pending|processing|waiting|^(?:starting|creating|building) \w")
_RUNNING_SERVICE = re.compile(r"(?:service|server|daemon|systemctl)[^\n]{0,80}running|already running")


def allowed(trail: Trail, rounds: Sequence[Round], threshold: int) -> int:
    """The threshold, raised for polling, for retries after a passing fault and for repeats that the user asked for."""
    # The request may have been followed by a word of confirmation.
    asked = [patience_asked(text) for text in list(trail.asked)[-2:]]
    threshold = max([threshold, *(repeats + 2 for repeats, _ in asked)])
    if not rounds:
        return threshold
    polls = max(threshold, trail.settings.thresholds.polls)
    moves = list({move.sighting: move for move in moves_of(rounds[:8])}.values())
    waited = 3 * sum(each.waited for each in rounds) >= len(rounds)
    told_to_wait = any(wait for _, wait in asked)
    if errors := [ends(move.text) for move in moves if move.appearance == "error"]:
        passing = all(map(phrases.PASSING.search, errors))
        if told_to_wait and (waited or passing or all(map(phrases.MISSING.search, errors))):
            return polls
        return 2 * threshold if waited else threshold + passing
    told_to_wait = told_to_wait and all(move.intent != "change" for move in moves)
    if any(map(_is_poll, moves)) or ((waited or told_to_wait) and not any(map(_is_finished, moves))):
        return polls
    making = {move.tool for move in moves if move.intent in ("change", "other")}
    return max([threshold, *(things_asked(text, tool) + 2 for text in trail.asked for tool in making)])


def _is_poll(move: Move) -> bool:
    if _RUNNING_SERVICE.search(f"{move.tool} {command_of(move.arguments)} {ends(move.text)}"):
        return False
    if move.appearance != "pending":
        return move.appearance == "good" and _reports_a_running_job(move)
    return _about_a_job(move) or not _STANDING_STATE.search(ends(move.text))


def _reports_a_running_job(move: Move) -> bool:
    """A longer report, such as a table of pods or a nested object, from a call that asks how a job stands."""
    last_word = phrases.FINISHED.split(ends(move.text))[-1]
    return _about_a_job(move) and phrases.PENDING.search(last_word) is not None


def _about_a_job(move: Move) -> bool:
    command = command_of(move.arguments)
    return _ABOUT_A_JOB.search((command or " ".join([move.tool, *move.arguments])).lower()) is not None


def _is_finished(move: Move) -> bool:
    # Codex says this of the script that did the waiting, however the job stands.
    said = ends(move.text).removeprefix("script completed")
    return move.appearance == "good" and phrases.FINISHED.search(said) is not None
