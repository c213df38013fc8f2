"""Reads the counts that a user spells out in English, such as "two dozen" or "a hundred and fifty"."""

import re

_SMALL = (
    "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {
    **{word: value for value, word in enumerate(_SMALL.split(), 1)},
    **{word: 10 * value for value, word in enumerate(_TENS.split(), 2)},
}
_FACTORS = {"dozen": 12, "hundred": 100, "thousand": 1000}
_WORD = rf"(?:{'|'.join([*_VALUES, *_FACTORS])})\b"
_NUMBER = re.compile(rf"\b{_WORD}(?:(?:[ -]|(?<=nd|ed) and ){_WORD}){{0,6}}", re.IGNORECASE | re.ASCII)


def with_figures(text: str) -> str:
    """The text with each such count in digits."""
    return _NUMBER.sub(lambda found: str(_value(re.findall(_WORD, found[0].lower()))), text)


def _value(words: list[str]) -> int:
    total = 0
    for word in words:
        if factor := _FACTORS.get(word):
            total += (total % 1000 or 1) * factor - total % 1000
        else:
            total += _VALUES[word]
    return total
