"""The conversation as plain values, which expressions read in place."""

import json
from collections import Counter, defaultdict
from typing import Any

from terret.core.jsontext import JsonError, JsonObject, loads
from terret.core.transcript import Entry, Step, Transcript
from terret.layers.facts.tables import Table
from terret.layers.regulation.outcomes import is_error
from terret.policy.rules import Home
from terret.policy.sections.regulation import Regulation

_MAX_SEARCHES = 1000
_LONGEST_WORD = 200


class History:
    def __init__(self, regulation: Regulation) -> None:
        self._regulation = regulation
        self.steps: list[JsonObject] = []
        self.by_tool: defaultdict[str, list[JsonObject]] = defaultdict(list)
        self.successes: Counter[str] = Counter()
        self.messages: list[JsonObject] = []
        self.last_user = ""
        self.answered = False
        """The user's latest message came after something that the model said."""
        self.failures: list[JsonObject] = []
        """The steps that have failed since one last succeeded, or the user last spoke."""
        self._spoken = False
        self._evidence: list[str] = []
        self._searched: dict[str, int] = {}
        self._tables: dict[tuple[str, str], Table] = {}

    @staticmethod
    def of(transcript: Transcript, home: Home) -> "History":
        name = f"history {home.policy.name}" if "regulation" in home.policy.tree.value else "history"
        return transcript.follow(name, home.regulation, lambda: History(home.regulation))

    def feed(self, entry: Entry) -> None:
        for step in entry.steps:
            self._add(step)
        role, text = entry.message.role, entry.message.text
        if not text:
            return
        if role == "assistant":
            self.messages.append({"role": role, "text": text})
            self._spoken = True
            return
        self._evidence.append(text)
        if role in ("user", "tool"):
            self.messages.append({"role": "user", "text": text})
            self.last_user, self.answered, self.failures = text, self._spoken, []

    def fact(self, home: Home, name: str) -> Any:
        sources, key = home.policy.sections.facts[name], (home.policy.name, name)
        table = self._tables.get(key)
        if table is None or table.sources is not sources:
            table = self._tables[key] = Table(name, sources)
        return table.read(self.steps)

    def shows(self, value: str) -> bool:
        """Whether a prompt, the user or a good result has this as a whole word. Errors echo made-up values."""
        if len(self._searched) > _MAX_SEARCHES:
            self._searched.clear()
        # A value is looked for in each text once. -1 marks one that was found.
        start, spellings = self._searched.get(value, 0), {value.lower(), json.dumps(value)[1:-1].lower()}
        if start < 0:
            return True
        found = any(has_word(text, spellings) for text in reversed(self._evidence[start:]))
        self._searched[value] = -1 if found else len(self._evidence)
        return found

    def _add(self, step: Step) -> None:
        text, ok = step.result.text, not is_error(step, self._regulation)
        record = {"tool": step.call.name, "args": step.call.parsed() or {}, "result": _parsed(text), "text": text}
        record |= {"ok": ok, "index": len(self.steps)}
        self.steps.append(record)
        self.by_tool[step.call.name].append(record)
        if ok:
            self.successes[step.call.name] += 1
            self._evidence.append(text)
            self.failures = []
        else:
            self.failures.append(record)


def _parsed(text: str) -> Any:
    try:
        return loads(text)
    except JsonError:
        return text


def has_word(text: str, spellings: set[str]) -> bool:
    text = text.lower()
    for word in spellings:
        at = text.find(word)
        while at >= 0:
            before, after = text[max(at - 1, 0) : at], text[at + len(word) : at + len(word) + 1]
            # In JSON text, a word may follow the `n` of an escaped line break.
            opens = not _joins(before, word[:1]) or text[max(at - 2, 0) : at] in ("\\n", "\\t")
            if len(word) > _LONGEST_WORD or (opens and not _joins(word[-1:], after)):
                return True
            at = text.find(word, at + 1)
    return False


def _joins(left: str, right: str) -> bool:
    pair = (left + right).replace("_", "a")
    return len(pair) == 2 and pair.isascii() and pair.isalnum()
