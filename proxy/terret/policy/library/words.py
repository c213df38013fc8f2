"""Text as words, and words as the terms that are searched."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from snowballstemmer import stemmer  # type: ignore[import-untyped]

from terret.policy.library.stopwords import STOP_WORDS

ENGLISH = "english"

# Han, Hangul, Thai, Lao, Myanmar and Khmer: no spaces, or endings joined to the word. They are read in pairs.
_UNSPACED = "\u3400-\u9fff\uac00-\ud7af\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_KATAKANA = "\u30a1-\u30fa\u30fc"
_INDIC = "\u0900-\u0963\u0966-\u0dff"
# Hiragana and these Chinese characters do the work of stop words and endings.
_PARTICLES = re.compile("[\u3040-\u309f的了是我你您请請帮幫把在和吗嗎呢吧这這那个個们們]|一下|如何|怎么")
_WORD = re.compile(rf"([{_UNSPACED}]+)|([{_KATAKANA}]+|[{_INDIC}]+|[^\W_{_UNSPACED}{_KATAKANA}{_INDIC}]+)")
_ASCII_WORD = re.compile(r"[a-z0-9]+")
_ACCENTS = re.compile("[\u0300-\u036f]")
_PLURAL_INITIALS = re.compile("[b-df-hj-np-tv-xz]{3,}s")
_SCRIPTS = (
    ("\u0370", "\u03ff", "greek"),
    ("\u0400", "\u04ff", "russian"),
    ("\u0600", "\u06ff", "arabic"),
    ("\u0900", "\u097f", "hindi"),
)
_LONGEST_WORD = 40


def words_of(text: str) -> list[str]:
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    words: list[str] = []
    for run, word in _WORD.findall(_PARTICLES.sub(" ", unicodedata.normalize("NFKC", text).casefold())):
        words += [word] if word else [run[at : at + 2] for at in range(max(1, len(run) - 1))]
    return words


def language_of(words: Sequence[str]) -> str:
    """The language with most stop words among these. English wins a tie."""
    distinct = set(words)
    return max(STOP_WORDS, key=lambda language: len(distinct & STOP_WORDS[language]))


def terms_of(words: Iterable[str], language: str = ENGLISH) -> list[str]:
    own, english = STOP_WORDS[language], STOP_WORDS[ENGLISH]
    return [stem(word[:_LONGEST_WORD], language) for word in words if word not in own and word not in english]


def phrase_of(words: Sequence[str], language: str) -> str:
    """A form in which `in` finds one phrase in another, by whole words and whatever their endings."""
    return f" {' '.join([stem(word[:_LONGEST_WORD], language) for word in words])} "


@lru_cache(maxsize=65_536)
def stem(word: str, language: str) -> str:
    if _PLURAL_INITIALS.fullmatch(word):
        return word[:-1]
    if not word.isascii():
        language = next((name for first, last, name in _SCRIPTS if first <= word[0] <= last), language)
    # A stemmer must not be shared between threads, and costs little to make.
    root: str = stemmer(language).stemWord(word)
    return root if root.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFD", root))
