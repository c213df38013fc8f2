"""Reads each entry of a transcript, once, into an event."""

from itertools import islice
from typing import Literal

from msgspec import Struct

from terret.core.client_text import demands_call, is_rejection, split_message, without_reminders
from terret.core.messages import Call, Message, Result
from terret.core.transcript import Entry, Log, TextSteps, Transcript
from terret.layers.actions.steps import declared_steps
from terret.layers.history.outcomes import Appearance, Outcome, outcome_of
from terret.layers.history.text_calls import guess_calls, guess_steps
from terret.policy.rules import HistorySettings

Source = Literal["native", "declared", "guessed"]


class Step(Struct, frozen=True, gc=False):
    call: Call
    """Nameless if the history does not show which call the result answers."""
    result: Result
    """Without the reminders that the client put around it."""
    outcome: Outcome
    appearance: Appearance
    source: Source
    """The dialect's own tool result, text in a syntax that a policy declares, or text in a well-known form."""
    index: int | None
    """Its place among its entry's results. None if it is the entry's text."""


class Event(Struct, frozen=True, gc=False):
    at: int
    turn: int
    message: Message
    reply: str | None = None
    """If this entry is the first to answer a model turn, that turn's prose, without any call written in it."""
    said: str = ""
    """The user's own words."""
    injected: str = ""
    """What the client wrote: a system message, reminders, standing instructions."""
    steps: tuple[Step, ...] = ()
    settles: bool = False
    """With this entry, every call of the latest model turn has its result."""
    rejects: bool = False
    """The client could not use the model's reply, and says so."""
    demands_call: bool = False
    """The client found no call in the model's reply, and asks for one."""


class History(Log[Event]):
    def __init__(self, settings: HistorySettings) -> None:
        super().__init__()
        self._settings = settings
        self._turn = self._tail = 0
        self._reply: str | None = None
        """The text of the latest model turn, until something answers it."""
        self._called = False
        """That turn made a native call."""
        self._has_task = False

    @staticmethod
    def of(transcript: Transcript, settings: HistorySettings = HistorySettings()) -> "History":  # noqa: B008
        """Up to date. Callers with equal settings share one."""
        return transcript.follow(settings, None, lambda: History(settings))

    @property
    def demands_call(self) -> bool:
        """It ends with the client saying that the model's last reply, which it may have dropped, held no call."""
        return next((event.demands_call for event in reversed(self.entries) if event.message.role != "system"), False)

    @property
    def last_reply(self) -> str:
        """The text of the model's last message, whole."""
        return self.entries[self._tail - 1].message.text if self._tail else ""

    def latest_words(self, count: int) -> list[str]:
        """What the user said in their last messages, the latest first."""
        return list(islice((event.said for event in reversed(self.entries) if event.said), count))

    def unanswered(self) -> list[Event]:
        """The events since the model's last turn."""
        return self.entries[self._tail :]

    def feed(self, entry: Entry) -> None:
        message = entry.message
        if entry.turn != self._turn:
            self._turn, self._reply, self._called = entry.turn, "", False
        if message.role == "assistant":
            self._reply = (self._reply or "") + message.text
            self._called, self._tail = self._called or bool(message.calls), entry.at + 1
            event = Event(entry.at, entry.turn, message)
        elif message.role in ("user", "tool"):
            event = self._from_client(entry)
            self._has_task |= message.role == "user"
        else:
            event = Event(entry.at, entry.turn, message, injected=message.text)
        if event.reply is not None:
            self._reply = None
        self.entries.append(event)

    def _from_client(self, entry: Entry) -> Event:
        message, reply, tags = entry.message, self._reply, self._settings.client_tags
        head = entry.at, entry.turn, message
        if entry.steps:
            said, injected = split_message(message.text, tags)
            steps = tuple(self._step(each.call, each.result, "native", at) for at, each in enumerate(entry.steps))
            demands = demands_call(message.text)
            return Event(*head, reply, "" if demands else said, injected, steps, entry.settles, False, demands)
        text = without_reminders(message.text, tags)
        written = "" if self._called else reply or ""
        if not (text.strip() or message.media) and message.text and (self._called or self._holds_call(written)):
            # Only a reminder: the result of the call is still to come.
            return Event(*head, injected=message.text)
        # The first user message is the task, whatever it looks like.
        if self._has_task or entry.turn:
            rejects, demands = is_rejection(text), demands_call(text)
            if not rejects and (found := self._text_steps(written, text)):
                (prose, results, said), source = found
                pairs = ((call, Result(call.id, output, media=message.media)) for call, output in results)
                steps = tuple(self._step(*pair, source) for pair in pairs)
                return Event(*head, prose if written else reply, said, "", steps, True, False, demands)
            if rejects or demands:
                return Event(*head, reply, rejects=rejects, demands_call=demands)
        return Event(*head, reply, *split_message(message.text, tags))

    def _holds_call(self, reply: str) -> bool:
        syntax = self._settings.syntax
        return bool(reply) and bool((syntax and declared_steps(reply, "", syntax)) or guess_calls(reply)[1])

    def _text_steps(self, reply: str, text: str) -> tuple[TextSteps, Source] | None:
        syntax = self._settings.syntax
        if syntax and reply and (declared := declared_steps(reply, text, syntax)):
            return declared, "declared"
        guessed = guess_steps(reply, text)
        return (guessed, "guessed") if guessed else None

    def _step(self, call: Call, result: Result, source: Source, index: int | None = None) -> Step:
        if (text := without_reminders(result.text, self._settings.client_tags)) is not result.text:
            result = Result(result.call_id, text, result.flagged, result.media)
        return Step(call, result, *outcome_of(call, result, self._settings.outcomes), source, index)
