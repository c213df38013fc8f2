"""From text to the terms of the search index. Stored text and queries go through the same steps."""

import re
import string
import unicodedata
from collections.abc import Iterator

_ALPHANUMERIC = string.ascii_letters + string.digits
_LONGEST = 100
# Letters and digits, less a few that SQLite's older Unicode tables take for marks, and would split a term at.
_WORD = re.compile(rf"[^\W_\u19b0-\u19c0\u19c8\u19c9\u1cf2\u1cf3]{{1,{_LONGEST}}}")
_ASCII_WORDS = bytes(ord(chr(byte).lower() if chr(byte) in _ALPHANUMERIC else " ") for byte in range(256))
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u064b-\u0652]")  # with Hebrew's and Arabic's optional vowels
# Thai, Lao, Burmese, Khmer, kana, Han and Hangul, in which no space marks where a word ends.
_UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3\U00020000-\U000323af]+)"
)


def terms(text: str) -> list[str]:
    """Each once, in order: words without case or accents. Unspaced text gives its characters and their bigrams."""
    if text.isascii():
        words = dict.fromkeys(text.encode().translate(_ASCII_WORDS).decode().split())
        if max(map(len, words), default=0) <= _LONGEST:
            return list(words)
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold()))
    # Turkish has two letters I, and the lower case of one is the other's in English.
    folded = unicodedata.normalize("NFC", plain).replace("\u0131", "i")
    return list(dict.fromkeys(_split(folded)))


def _split(text: str) -> Iterator[str]:
    for at, part in enumerate(_UNSPACED.split(text)):
        if at % 2:
            letters = [character for character in part if character.isalnum()]
            yield from letters
            yield from map(str.__add__, letters, letters[1:])
        else:
            yield from _WORD.findall(part)
