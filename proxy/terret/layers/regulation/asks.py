"""What a user's message means for loops: whether it only says to go on, or asks for repeats or for waiting."""

import re
from functools import lru_cache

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
