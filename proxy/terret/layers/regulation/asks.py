"""What a user's message means for loops: whether it only says to go on, or asks for repeats or for waiting."""

import re
from functools import lru_cache

LONGEST_NUDGE = 160
LONGEST_READ = 1000

_GO_ON = re.compile(
    r"\W*(?:(?:please|ok(?:ay)?|yes|now|just|bitte|por favor)\W+)*"
    r"(?:continue|go on|go ahead|carry on|keep (?:going|working)|proceed|resume|do it|mach weiter|weiter|fortfahren"
    r"|contin[uú]\w{1,3}|sigue|prosegui|продолж\w{1,5}|请?继续|続けて\w{0,6}|계속\w{0,4})"
    r"(?:\W+(?:please|then|now|working|with|on|the|your|task|work|it"
    r"|from where you left off|if you have next steps))*\W*"
)
_URGING = re.compile(
    r"\W*(?:(?:yes|yeah|yep|y|ok(?:ay)?|sure|please|well|and|so|go|s[ií]|ja|oui|да|好的?|はい)(?:\W+|$))*$"
    r"|.*?\b(?:continue|go on|go ahead|carry on|keep going|proceed|do (?:it|so|that)|confirm(?:ed)?"
    r"|not (?:done|finished)|you (?:have|did)(?:n't| not)|you (?:already )?said|still waiting"
    r"|nothing (?:has )?(?:changed|happened))\b"
)
_AGAIN = re.compile(r"\b(?:again|repeat|once more|one more|otra vez|encore|nochmal|ещё раз)\b|再|もう一度")
_WAIT = re.compile(
    r"\b(?:wait|poll|monitor|watch|keep (?:checking|trying|retrying|an eye)|(?:me|know) (?:when|once|as soon as)"
    r"|(?:retry|check|try|refresh)\w{0,3}\b[^.\n]{0,60}\buntil|every (?:\w+ )?(?:second|minute|hour)"
    r"|wart(?:e|en)\b|espera|attend(?:s|ez)\b|aspetta|aguard|жди|подожди|дождись)|等待|等到|轮询|待って|기다"
)
_NUMBERS = {
    word: number
    for number, words in {
        3: "three tres trois drei três tre три 三",
        4: "four cuatro quatre vier quatro quattro четыре 四",
        5: "five cinco cinq fünf cinque vijf пять 五",
        6: "six seis sechs sei zes шесть 六",
        7: "seven siete sept sieben sete sette zeven семь 七",
        8: "eight ocho huit acht oito otto восемь 八",
        9: "nine nueve neuf neun nove negen девять 九",
        10: "ten diez dix zehn dez dieci tien десять 十",
        12: "eleven twelve dozen",
        20: "fifteen twenty several multiple few",
        50: "thirty forty fifty",
        100: "hundred",
    }.items()
    for word in words.split()
}
_UNITS = re.compile(
    r"(?:times|runs|rounds|samples|pings|readings|measurements|requests|calls|copies|attempts|tries|checks|trials|rolls"
    r"|iterations|repetitions|presses|clicks|steps|veces|fois|mal|vezes|volte|keer|раза?)\b|(?<=\d)[x×](?!\w)|[次回遍번]"
)
_NUMBER_BEFORE = re.compile(rf"(\d{{1,4}}|{'|'.join(_NUMBERS)})[ -]?(?:[a-z]{{3,12}} )?$")


def says_go_on(text: str) -> bool:
    """It asks for nothing new, so the task and its loops carry on. Harnesses send these by themselves."""
    return len(text) <= LONGEST_NUDGE and _GO_ON.fullmatch(text.lower()) is not None


def is_nudge(text: str, previous: str) -> bool:
    """It gives no reason to say the same thing again."""
    if text != previous and len(text) > LONGEST_NUDGE:
        return False
    start = text[:LONGEST_NUDGE].lower()
    return (text == previous or _URGING.match(start) is not None) and not _AGAIN.search(start)


def patience_asked(text: str) -> tuple[int, bool]:
    """The largest N in "N times" and the like, or 0, and whether it asks the model to wait for something."""
    return _patience(text[:LONGEST_READ].lower())


@lru_cache(maxsize=256)
def _patience(text: str) -> tuple[int, bool]:
    found = (_NUMBER_BEFORE.search(text[max(0, unit.start() - 24) : unit.start()]) for unit in _UNITS.finditer(text))
    repeats = max((_NUMBERS.get(number[1]) or int(number[1]) for number in found if number), default=0)
    return repeats, _WAIT.search(text) is not None
