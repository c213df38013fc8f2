"""What a conversation has shown so far, as the plain values that expressions read: steps, messages and facts."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from terret.core.jsontext import JsonObject
from terret.layers.history import Event, Step
from terret.layers.history.step_rules import StepView
from terret.policy.cel.values import LazyMap, as_text
from terret.policy.expressions import EvaluationError, UnknownError
from terret.policy.parsers.results import is_slow_to_read, parsed_result
from terret.policy.rules import PolicyScope
from terret.policy.sections.facts import FactSource


class _FactValues(dict[str, Any]):
    """Keys are text, so that the id 7 finds what was kept under "7"."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __missing__(self, key: object) -> Any:
        if key in self:
            return self[as_text(key)]
        raise UnknownError(f"the {self._name} `{as_text(key)[:100]}` is not known")

    def __contains__(self, key: object) -> bool:
        return super().__contains__(as_text(key))


class _Words(dict[str, Any]):
    """A message, as the expressions of a fact see it. It is parsed only if one reads its `result`."""

    def __init__(self, said_by: str, text: str) -> None:
        super().__init__(tool="", args={}, text=text)
        self.said_by = said_by

    def __missing__(self, key: str) -> Any:
        return self.setdefault(key, {"result": parsed_result(self["text"])}[key])


class _ItemVariables(dict[str, Any]):
    def __init__(self, shown: JsonObject) -> None:
        super().__init__(tool=shown["tool"], args=shown["args"], text=shown["text"])
        self._shown = shown

    def __missing__(self, name: str) -> Any:
        if name == "previous":
            raise UnknownError("there is no earlier value")
        return self._shown["result"]  # which is also the `item`, unless there is an `each`


class FactTable:
    """One fact of a policy: the latest value that the conversation gave for each key."""

    def __init__(self, name: str, sources: tuple[FactSource, ...], system: str) -> None:
        self.sources, self.system = sources, system
        self._name = name
        self._known = _FactValues(name)
        self._fed = 0
        if system:
            self._take(_Words("system", system))

    def read(self, shown: Sequence[JsonObject]) -> Any:
        """The values by key or, for a fact with no key, its one value. `shown` is steps and the user's messages."""
        for each in shown[self._fed :]:
            self._take(each)
        self._fed = len(shown)
        if any(source.key for source in self.sources):
            return self._known
        if not self._known:
            raise UnknownError(f"the {self._name} is not known")
        return self._known[""]

    def _take(self, shown: JsonObject) -> None:
        for source in self.sources:
            if isinstance(shown, _Words):
                if shown.said_by in source.said_by:
                    self._learn(source, shown)
            elif shown["ok"] and any(tool.covers(shown["tool"]) for tool in source.tools):
                self._learn(source, shown)

    def _learn(self, source: FactSource, shown: JsonObject) -> None:
        try:
            items = source.each.evaluate(shown) if source.each else [None]
        except EvaluationError:
            return
        for item in items if isinstance(items, list) else ():
            scope = _ItemVariables(shown)
            if source.each:
                scope["item"] = item
            try:
                if source.when and not source.when.holds(scope):
                    continue
                key = as_text(source.key.evaluate(scope)) if source.key else ""
            except EvaluationError:
                continue
            if key in self._known:
                scope["previous"] = self._known[key]
            self._keep(key, source, scope, spoken=isinstance(shown, _Words))

    def _keep(self, key: str, source: FactSource, scope: JsonObject, *, spoken: bool) -> None:
        try:
            value = source.value.evaluate(scope) if source.value else scope["item"]
        except EvaluationError:
            # Most messages are about something else. But after a result, the old value is out of date.
            if spoken:
                return
            value = None
        if value is None:
            self._known.pop(key, None)
        else:
            self._known[key] = value


_MAX_SEARCHES = 1000
_LONGEST_WORD = 200


class Observations:
    """Follows a history for the guards. A step of unclear outcome counts as one that worked."""

    def __init__(self, kept_by_client: Callable[[str], bool]) -> None:
        """A guessed step counts towards a cap, and proves nothing unless its reply was `kept_by_client` as text."""
        self._kept_by_client = kept_by_client
        self._reply, self._has_native = "", False
        self.steps: list[JsonObject] = []
        self.by_tool: defaultdict[str, list[JsonObject]] = defaultdict(list)
        self.counts: Counter[str] = Counter()
        """By tool, the calls that did not plainly fail."""
        self.messages: list[JsonObject] = []
        self.first_user = self.last_user = ""
        self.proposal = ""
        """What the model said last before the user's latest words."""
        self.steps_before = 0
        """How many of the steps came before those words."""
        self.failures: list[JsonObject] = []
        """The steps that have failed since one last did not, or the user last spoke."""
        self._spoken = self._answered = self._replying = self._nudged = False
        self._model_said = ""
        self._evidence: list[str] = []
        self._shown: list[JsonObject] = []
        self._searched: dict[str, int] = {}
        self._tables: dict[tuple[str, str], FactTable] = {}

    @property
    def answered(self) -> bool:
        """The user's latest words answer something that the model said, and the model has not ended its turn since."""
        return self._answered and not self._nudged

    def feed(self, event: Event) -> None:
        # A reply that may hold a call stays unread through a reminder. If no result follows, it ended the turn.
        if event.message.role == "assistant":
            self._answered, self._replying = self.answered, not event.message.calls
            self._reply = event.message.text
        elif event.message.role != "system":
            self._replying &= event.reply is None
            self._nudged = self._replying
        if event.reply:
            self.messages.append({"role": "assistant", "text": event.reply})
            self._spoken, self._model_said = True, event.reply
        for step in event.steps:
            self._add(step)
        self._evidence += filter(None, (event.said, event.injected))
        if event.said:
            self.messages.append({"role": "user", "text": event.said})
            self._shown.append(_Words("user", event.said))
            self.first_user = self.first_user or event.said
            self.proposal, self.steps_before = self._model_said, len(self.steps)
            self.last_user, self._answered, self.failures = event.said, self._spoken, []
        elif event.rejects or (event.reply and not any(step.call.name and self._proves(step) for step in event.steps)):
            # The model has ended its turn, so an earlier yes does not cover what it does next.
            self._answered = False

    def fact(self, scope: PolicyScope, name: str, system: str) -> Any:
        sources, key = scope.policy.sections.facts[name], (scope.policy.name, name)
        table = self._tables.get(key)
        # Some clients change the system prompt on every turn. That must not cost the other facts their progress.
        system = system if any("system" in source.said_by for source in sources) else ""
        if table is None or table.sources is not sources or table.system != system:
            table = self._tables[key] = FactTable(name, sources, system)
        return table.read(self._shown)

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

    def _proves(self, step: Step) -> bool:
        return step.source != "guessed" or (not self._has_native and self._kept_by_client(self._reply))

    def _add(self, step: Step) -> None:
        name, ok = step.call.name, step.outcome != "failed"
        self.counts[name] += ok
        self._has_native |= step.source == "native"
        if not self._proves(step):
            return
        record = _variables_of(step)
        record |= {"ok": ok, "outcome": step.outcome, "source": step.source, "index": len(self.steps)}
        self.steps.append(record)
        self._shown.append(record)
        self.by_tool[name].append(record)
        if step.appearance != "error":
            self._evidence.append(step.result.text)
        if ok:
            self.failures = []
        else:
            self.failures.append(record)


def _variables_of(step: Step) -> JsonObject:
    """A coding agent reads many YAML files that no rule looks into, so those are parsed only on demand."""
    call, text = step.call, step.result.text
    if not is_slow_to_read(text):
        return StepView(call, text).variables
    return LazyMap(["result"], lambda _: parsed_result(text), tool=call.name, args=call.parsed() or {}, text=text)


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
