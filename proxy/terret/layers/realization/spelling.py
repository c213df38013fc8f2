"""Two spellings of one word. Only case and word separators may differ: resemblance is never enough."""

import re
from collections.abc import Iterable

# A sign, or a dash between digits, carries meaning: `A-` is not `A`, and `1-2` is not `12`.
_SEPARATOR = re.compile(r"(?<=[^\W\d_])[\s_-]++(?=[^\W_])|(?<=\d)[\s_-]++(?=[^\W\d_])")


def folded(word: str) -> str:
    return _SEPARATOR.sub("", word.strip()).casefold()


def spelt_like(word: str, known: Iterable[str]) -> list[str]:
    wanted = folded(word)
    return [one for one in known if folded(one) == wanted]
