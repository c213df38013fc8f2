"""Walks a reply's text to the first place where a call may open. The stream gate and `rescue` both use it.

Two rules hold here. The walk depends on the text alone, never on how it was split: where a mark is cut by the end of a
piece, the walk waits there. And each character is looked at a bounded number of times.
"""

import re
from typing import Literal

from msgspec import Struct

from terret.layers.context import LayerContext
from terret.layers.realization.formats.blocks import LINE_OPENING, OPENING
from terret.layers.realization.formats.envelope import begins_bare_call
from terret.layers.realization.formats.patterns import Growing
from terret.layers.realization.formats.whole import may_be_whole

_STOPS = {
    # Brackets are common, so those that can begin no mark are passed over here, where it is cheap.
    # Each choice begins with one plain character, which lets `re` skip to it.
    "prose": re.compile(
        r"\n|`|<(?![\s\d<=])|\[(?![^T\s{])|\](?![^<])|\{(?![{}\d])"
        r"|f(?<!\wf)(?:unctools|(?:u(?:n(?:c(?:t(?:o(?:ol?)?)?)?)?)?)?\Z)"
    ),
    "code": re.compile(r"[\n`<]"),
    "quote": re.compile(r"[\n<]"),
    "fence": re.compile(r"\n"),
    "think": re.compile(r"[<\[]"),
}
_BLANK = re.compile(r"\s*+")
_INDENT = re.compile(r"[ \t\r]*+")
_TICKS = re.compile(r"`{1,32}|~{1,32}")
_FENCE_END = Growing(r"(`{3,32}|~{3,32})[ \t\r]{0,8}\n")
_TILDES = Growing("~~~")
THINK = Growing(
    r"<(?:\w{1,8}:)?(?:think|thinking|thought|reasoning)>", r"\[THINK\]", r"<\|channel>", r"<\|START_THINKING\|>"
)
THINK_END = Growing(
    r"</(?:\w{1,8}:)?(?:think|thinking|thought|reasoning)>", r"\[/THINK\]", r"<channel\|>", r"<\|END_THINKING\|>"
)
_CODE_INDENT = 4
_EAGER = 128


class Opening(Struct, frozen=True):
    at: int
    kind: Literal["whole", "marked", "line", "json", "unfinished"]
    """A whole reply with no mark, a mark, a line such as `Action:`, JSON amid prose, or a mark cut by the end."""


def takes_calls(context: LayerContext) -> bool:
    return bool(context.tools) and context.request.tool_choice.mode != "none"


def compile_patterns() -> None:
    """Those that ordinary prose meets. Left to their first use, they would stall every stream for a moment."""
    for pattern in (OPENING, LINE_OPENING, THINK, THINK_END):
        pattern.may_match("")
        pattern.match("")


class Scanner:
    def __init__(self, context: LayerContext) -> None:
        self._active = takes_calls(context)
        self._walk = Walk(context)
        self._pieces: list[str] = []
        self._fed = self._cleared = self._passed = self._next_check = 0
        self._spoken = self._holding = False

    def feed(self, piece: str) -> int:
        """How many characters from the reply's start are now certain to stay prose."""
        self._fed += len(piece)
        if not self._active:
            return self._fed
        if self._holding:
            return self._cleared
        if self._spoken and self._passed + len(piece) == self._fed and self._walk.is_uneventful(piece):
            self._cleared = self._passed = self._fed
            return self._fed
        self._pieces.append(piece)
        if self._fed < self._next_check:
            return self._cleared
        walk, text = self._walk, "".join(self._pieces)
        opening = walk.run(text, 0)
        clear = opening.at if opening else len(text)
        # Blank space waits for prose, so that a reply which is only a call has no text at all.
        self._spoken = self._spoken or bool(text[:clear].strip())
        if self._spoken:
            self._cleared = self._passed + clear
        self._holding = opening is not None and opening.kind not in ("whole", "unfinished")
        kept = text[walk.at :]
        self._pieces, self._passed = [kept], self._passed + walk.at
        # A long candidate is read again only when it has grown by a share, which keeps the work linear.
        self._next_check = self._fed + (len(kept) // 2 if len(kept) > _EAGER else 0)
        return self._cleared


class _WaitError(Exception):
    """The text ends inside something that is no call, but changes how the walk goes on."""


class Walk:
    """Knows just enough Markdown to pass over code, block quotes and thinking."""

    def __init__(self, context: LayerContext) -> None:
        self.at = 0
        self.fresh = True
        """Nothing but thinking has been said, so what comes next may be the whole reply."""
        self._tools = context.tools
        self._bare_calls = context.request.output is None
        self._within = "prose"
        self._indent: int | None = 0
        """The line's indentation so far, or None once past it."""
        self._thought = False
        self._ticks = ""
        self._has_markup = False

    def run(self, text: str, at: int) -> Opening | None:
        """The next opening from `at`. The walk is then at it, or at the first character that it must see again."""
        self.at = at
        try:
            while self.at < len(text):
                if opening := (self._step(text) if self._indent is None else self._line_start(text)):
                    return opening
        except _WaitError:
            pass
        return None

    def is_uneventful(self, piece: str) -> bool:
        return self._indent is None and not _STOPS[self._within].search(piece)

    def pass_over(self, text: str, end: int) -> None:
        """Go on after a block, or after an opening that was none."""
        self.at, self.fresh, self._indent = end, False, 0 if text[end - 1 : end] == "\n" else None

    def _line_start(self, text: str) -> Opening | None:
        blank = _BLANK if self.fresh else _INDENT
        space = blank.match(text, self.at)
        assert space is not None and self._indent is not None
        self._indent += 0 if self.fresh else len(space[0].replace("\r", "").expandtabs(_CODE_INDENT))
        self.at = space.end()
        if self.at == len(text):
            return None
        if self._within == "fence":
            self._fence_end(text)
        elif self._within in ("code", "quote"):
            self._within = "prose" if text[self.at] == "\n" else self._within
        elif opening := self._prose_line(text, self._indent):
            return opening
        self._indent = None
        return None

    def _prose_line(self, text: str, indent: int) -> Opening | None:
        at, first = self.at, text[self.at]
        if first in "<[" and THINK.may_match(text, at):
            if not THINK.match(text, at):
                return Opening(at, "unfinished")
            self._within = "think"
            return None
        if self.fresh and self._bare_calls and may_be_whole(text, at, self._tools):
            return Opening(at, "whole")
        self.fresh = False
        if first == "~" and self._sees(_TILDES, text):
            self._open_code(text)
        elif first == ">" or (indent >= _CODE_INDENT and first not in "`\n"):
            self._within, self._has_markup = "quote", False
        elif first == "C" and OPENING.may_match(text, at):
            return Opening(at, "marked" if OPENING.match(text, at) else "unfinished")
        elif first in "A*tca" and LINE_OPENING.may_match(text, at):
            return Opening(at, "line" if LINE_OPENING.match(text, at) else "unfinished")
        return None

    def _step(self, text: str) -> Opening | None:
        stop = _STOPS[self._within].search(text, self.at)
        self.at = stop.start() if stop else len(text)
        if not stop:
            return None
        if stop[0] == "\n":
            self._line_end()
        elif stop[0] == "`":
            self._open_code(text)
        elif self._within == "prose":
            return self._mark(text)
        elif self._within == "think" and (end := self._sees(THINK_END, text)):
            self.at, self._within, self._indent = end.end(), "prose", 0
        else:
            self._has_markup = True
            self.at += 1
        return None

    def _mark(self, text: str) -> Opening | None:
        at, first = self.at, text[self.at]
        if first != "{" and OPENING.may_match(text, at):
            return Opening(at, "marked" if OPENING.match(text, at) else "unfinished")
        if first in "[{" and self._bare_calls and (bare := begins_bare_call(text, at, self._tools)) is not False:
            return Opening(at, "json" if bare else "unfinished")
        if first == "<" and not self._thought and THINK_END.may_match(text, at):
            # The prompt opened the thinking, so the reply proper starts here.
            if not (end := THINK_END.match(text, at)):
                return Opening(at, "unfinished")
            self.at, self.fresh, self._thought, self._indent = end.end(), True, True, 0
            return None
        self.at += 1
        return None

    def _line_end(self) -> None:
        """Code or a quotation runs on to a blank line only if it shows markup: a stray backtick must hide no call."""
        if self._within == "code" and len(self._ticks) >= 3:
            self._within = "fence"
        elif self._within in ("code", "quote") and not self._has_markup:
            self._within = "prose"
        self.at, self._indent = self.at + 1, 0

    def _open_code(self, text: str) -> None:
        """A run of ticks opens code, or closes the code that an equal run opened."""
        run = _TICKS.match(text, self.at)
        assert run is not None
        if run.end() == len(text):
            raise _WaitError
        if self._within == "prose":
            self._within, self._ticks, self._has_markup = "code", run[0], False
        elif run[0] == self._ticks:
            self._within = "prose"
        self.at = run.end()

    def _fence_end(self, text: str) -> None:
        if text[self.at] in "`~" and (end := self._sees(_FENCE_END, text)) and end[1].startswith(self._ticks):
            self._within, self._has_markup = "quote", False

    def _sees(self, pattern: Growing, text: str) -> re.Match[str] | None:
        found = pattern.match(text, self.at)
        if not found and pattern.may_match(text, self.at):
            raise _WaitError
        return found
