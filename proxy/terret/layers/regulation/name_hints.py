"""Points out a name with spaces that a failed call got wrong: its words were joined, or it was left unquoted.

A small model writes `GameSchedule` for the user's "Game Schedule", and repeats it however often it is told that the
call failed. Shown the name and how to quote it, it gets it right. The call itself is never changed.
"""

import re
from collections import deque
from collections.abc import Iterator

from terret.core.edits import Note
from terret.core.wording import Wording
from terret.layers.history import Event, Step

_JOINED = re.compile(r"\b(?=\w*?(?:[^\W_]_[^\W_]|[a-z][A-Z]))\w{4,80}\b")
_JOINT = re.compile(r"_+|(?<=[a-z])(?=[A-Z])")
_TITLE = r"[A-Z][a-z]\w{0,40}"
_SPACED_NAME = re.compile(rf"\b{_TITLE}(?: {_TITLE}){{1,7}}\b")
_QUOTED = re.compile(r"""'[^']*+'|"[^"]*+"|`[^`]*+`|\[[^\]]*+\]""")
_QUOTES_WITH_BACKTICKS = re.compile(r"\b(?:MySQL|MariaDB|BigQuery)\b", re.IGNORECASE)
"""There a name in ordinary quotes is a string. Elsewhere backticks are an error or, in a shell, run a command."""
_LONGEST_TEXT = 4000
_MOST_MESSAGES = 4
_MOST_NAMES = 8


def quotes_with_backticks(system_prompt: str) -> bool:
    return _QUOTES_WITH_BACKTICKS.search(system_prompt) is not None


class NameHints:
    def __init__(self, wording: Wording, backticks: bool) -> None:
        self.notes: list[Note] = []
        self._wording, self._backticks = wording, backticks
        self._said: deque[str] = deque(maxlen=_MOST_MESSAGES)

    def feed(self, event: Event) -> None:
        for step in event.steps:
            if step.appearance == "error" and (names := self._names_at_fault(step)):
                self.notes.append(
                    Note(event.at, self._hint(names, step), "regulation", "remedy", "name-hint", step.index)
                )
        if event.said:
            self._said.append(event.said[:_LONGEST_TEXT])

    def _names_at_fault(self, step: Step) -> list[str]:
        """The names as the user wrote them, if the error speaks of one."""
        said, error = "\n".join(self._said), step.result.text[:_LONGEST_TEXT]
        texts = [value[:_LONGEST_TEXT] for value in (step.call.parsed() or {}).values() if isinstance(value, str)]
        found = [pair for text in texts for pair in (*_joined_names(text, said), *_unquoted_names(text, said))]
        blamed = any(trace in error for _, trace in found)
        return list(dict.fromkeys(name for name, _ in found))[:_MOST_NAMES] if blamed else []

    def _hint(self, names: list[str], step: Step) -> str:
        say, listed = self._wording.say, ", ".join(f"`{name}`" for name in names)
        backticks = self._backticks or quotes_with_backticks(step.result.text[:_LONGEST_TEXT])
        return say("result.remark", text=say("name.backticks" if backticks else "name.spaces", names=listed))


def _joined_names(argument: str, said: str) -> Iterator[tuple[str, str]]:
    """Each name that the argument has with its words joined, and that joined form."""
    for word in list(dict.fromkeys(_JOINED.findall(argument)))[: 4 * _MOST_NAMES]:
        spaced = " ".join(filter(None, _JOINT.split(word)))
        # A name usually comes with capitals, and the same words in a sentence without.
        forms = re.findall(rf"\b{re.escape(spaced)}\b", said, re.IGNORECASE)
        if forms and word.lower() not in said.lower():
            yield min(forms), word


def _unquoted_names(argument: str, said: str) -> Iterator[tuple[str, str]]:
    """Each name that stands bare inside a longer argument, and its last word, at which a parser would have stumbled."""
    for name in _SPACED_NAME.findall(_QUOTED.sub("''", argument)):
        if name in said and name != argument.strip():
            yield name, name.rpartition(" ")[2]
