"""What a guard's expressions see. Each variable is worked out when it is first read."""

from collections.abc import Iterable
from datetime import UTC, datetime
from functools import lru_cache, partial
from typing import Any

from terret.core.cached_property import cached_property
from terret.core.jsontext import JsonObject, dumps
from terret.core.messages import Call, Draft
from terret.core.request import Request
from terret.core.tools import Toolset
from terret.core.weak_cache import weak_cache
from terret.layers.context import LayerContext
from terret.layers.facts import Observations, has_word
from terret.layers.guards.call_parsing import arguments_of, bounded, may_mean
from terret.layers.guards.consent import agrees, covers_another, speaks_of
from terret.layers.guards.orders import UserRequests
from terret.layers.guards.origins import BY_TRUST, Origin, Origins
from terret.layers.guards.verdicts import verdict
from terret.layers.history import History
from terret.layers.history.intents import classify
from terret.layers.history.text_calls import awaits_result
from terret.policy.cel.values import LazyMap, as_text, index
from terret.policy.expressions import EvaluationError, UnknownError
from terret.policy.patterns import Glob, Pattern
from terret.policy.rules import PolicyScope, Rules
from terret.policy.sections.headers import read_headers

Tools = str | list[str]

_RESULT_LABELS = ("Observation:", "OBSERVATION:", "<observation>", "<tool_response>", "<tool_result>")

_glob = lru_cache(maxsize=1024)(Glob)


def call_records(calls: Iterable[Call], scope: PolicyScope, own: Glob | None = None) -> list[JsonObject]:
    """Each call as `{tool, args}`. Reading the `args` of one whose JSON is broken is an error.

    `own` is the tool that a guard names. It goes by that name under a server's prefix too.
    """
    return [_record(call, scope, own) for call in calls]


def _record(call: Call, scope: PolicyScope, own: Glob | None) -> JsonObject:
    tool = tool_as_guarded(bounded(call.name), scope, own)
    return LazyMap(["args"], lambda _: arguments_of(call), tool=tool, name=call.name)


def tool_as_guarded(name: str, scope: PolicyScope, own: Glob | None) -> str:
    return own.source if own and may_mean(name, own) else _spelt_as_guarded(scope, name)


@weak_cache(1)
def _spelt_as_guarded(scope: PolicyScope, name: str) -> str:
    """So that `tool == 'refund'` holds for each spelling that a deny guard on `refund` applies to."""
    guards = scope.policy.sections.guards
    tools = [tool for guard in guards if guard.universal for tool in guard.tool if tool.literal]
    return name if Glob(name) in tools else next((tool.source for tool in tools if may_mean(name, tool)), name)


def _keeps_steps_as_text(context: LayerContext) -> bool | None:
    """An end user can have the model write a call as text, and type its result. They cannot write the system prompt.

    None if the request does not show it either way.
    """
    request = context.request
    if context.syntax:
        return False  # what its client runs is read as a declared step
    if not request.tools or any(label in request.system for label in _RESULT_LABELS):
        return True
    return False if request.system else None


def _would_be_rescued(tools: Toolset, rules: Rules, reply: str) -> bool:
    """Had the model written this, the client would have got a real call. So it was the client that made text of it."""
    from terret.layers.realization.realize import realize  # it imports this module, by way of the contract

    realized = realize(Draft(reply), LayerContext(Request(tools=tools), rules, rules, tools), None)
    return bool(realized.draft.calls) and not realized.findings


def _is_covered(exchange: str, tool: str, args: JsonObject, made: list[JsonObject]) -> bool:
    """Whether a yes has anything left for this call, after the calls that were `made` since."""
    if earlier := [call["args"] for call in made if may_mean(bounded(call["tool"]), _glob(tool))]:
        return covers_another(exchange, tool, args, earlier)
    others = {bounded(call["tool"]) for call in made}
    spent = any(classify(name, "").changes and speaks_of(exchange, name) for name in others)
    return not spent or speaks_of(exchange, tool)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _globs(tools: Tools) -> list[Glob]:
    return [_glob(as_text(tool)) for tool in _listed(tools)]


class GuardVariables(dict[str, Any]):
    """The variables by name. Each function that `GuardExpression` declares is a method of the same name."""

    def __init__(
        self, context: LayerContext, scope: PolicyScope, text: str, calls: list[JsonObject], at: int | None
    ) -> None:
        super().__init__(calls=calls, text=text, client=context.client, system=context.request.system)
        self._context, self._scope, self._at = context, scope, at
        self._failures: dict[str, EvaluationError] = {}
        self._answers: dict[tuple[str, bytes], Any] = {}

    def __missing__(self, name: str) -> Any:
        if name in self._failures:
            raise self._failures[name]
        try:
            value = self[name] = self._variable(name)
        except EvaluationError as error:
            self._failures[name] = error
            raise
        return value

    def answer(self, function: str, values: tuple[Any, ...]) -> Any:
        """The result of a function. It is cached, since guards on one tool tend to ask the same things."""
        if (question := (function, dumps(values))) not in self._answers:
            self._answers[question] = getattr(self, function)(*values)
        return self._answers[question]

    def called(self, tools: Tools, same: str | list[str] | JsonObject = "") -> bool:
        """One of the tools ran and did not plainly fail, with this call's values for these keys, or the given ones."""
        if not isinstance(same, dict):
            same = {key: index(self["args"], key) for key in _listed(same) if key}
        wanted = [(key, as_text(value)) for key, value in same.items()]
        return self._found(
            any(
                step["ok"] and all(key in step["args"] and as_text(step["args"][key]) == text for key, text in wanted)
                for steps in self._steps_of(tools)
                for step in reversed(steps)
            )
        )

    def called_since(self, tools: Tools, earlier: Tools) -> bool:
        """One of the tools has run, well or badly, since `earlier` last ran without failing, or that never did."""
        last = self._last_ok(earlier)
        return last < 0 or any(steps[-1]["index"] > last for steps in self._steps_of(tools))

    def since(self, tools: Tools) -> list[JsonObject]:
        return self._observed.steps[self._last_ok(tools) + 1 :]

    def count(self, tools: Tools = "") -> int:
        """Calls that did not plainly fail, with the draft's up to and including this one."""
        globs = _globs(tools or self["tool"])
        drafted = [(call["tool"], 1) for call in self["calls"][: 0 if self._at is None else self._at + 1]]
        counts = [*self._observed_in_full().counts.items(), *drafted]
        return sum(count for name, count in counts if any(may_mean(bounded(name), glob) for glob in globs))

    def confirmed(self, pattern: str = "") -> bool:
        said, observed, request = self["last_user"], self._observed, self._context.request
        proposal = observed.proposal
        if not (observed.answered or request.remote_history) or awaits_result(proposal, offers_tools=self._has_tools):
            return False
        if self._at is None:
            return Pattern(pattern).search(said) if pattern else agrees(said, proposal)
        tool, args = self["tool"], self["args"]
        made = [*(step for step in observed.steps[observed.steps_before :] if step["ok"]), *self["calls"][: self._at]]
        if not _is_covered(f"{proposal}\n{said}", tool, args, made):
            return False
        known = f"{dumps(args).decode()} {observed.first_user}"
        return Pattern(pattern).search(said) if pattern else agrees(said, proposal, tool=tool, known=known)

    def agrees(self, reply: str, proposal: str) -> bool:
        return agrees(reply, proposal)

    def asked(self, act: str, name: str = "") -> bool:
        offered = self._has_tools
        return self._history.follow("requests", offered, lambda: UserRequests(offers_tools=offered)).asked(act, name)

    def seen(self, value: Any) -> bool:
        texts = [as_text(item).removeprefix("#") for item in _listed(value)]
        shown = (text and (self._observed.shows(text) or has_word(self["system"], {text.lower()})) for text in texts)
        return self._found(all(shown))

    def origin(self, value: Any) -> Origin:
        """Of a list, the least trusted. An empty list names nobody whom the user did not."""
        origins = [self._origins.of(as_text(item), self["system"]) for item in _listed(value)]
        least = BY_TRUST[max(map(BY_TRUST.index, origins), default=0)]
        self._found(least in ("user", "system"))
        return least

    def read_untrusted(self) -> bool:
        return self._found(self._origins.read_untrusted)

    def just_failed(self) -> bool:
        names = self["tool"], self["calls"][self._at]["name"]
        return any(step["tool"] in names and step["args"] == self["args"] for step in self._observed.failures)

    def verdict(self, question: str, evidence: Any = None) -> bool:
        self._found(False)  # a model that sees only the conversation's end could miss a refusal before it
        subject = {"answer": self["text"]} if self._at is None else {"tool": self["tool"], "args": self["args"]}
        return verdict(question, subject, evidence)

    @property
    def _has_tools(self) -> bool:
        """Under a declared syntax, what the client runs is a step already."""
        return bool(self._context.request.tools or self._context.syntax)

    @cached_property
    def _history(self) -> History:
        return History.of(self._context.request.transcript, self._scope.history)

    @cached_property
    def _observed(self) -> Observations:
        keeps, tools = _keeps_steps_as_text(self._context), self._context.tools
        kept = partial(_would_be_rescued, tools, self._context.live) if keeps is None else lambda _: keeps
        return self._history.follow("observations", keeps, lambda: Observations(kept))

    @cached_property
    def _origins(self) -> Origins:
        tools = self._scope.policy.sections.untrusted
        return self._history.follow(("origins", tools), None, lambda: Origins(tools))

    def _observed_in_full(self) -> Observations:
        self._found(False)
        return self._observed

    def _found(self, found: bool) -> bool:
        """Where the model server keeps the history, what is not found is unknown, and not false."""
        if not found and self._context.request.remote_history:
            raise UnknownError("the earlier turns are kept by the model server")
        return found

    def _steps_of(self, tools: Tools) -> list[list[JsonObject]]:
        globs = _globs(tools)
        return [steps for name, steps in self._observed.by_tool.items() if any(glob.covers(name) for glob in globs)]

    def _last_ok(self, tools: Tools) -> int:
        latest = (next((s["index"] for s in reversed(steps) if s["ok"]), -1) for steps in self._steps_of(tools))
        last: int = max(latest, default=-1)
        self._found(last >= 0)
        return last

    def _variable(self, name: str) -> Any:
        match name:
            case "tool" | "args":
                if self._at is None:
                    raise EvaluationError(f"there is no call here, and so no `{name}`")
                return self["calls"][self._at][name]
            case "facts":
                history, scope, system = self._observed, self._scope, self["system"]
                return LazyMap(scope.policy.sections.facts, lambda fact: history.fact(scope, fact, system))
            case "history":
                return self._observed_in_full().steps
            case "messages":
                return self._observed_in_full().messages
            case "last_user":
                self._found(bool(self._observed.last_user))
                return self._observed.last_user
            case "first_user" if name not in self._scope.policy.sections.let:
                return self._observed_in_full().first_user
            case "headers" if name not in self._scope.policy.sections.let:
                return read_headers(self._scope.policy.sections.headers)
            case "now":
                return datetime.fromtimestamp(self._context.now, UTC)
        return self._scope.policy.sections.let[name].evaluate(self)
