"""When repeating is no loop: the user asked for it, a job is being polled, or a fault may pass."""

import re
from collections.abc import Sequence
from functools import lru_cache

from terret.layers.history import phrases
from terret.layers.history.intents import command_of
from terret.layers.history.outcomes import ends
from terret.layers.regulation.window import RecentStep, Round, Window, steps_of

LONGEST_NUDGE = 160
LONGEST_RIDER = 48
"""What may follow "continue" without being a new request."""
LONGEST_READ = 1000

_GO_ON = re.compile(
    r"\W*(?:(?:please|ok(?:ay)?|yes|now|just|bitte|por favor)\W+)*"
    r"(?:continue|go on|go ahead|carry on|keep (?:going|working)|proceed|resume|do it|mach weiter|weiter|fortfahren"
    r"|contin[uú]\w{1,3}|sigue|prosegui|продолж\w{1,5}|请?继续\w{0,4}|続けて\w{0,6}|계속\w{0,4})\b"
)
_URGING = re.compile(
    r"\W*(?:(?:yes|yeah|yep|y|ok(?:ay)?|sure|please|well|and|so|go|s[ií]|ja|oui|да|好的?|はい)(?:\W+|$))*$"
    r"|.*?\b(?:continue|go on|go ahead|carry on|keep going|proceed|do (?:it|so|that)|confirm(?:ed)?"
    r"|not (?:done|finished)|you (?:have|did)(?:n't| not)|you (?:already )?said|still waiting"
    r"|nothing (?:has )?(?:changed|happened))\b"
)
_PROMISE = re.compile(
    r"\b(?:let me(?! know)|i(?:['’]ll| will) now|now,? i(?:['’]ll| will)|i(?:['’]m| am) (?:now )?going to"
    r"|i(?:['’]ll| will) [^.!?\n]{1,80} (?:now|right away)|one moment|please (?:hold|wait))\b"
)
_AGAIN = re.compile(r"\b(?:again|repeat|once more|one more|otra vez|encore|nochmal|ещё раз)\b|再|もう一度")
_WAIT = re.compile(
    r"(?:^|[.,;:\n] ?|\b(?:and|then|please|just|to|you) )(?:wait|poll|monitor|watch)\b"
    r"|\b(?:keep (?:checking|trying|retrying|polling|refreshing|an eye)|repeatedly"
    r"|every (?:\w+ )?(?:second|minute|hour)"
    r"|(?:me|know) (?:when|once|as soon as) (?!you)[^.\n]{0,60}\b(?:done|ready|up|back|finish|complet|chang|arriv)"
    r"|(?:retry|check|try|refresh|ping)\w{0,3}\b[^.\n]{0,60}\buntil"
    r"|wart(?:e|en)\b|espera|attend(?:s|ez)\b|aspetta|aguard|жди|подожди|дождись)|等待|等到|轮询|待って|기다"
)
_NUMBERS = {
    word: number
    for number, words in {
        2: "two",
        3: "three tres trois drei três tre три 三",
        4: "four cuatro quatre vier quatro quattro четыре 四",
        5: "five cinco cinq fünf cinque vijf пять 五",
        6: "six seis sechs sei zes шесть 六",
        7: "seven siete sept sieben sete sette zeven семь 七",
        8: "eight ocho huit acht oito otto восемь 八",
        9: "nine nueve neuf neun nove negen девять 九",
        10: "ten diez dix zehn dez dieci tien several multiple few десять 十",
        12: "eleven twelve dozen",
        20: "fifteen twenty",
        50: "thirty forty fifty",
        100: "hundred",
    }.items()
    for word in words.split()
}
_NUMBER = rf"(\d{{1,4}}|{'|'.join(_NUMBERS)})"
_UNITS = re.compile(
    r"(?:times|runs|rounds|samples|pings|readings|measurements|requests|calls|copies|attempts|tries|checks|trials|rolls"
    r"|iterations|repetitions|presses|clicks|steps|identical|veces|fois|mal|vezes|volte|keer|раза?)\b"
    r"|(?<=\d)[x×](?!\w)|[次回遍번]"
)
# "The last 20 runs" are things to look at, not repeats to make.
_NUMBER_BEFORE = re.compile(rf"(?<!\d)(?<!last )(?<!first )(?<!top )(?<!latest ){_NUMBER}[ -]?(?:[a-z]{{3,12}} )?$")
_THINGS = re.compile(rf"\b{_NUMBER}((?: [a-z]{{3,20}}){{1,3}})s\b")


def says_go_on(text: str) -> bool:
    """It asks for nothing new, so the task and its loops carry on. Harnesses send these by themselves."""
    if len(text) > LONGEST_NUDGE or not (opening := _GO_ON.match(text := text.lower())):
        return False
    rest = text[opening.end() :]
    return (
        len(rest) <= LONGEST_RIDER and rest.count(",") < 2 and not _AGAIN.search(rest) and _patience(rest) == (0, False)
    )


def is_nudge(text: str, previous: str) -> bool:
    """It gives no reason to say the same thing again."""
    if text != previous and len(text) > LONGEST_NUDGE:
        return False
    start = text[:LONGEST_NUDGE].lower()
    return (text == previous or _URGING.match(start) is not None) and not _AGAIN.search(start)


def only_promises(reply: str) -> bool:
    """A short reply that announces an action. With no call, nothing that a user says is a reason to repeat it."""
    return len(reply) <= LONGEST_NUDGE and _PROMISE.search(reply.lower()) is not None


def patience_asked(text: str) -> tuple[int, bool]:
    """The largest N in "N times" and the like, or 0, and whether it asks the model to wait for something."""
    return _patience(text[:LONGEST_READ].lower().replace("twice", "two times"))


def things_asked(text: str, tool: str) -> int:
    """The N in "six blank tickets", if the tool is one for tickets, or 0."""
    found = _THINGS.findall(text[:LONGEST_READ].lower())
    return max((_number(number) for number, words in found if words.split()[-1] in tool.lower()), default=0)


def _number(word: str) -> int:
    return _NUMBERS.get(word) or int(word)


@lru_cache(maxsize=256)
def _patience(text: str) -> tuple[int, bool]:
    found = (_NUMBER_BEFORE.search(text[max(0, unit.start() - 24) : unit.start()]) for unit in _UNITS.finditer(text))
    repeats = max((_number(number[1]) for number in found if number), default=0)
    return repeats, _WAIT.search(text) is not None


_ABOUT_A_JOB = re.compile(
    r"status|state|poll|job|task|wait|check|progress|deploy|operation|output|stdin|pod|get_run|run view"
)
# An order or a ticket can be "pending" for days, and reading it again and again is no wait for a job.
_STANDING_STATE = re.compile(r"pending|processing|waiting|^(?:starting|creating|building) \w")
_RUNNING_SERVICE = re.compile(r"(?:service|server|daemon|systemctl)[^\n]{0,80}running|already running")


def raised_threshold(window: Window, rounds: Sequence[Round], threshold: int) -> int:
    """The threshold, raised for polling, for retries after a passing fault and for repeats that the user asked for."""
    # The request may have been followed by a word of confirmation.
    asked = [patience_asked(text) for text in list(window.asked)[-2:]]
    threshold = max([threshold, *(repeats + 2 for repeats, _ in asked)])
    if not rounds:
        return threshold
    polls = max(threshold, window.settings.thresholds.polls)
    steps = list({step.distinct: step for step in steps_of(rounds[:8])}.values())
    waited = 3 * sum(each.waited for each in rounds) >= len(rounds)
    told_to_wait = any(wait for _, wait in asked)
    if errors := [ends(step.text) for step in steps if step.appearance == "error"]:
        passing = all(map(phrases.PASSING.search, errors))
        if told_to_wait and (waited or passing or all(map(phrases.MISSING.search, errors))):
            return polls
        return 2 * threshold if waited else threshold + passing
    told_to_wait = told_to_wait and all(step.intent != "change" for step in steps)
    if any(map(_is_poll, steps)) or ((waited or told_to_wait) and not any(map(_is_finished, steps))):
        return polls
    making = {step.tool for step in steps if step.intent in ("change", "other")}
    return max([threshold, *(things_asked(text, tool) + 2 for text in window.asked for tool in making)])


def _is_poll(step: RecentStep) -> bool:
    if _RUNNING_SERVICE.search(f"{step.tool} {command_of(step.arguments)} {ends(step.text)}"):
        return False
    if step.appearance != "pending":
        return step.appearance == "good" and _reports_a_running_job(step)
    return _about_a_job(step) or not _STANDING_STATE.search(ends(step.text))


def _reports_a_running_job(step: RecentStep) -> bool:
    """A longer report, such as a table of pods or a nested object, from a call that asks how a job stands."""
    last_word = phrases.FINISHED.split(ends(step.text))[-1]
    return _about_a_job(step) and phrases.PENDING.search(last_word) is not None


def _about_a_job(step: RecentStep) -> bool:
    command = command_of(step.arguments)
    return _ABOUT_A_JOB.search((command or " ".join([step.tool, *step.arguments])).lower()) is not None


def _is_finished(step: RecentStep) -> bool:
    # Codex says this of the script that did the waiting, however the job stands.
    said = ends(step.text).removeprefix("script completed")
    return step.appearance == "good" and phrases.FINISHED.search(said) is not None
