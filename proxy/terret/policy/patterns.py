"""Regular expressions and globs from policy files. They meet text that others chose, so none of them backtracks."""

import re
from collections.abc import Iterator
from fnmatch import translate
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

MAX_CAPTURES = 10_000

_SEPARATOR = re.compile(r"(?<=[^\W_])(?:__|[_./:-])")
_ENDS_IN_VERB = re.compile(
    r"(?:\A|[\W_])(?:get|list|read|show|view|find|check|verify|validate|preview|estimate|simulate|explain|describe"
    r"|can|is|has|undo|cancel|kill|stop|request|confirm|dry_run)\Z",
    re.IGNORECASE,
)
_LONGEST_PREFIX = 200
_GROUP_REFERENCE = re.compile(r"\\([0-9\\])")


class SourceError(ValueError):
    """The source does not compile."""

    def __init__(self, message: str, fix: str = "") -> None:
        super().__init__(message)
        self.fix = fix


class Compiled:
    """Text in a policy that is compiled at load, or raises `SourceError`. Two are equal if their sources are."""

    def __init__(self, source: str) -> None:
        self.source = source

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Compiled) and type(other) is type(self) and other.source == self.source

    def __hash__(self) -> int:
        return hash(self.source)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.source!r})"


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "replace")


def _regex(source: str) -> Any:
    import re2  # type: ignore[import-untyped]

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(_encoded(source), options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        fix = "Patterns are RE2, which has no look-ahead, look-behind or back-references."
        raise SourceError(f"This is not a regular expression ({cause}).", fix) from None


class Found(NamedTuple):
    start: int
    end: int
    groups: dict[str, str]
    """The named ones."""
    open: bool
    """One of them runs to the end of the text."""


class Pattern(Compiled):
    def __init__(self, source: str) -> None:
        super().__init__(source)
        self._regex = _regex(source)
        self._named = {name.decode(): at for name, at in self._regex.groupindex.items()}
        self.groups = tuple(sorted(self._named, key=self._named.__getitem__))
        """The names of its named groups, in order."""

    def search(self, text: str) -> bool:
        return self._regex.search(_encoded(text)) is not None

    def capture(self, text: str) -> str | None:
        """The first group of the first match, or the whole match if the pattern has no group."""
        found = self._regex.search(_encoded(text))
        return None if found is None else self._groups(found)[0]

    def captures(self, text: str) -> list[str | list[str]]:
        """The same for every match. With several groups, each match gives a list."""
        matches = map(self._groups, islice(self._regex.finditer(_encoded(text)), MAX_CAPTURES))
        return [groups if len(groups) > 1 else groups[0] for groups in matches]

    def matches(self, text: str, start: int = 0) -> Iterator[Found]:
        # Each lone surrogate becomes one `?`, so the offsets hold for the text itself.
        for found in self._regex.finditer(_encoded(text).decode(), start):
            spans = {name: found.span(at) for name, at in self._named.items()}
            groups = {name: text[begin:end] for name, (begin, end) in spans.items()}
            yield Found(found.start(), found.end(), groups, any(end == len(text) for _, end in spans.values()))

    def replace(self, text: str, new: str, limit: int) -> str:
        r"""In `new`, `\1` is a group, `\0` the match and `\\` a backslash. Past `limit` characters it overflows."""
        parts, pieces, at, size = _GROUP_REFERENCE.split(new), list[str](), 0, len(text)
        for count, found in enumerate(self._regex.finditer(_encoded(text).decode())):
            written = parts.copy()
            written[1::2] = (mark if mark == "\\" else text[slice(*found.span(int(mark)))] for mark in parts[1::2])
            size += sum(map(len, written))
            if size > limit or count >= MAX_CAPTURES:
                raise OverflowError
            pieces += text[at : found.start()], *written
            at = found.end()
        return "".join([*pieces, text[at:]])

    def _groups(self, found: Any) -> list[str]:
        return [group.decode(errors="replace") for group in found.groups(b"") or [found.group()]]


class Glob(Compiled):
    """A name in which `*` stands for any run of characters and `?` for one."""

    def __init__(self, source: str) -> None:
        super().__init__(source)
        self.literal = "*" not in source and "?" not in source
        # fnmatch writes its stars as atomic groups, so they do not backtrack. Model names may hold brackets.
        self._regex = None if self.literal else re.compile(translate(source.replace("[", "[[]")))

    def matches(self, name: str) -> bool:
        return name == self.source if self._regex is None else self._regex.match(name) is not None

    def covers(self, tool: str) -> bool:
        """It matches the tool's name, as it is or without the name of an MCP server before it."""
        return self.matches(tool) or any(map(self.matches, without_prefix(tool)))


def without_prefix(tool: str) -> tuple[str, ...]:
    """What the tool's own name may be, if a client has put its server's before it: `fs_`, `fs-` or `mcp__fs__`.

    One `_` or `-` also joins the words of a name, so after a verb it marks no prefix: `get_refund` is not `refund`.
    """
    return tuple([tool[end:] for end in _prefix_ends(tool[:_LONGEST_PREFIX])])


@lru_cache(maxsize=4096)
def _prefix_ends(start: str) -> list[int]:
    cuts = _SEPARATOR.finditer(start)
    return [cut.end() for cut in cuts if cut[0] not in "_-" or not _ENDS_IN_VERB.search(start[: cut.start()])]
