"""What is wrong with a policy or a skill, and where."""

from collections.abc import Iterable
from difflib import get_close_matches

from msgspec import Struct

from terret.core.errors import UserError


class Problem(Struct, frozen=True):
    file: str
    line: int
    """Counted from 1, or 0 for the file as a whole."""
    message: str
    fix: str = ""

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        text = f"{place}: {self.message} {self.fix}".rstrip()
        return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


class PolicyError(UserError):
    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(problems)
        super().__init__("\n".join(map(str, self.problems)))


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The fix for a word that is none of the choices."""
    known = sorted(choices)
    if close := get_close_matches(word.lower(), known, n=1):
        return f"Did you mean `{close[0]}`?"
    return f"Use one of: {', '.join(known)}." if 0 < len(known) <= 20 else ""
