"""Patterns that can be tried on text which is still arriving."""

import re

from terret.core.cached_property import cached_property

NAME = r"[A-Za-z_][\w.\-]{0,127}"
GAP = r"\s{0,40}"

_TOKEN = re.compile(r"(\(\?[:=]|[()|?]|\{\d+(?:,\d+)?\})|\[(?:\\.|[^\]\\])+\]|\\.|.", re.DOTALL)


class Growing:
    """A regular expression that also knows its own beginnings. It is compiled when first used.

    The source may have characters, classes, groups, lookahead, `?` and `{m,n}`. With no open-ended repeat, trying it
    takes bounded time; with no anchor or negation, more text never undoes a match.
    """

    def __init__(self, *alternatives: str) -> None:
        self.source = f"(?:{'|'.join(alternatives)})"

    def match(self, text: str, at: int = 0) -> re.Match[str] | None:
        return self._whole.match(text, at)

    def may_match(self, text: str, at: int = 0) -> bool:
        """Whether it matches here, or could once there is more text."""
        return self._begun.match(text, at) is not None

    @cached_property
    def _whole(self) -> re.Pattern[str]:
        return re.compile(self.source)

    @cached_property
    def _begun(self) -> re.Pattern[str]:
        return re.compile(_TOKEN.sub(lambda token: token[1] or rf"(?:{token[0]}|\Z)", self.source))
