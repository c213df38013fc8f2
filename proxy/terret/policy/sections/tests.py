"""The `tests` section of a policy, which may also stand in NAME.test.yaml: a history, a draft and what to expect."""

from datetime import UTC, datetime
from typing import Any, Literal

from msgspec import field

from terret.core.consults import Consulted, Question
from terret.core.jsontext import dumps_text, loads, text_or_json
from terret.core.messages import Call, Draft, Message, Result
from terret.policy.patterns import SourceError
from terret.policy.sections.headers import answer_for_header
from terret.policy.sections.section import Section


class ExampleEntry(Section, frozen=True, omit_defaults=True):
    """One message, or one call with its result."""

    system: str | None = None
    user: str | None = None
    assistant: str | None = None
    call: str | None = None
    args: Any = None
    """A map, or the arguments' text as a model might write it."""
    result: Any = None
    error: str | None = None
    """The result, if the call failed."""

    def __post_init__(self) -> None:
        if [self.system, self.user, self.assistant, self.call].count(None) != 3:
            raise SourceError("An entry has one of `system`, `user`, `assistant` and `call`.", "Begin each with `- `.")
        if self.call is None and (self.args, self.result, self.error) != (None, None, None):
            raise SourceError("`args`, `result` and `error` belong to a `call`.", "Add `call: TOOL`.")

    def as_call(self, number: int) -> Call:
        return Call(f"call_{number}", self.call or "", "{}" if self.args is None else text_or_json(self.args))

    def as_messages(self, number: int) -> list[Message]:
        if self.call is None:
            role: Literal["system", "user", "assistant"]
            role = "user" if self.user is not None else "system" if self.system is not None else "assistant"
            return [Message(role, getattr(self, role))]
        call = self.as_call(number)
        text = self.error or ("ok" if self.result is None else text_or_json(self.result))
        result = Result(call.id, text, flagged=self.error is not None)
        return [Message("assistant", calls=(call,)), Message("tool", results=(result,))]


class PluginAnswer(Section, frozen=True, omit_defaults=True):
    """What an async plug-in function gives in a test, which never calls it."""

    function: str
    args: tuple[Any, ...] | None = None
    """The arguments that this answer is for. By default, any."""
    result: Any = None
    error: str = ""
    """In place of a result: the function fails."""


class Example(Section, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    tools: tuple[str | dict[str, Any], ...] = ()
    """The tools on offer, by name or as a request defines them. By default, those that the test and its policy name."""
    history: tuple[ExampleEntry, ...] = ()
    """The conversation so far."""
    draft: tuple[ExampleEntry, ...]
    """The model's reply."""
    expect: Literal["call", "retry", "check", "block", "deny", "approve"]
    """`call` means that the draft is released, whether it holds calls or an answer. `block` and `deny` both
    mean that it is refused for good, and `approve` that it waits for a person."""
    guard: str = ""
    """The guard or steering rule that must fire or, with `expect: call`, the one that the test is about."""
    told: tuple[str, ...] = ()
    """Phrases that Terret must say to the model in this turn, in a note or against the draft."""
    repaired: tuple[ExampleEntry, ...] = ()
    """The draft's calls as they must be after repairs and rewrites."""
    answers: tuple[PluginAnswer, ...] = ()
    """Of async plug-in functions. The first that fits is given."""
    now: str = "2025-01-01T12:00:00Z"
    client: str = "default"
    headers: dict[str, str] = field(default_factory=dict)
    """Of the request, for guards that read them."""

    def __post_init__(self) -> None:
        if any(event.call is None and event.assistant is None for event in self.draft):
            raise SourceError("A draft is the model's reply.", "Give it `call` or `assistant` entries.")
        if any(event.call is None for event in self.repaired):
            raise SourceError("`repaired` lists calls.", "Give it `call` entries.")
        try:
            self.time()
        except ValueError:
            raise SourceError(f"`{self.now}` is not a time.", "Write it like 2025-01-01T12:00:00Z.") from None

    def time(self) -> float:
        moment = datetime.fromisoformat(self.now)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()

    def answer(self, question: Question) -> Consulted:
        if header := answer_for_header(question, self.headers):
            return header
        for each in self.answers:
            if each.function == question.function and each.args in (None, tuple(loads(question.arguments))):
                return Consulted(question, dumps_text(each.result), each.error)
        return Consulted(question, error=f"has no entry for {question.arguments} under the test's `answers`")

    def messages(self) -> list[Message]:
        return [message for at, event in enumerate(self.history) for message in event.as_messages(at)]

    def reply(self) -> Draft:
        calls = tuple(e.as_call(at) for at, e in enumerate(self.draft, len(self.history)) if e.call is not None)
        return Draft("".join(event.assistant or "" for event in self.draft), calls, "calls" if calls else "stop")


class ExampleFile(Section, frozen=True):
    version: Literal[1]
    tests: tuple[Example, ...]
