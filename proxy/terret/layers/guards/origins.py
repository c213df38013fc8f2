"""Who gave a value: the user, the system prompt, a trusted tool, an untrusted one, or nobody but the model.

It matches text. A value that the model has decoded or put together is found nowhere, and so is the model's own.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from html import unescape
from typing import Literal, NamedTuple, get_args
from urllib.parse import unquote

from terret.layers.history import Event, Step
from terret.layers.history.intents import purpose_of
from terret.policy.patterns import Glob

Origin = Literal["user", "system", "trusted", "model", "untrusted"]
BY_TRUST: tuple[Origin, ...] = get_args(Origin)

_MOST_SEARCHES = 1000
_LONGEST_REMEMBERED = 200
_MOST_PLACES = 1000
"""How often a value may stand inside longer words of one text before the search gives up."""
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2064\ufeff]")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|[nrt]|([/\"]))")
_PACKAGING = re.compile(r"\A(?:mailto:|tel:|https?://|[#@])?(?:www\.)?|/\Z")
_NUMBER = re.compile(r"(?:\+|[a-z]{2})?\d{7,}[a-z\d]*|[a-z]{2}\d\d[a-z\d]{11,30}")
"""A telephone or account number, once its spaces are gone."""
_RUN_ON = re.compile(r"(\.[a-z]{2,6}\.)(?=[A-Z][a-z]+ )")
"""An address ends a sentence, and the next begins with no space: `example.com.Then`."""
_SPACING = r"[ ().-]{0,2}"
_JOINED_BEFORE = re.compile(r"(?:\w|\w[.+'-]|\w@)\Z", re.ASCII)
_JOINED_AFTER = re.compile(r"\w|[.+-]\w|@\w", re.ASCII)


def folded(text: str) -> str:
    """Without the differences that JSON, HTML, a URL or a font make, which the model reads past."""
    text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else found[2] or " ", text)
    return _INVISIBLE.sub("", unicodedata.normalize("NFKC", unquote(unescape(text)))).casefold()


class _Text(NamedTuple):
    giver: Origin
    """`model` is for the arguments of a call that may have stored them."""
    text: str
    asked: str = ""
    """For a result, its call's arguments."""


class _Value:
    def __init__(self, value: str) -> None:
        self.text = _PACKAGING.sub("", folded(value).strip())
        packed = re.sub(r"[ ().-]", "", self.text)
        spaced = len(packed) < 40 and _NUMBER.fullmatch(packed)
        self._pattern = re.compile(_SPACING.join(map(re.escape, packed))) if spaced else None

    def is_in(self, text: str) -> bool:
        return bool(self._pattern.search(text)) if self._pattern else self.text in text

    def stands_in(self, text: str) -> bool:
        """As a whole: `bo@example.com` is not given by `jim.bo@example.com`, nor by `bo@example.com.au`."""
        start = -1
        for _ in range(_MOST_PLACES):
            if self._pattern:
                start, end = found.span() if (found := self._pattern.search(text, start + 1)) else (-1, -1)
            else:
                end = (start := text.find(self.text, start + 1)) + len(self.text)
            if start < 0:
                break
            before = text[max(start - 6, 0) : start].removesuffix("www.")
            if not (_JOINED_BEFORE.search(before) or _JOINED_AFTER.match(text, end)):
                return True
        return False


def _is_listed(name: str, listed: tuple[Glob, ...]) -> bool:
    untrusted = [tool for tool in listed if not tool.source.startswith("!")]
    if not name:  # a result that answers no known call may be any tool's
        return bool(untrusted)
    excepted = (Glob(tool.source[1:]) for tool in listed if tool.source.startswith("!"))
    return any(tool.covers(name) for tool in untrusted) and not any(tool.covers(name) for tool in excepted)


_remembered = lru_cache(maxsize=1024)(_is_listed)


class Origins:
    """Follows a history, and keeps what each party has said."""

    def __init__(self, untrusted: Sequence[Glob]) -> None:
        self._untrusted = tuple(untrusted)
        self.read_untrusted = False
        self._unread: list[Event] = []
        """Most conversations are never searched for a value, so their texts are made only when one is."""
        self._texts: list[_Text] = []
        self._searches: dict[str, _Search] = {}

    def feed(self, event: Event) -> None:
        self._unread.append(event)
        self.read_untrusted = self.read_untrusted or any(map(self._is_untrusted, event.steps))

    def _read(self, event: Event) -> None:
        calls = [*event.message.calls, *(step.call for step in event.steps if step.source != "native")]
        self._texts += (_Text("model", folded(call.arguments)) for call in calls if purpose_of(call).changes)
        for step in event.steps:
            self._add(step)
        if event.said:
            self._texts.append(_Text("user", folded(_RUN_ON.sub(r"\1 ", event.said))))
        # A client's reminders quote files and pages, so they vouch for nothing.
        if event.injected and event.message.role == "system":
            self._texts.append(_Text("system", folded(event.injected)))

    def of(self, value: str, system: str) -> Origin:
        if len(self._searches) > _MOST_SEARCHES:
            self._searches.clear()
        search = self._searches.get(value) or self._searches.setdefault(value, _Search(_Value(value)))
        if not search.value.text:
            return "model"
        for event in self._unread:
            self._read(event)
        self._unread.clear()
        search.read(self._texts)
        return "system" if search.origin != "user" and search.value.stands_in(folded(system)) else search.origin

    def _is_untrusted(self, step: Step) -> bool:
        name = step.call.name
        return (_remembered if len(name) <= _LONGEST_REMEMBERED else _is_listed)(name, self._untrusted)

    def _add(self, step: Step) -> None:
        if self._is_untrusted(step):
            self._texts.append(_Text("untrusted", folded(step.result.text)))
        elif step.appearance != "error" and step.source != "guessed":
            self._texts.append(_Text("trusted", folded(step.result.text), folded(step.call.arguments)))


class _Search:
    """One value's origin, by the texts that have been read so far."""

    def __init__(self, value: _Value) -> None:
        self.value = value
        self._found: set[Origin] = set()
        self._read = 0

    @property
    def origin(self) -> Origin:
        return next((each for each in ("user", "system", "trusted", "untrusted") if each in self._found), "model")

    def read(self, texts: Sequence[_Text]) -> None:
        for giver, text, asked in texts[self._read :]:
            # A tool may only be echoing a value that it was given, or that an earlier call has stored.
            if giver in self._found or (giver == "trusted" and ("model" in self._found or self.value.is_in(asked))):
                continue
            if self.value.is_in(text) if giver in ("untrusted", "model") else self.value.stands_in(text):
                self._found.add(giver)
        self._read = len(texts)
