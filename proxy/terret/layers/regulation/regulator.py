"""Turns one conversation's loops, errors and budgets into notes. It sees each event once, so a note never changes."""

from msgspec import Struct

from terret.core.edits import Note
from terret.core.findings import Finding, Signs
from terret.core.messages import Call, Draft
from terret.layers.history import Event, Step
from terret.layers.history.intents import arguments_of, key_of
from terret.layers.history.text_calls import action_in
from terret.layers.regulation.budgets import BudgetTracker
from terret.layers.regulation.call_similarity import COMPARED, resembles
from terret.layers.regulation.detectors import (
    AFTER_REPLIES,
    AFTER_RESULTS,
    BEFORE_TWO_ROUNDS,
    Detector,
    Loop,
    same_reply,
)
from terret.layers.regulation.wanted_repeats import is_nudge, only_promises, says_go_on
from terret.layers.regulation.window import Window
from terret.policy.rules import Rules

LAYER = "regulation"


class _ActiveLoop(Struct, frozen=True):
    kind: str
    loop: Loop
    turns: int
    """How many turns in a row have shown a loop."""


class Regulator:
    def __init__(self, rules: Rules) -> None:
        self.notes: list[Note] = []
        self._settings, self._wording = rules.regulation, rules.wording
        self._window = Window(self._settings)
        self._budget = BudgetTracker(self._settings.budget)
        self._active: _ActiveLoop | None = None
        self._turn = 0
        self._called = False
        """The latest model turn made a native call."""
        self._last_asked = ""
        self._steps = self._errors = self._error_streak = self._empty_streak = 0

    def feed(self, event: Event) -> None:
        self._budget.feed(event)
        if event.turn != self._turn:
            self._turn, self._called = event.turn, False
            self._window.close_round()
        self._called |= bool(event.message.calls)
        if event.steps and (event.steps[0].source == "native" or event.steps[0].call.name):
            self._after_results(event)
        elif event.message.role == "user":
            self._after_message(event)

    def signs(self) -> Signs:
        level = 0 if self._active is None else 1 + self._directed(self._active)
        counts = self._steps, self._errors, self._error_streak, self._empty_streak, self._window.repeats
        return Signs(*counts, level, self._budget.share("steps"), self._budget.share("tokens"))

    def findings(self, draft: Draft) -> list[Finding]:
        active = self._active
        if active is None or not self._directed(active) or not self._goes_on(draft, active):
            return []
        say, calls = self._sentence("loop.finding", active), range(len(draft.calls)) or [None]
        if self._settings.hard_stop:
            reply = self._wording.say("loop.stopped")
            return [Finding(LAYER, "loop", "deny", say, call, active.kind, reply) for call in calls]
        return [Finding(LAYER, "loop", "retry", say, call, active.kind, once=True) for call in calls]

    def _after_results(self, event: Event) -> None:
        for step in event.steps:
            self._add_step(step)
        if event.said and not says_go_on(event.said):
            self._asked(event.said)
        if event.settles:
            self._end_round(event.at, event.steps[-1].index)

    def _after_message(self, event: Event) -> None:
        reply, window, active = None if self._called else event.reply, self._window, self._active
        if event.rejects:
            window.rejections += 1
        else:
            # Output that answers no known call may be news, as a person's message may.
            asked = event.steps[0].result.text if event.steps else event.said
            if reply is not None:
                window.replies.append(reply)
            if event.message.media or (asked and not says_go_on(asked)):
                self._asked(asked)
            if reply is None:
                return
            window.rejections = 0
            window.exchanges.append((action_in(reply), asked + event.message.media))
            if active and active.loop.actions:
                self._active = active  # in such a cycle the message is a result, and asks for nothing new
        self._detect(AFTER_REPLIES, event.at, None)

    def _asked(self, asked: str) -> None:
        replies = self._window.replies
        # The latest reply stays, since a message that is new now may turn out to be a harness's standing nudge.
        while len(replies) > 1 and not (asked and (is_nudge(asked, self._last_asked) or self._promises_again())):
            replies.popleft()
        if len(replies) <= 1:
            self._active = None
        self._window.restart(asked)
        self._last_asked = asked

    def _promises_again(self) -> bool:
        replies = self._window.replies
        return replies[-1] == replies[-2] and only_promises(replies[-1])

    def _add_step(self, step: Step) -> None:
        self._steps += 1
        self._errors += step.appearance == "error"
        self._error_streak = self._error_streak + 1 if step.appearance == "error" else 0
        self._empty_streak = self._empty_streak + 1 if step.appearance == "empty" else 0
        # With the history on the server a result may come without its call, and then nothing shows that it repeats.
        if step.call.name:
            self._window.add(step)

    def _end_round(self, at: int, index: int | None) -> None:
        self._window.close_round()
        self._detect(AFTER_RESULTS if len(self._window.rounds) > 1 else BEFORE_TWO_ROUNDS, at, index)

    def _detect(self, detectors: dict[str, Detector], at: int, index: int | None) -> None:
        turns, self._active = self._active.turns if self._active else 0, None
        for kind, detect in detectors.items():
            if loop := detect(self._window, getattr(self._settings.thresholds, kind.replace("-", "_"))):
                self._active = active = _ActiveLoop(kind, loop, turns + 1)
                level = "directive" if self._directed(active) else "hint"
                self.notes.append(
                    Note(at, self._sentence(f"loop.{level}", active), LAYER, f"loop-{level}", kind, index)
                )
                break
        if warning := self._budget.warning(self._wording):
            self.notes.append(Note(at, warning[1], LAYER, "budget", warning[0], index))

    def _directed(self, active: _ActiveLoop) -> bool:
        return active.turns > self._settings.thresholds.hints

    def _sentence(self, key: str, active: _ActiveLoop) -> str:
        say, loop = self._wording.say, active.loop
        names = loop.actions or [step.tool for step in loop.steps]
        tools = ", ".join(list(dict.fromkeys(" ".join(name[:64].split()) for name in names))[:6])
        seen = say(f"loop.{active.kind}", tools=tools, count=loop.count)
        return say(key, seen=seen, advice=say(f"advice.{active.kind}"))

    def _goes_on(self, draft: Draft, active: _ActiveLoop) -> bool:
        if active.kind == "prose":
            return not draft.calls and bool(self._window.replies) and same_reply(draft.text, self._window.replies[-1])
        return bool(draft.calls) and all(_belongs(call, active.loop) for call in draft.calls)


def _belongs(call: Call, loop: Loop) -> bool:
    arguments = arguments_of(call)
    if key_of(call.name, arguments) in {step.key for step in loop.steps}:
        return True
    return loop.varied and any(step.tool == call.name and resembles(arguments, step) for step in loop.steps[:COMPARED])
