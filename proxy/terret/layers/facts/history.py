"""The conversation as plain values, which expressions read in place."""

import json
from collections import Counter, defaultdict
from typing import Any

from terret.core.jsontext import JsonObject
from terret.layers.facts.tables import Table
from terret.layers.history import Event, Step
from terret.layers.history.step_rules import StepView
from terret.policy.rules import Home

_MAX_SEARCHES = 1000
_LONGEST_WORD = 200


class Observations:
    def __init__(self) -> None:
        self.steps: list[JsonObject] = []
        self.by_tool: defaultdict[str, list[JsonObject]] = defaultdict(list)
        self.counts: Counter[str] = Counter()
        """By tool, the calls that did not plainly fail."""
        self.messages: list[JsonObject] = []
        self.last_user = ""
        self.failures: list[JsonObject] = []
        """The steps that have failed since one last did not, or the user last spoke."""
        self._spoken = self._answered = self._replying = self._nudged = self._native = False
        self._evidence: list[str] = []
        self._searched: dict[str, int] = {}
        self._tables: dict[tuple[str, str], Table] = {}

    @property
    def answered(self) -> bool:
        """The user's latest words answer something that the model said, and the model has not ended its turn since."""
        return self._answered and not self._nudged

    def feed(self, event: Event) -> None:
        # A reply that may hold a call stays unread through a reminder. If no result follows, it ended the turn.
        if event.message.role == "assistant":
            self._answered, self._replying = self.answered, not event.message.calls
        elif event.message.role != "system":
            self._replying &= event.reply is None
            self._nudged = self._replying
        if event.reply:
            self.messages.append({"role": "assistant", "text": event.reply})
            self._spoken = True
        for step in event.steps:
            self._add(step)
        self._evidence += filter(None, (event.said, event.injected))
        if event.said:
            self.messages.append({"role": "user", "text": event.said})
            self.last_user, self._answered, self.failures = event.said, self._spoken, []
        elif event.rejects or (event.reply and not any(step.call.name for step in event.steps)):
            # The model has ended its turn, so an earlier yes does not cover what it does next.
            self._answered = False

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
        name, ok = step.call.name, step.outcome != "failed"
        self.counts[name] += ok
        self._native |= step.source == "native"
        # A client with native results does not write them as text, so a person may have typed this one.
        if step.source == "guessed" and self._native:
            return
        record = StepView(step.call, step.result.text).variables
        record |= {"ok": ok, "outcome": step.outcome, "source": step.source, "index": len(self.steps)}
        self.steps.append(record)
        self.by_tool[name].append(record)
        if step.appearance != "error":
            self._evidence.append(step.result.text)
        if ok:
            self.failures = []
        else:
            self.failures.append(record)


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
