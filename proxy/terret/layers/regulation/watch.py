"""Regulation's reading of one conversation. It is fed each entry once, so no note can depend on a later one."""

from msgspec import Struct

from terret.core.edits import Note
from terret.core.findings import Finding, Signs
from terret.core.messages import Call, Draft
from terret.layers.history import Event, Step
from terret.layers.history.intents import arguments_of, key_of
from terret.layers.history.text_calls import action_in
from terret.layers.regulation.asks import is_nudge, only_promises, says_go_on
from terret.layers.regulation.budgets import Spending
from terret.layers.regulation.detectors import AFTER_REPLIES, AFTER_RESULTS, AT_FIRST, Detector, Loop, same_reply
from terret.layers.regulation.remarks import remarks_on
from terret.layers.regulation.subjects import COMPARED, resembles
from terret.layers.regulation.trail import Trail
from terret.policy.rules import Rules

LAYER = "regulation"


class _Alarm(Struct, frozen=True):
    kind: str
    loop: Loop
    turns: int
    """How many turns in a row have shown a loop."""


class Watch:
    def __init__(self, rules: Rules) -> None:
        self.notes: list[Note] = []
        self._settings, self._wording = rules.regulation, rules.wording
        self._trail = Trail(self._settings)
        self._spending = Spending(self._settings.budget)
        self._alarm: _Alarm | None = None
        self._turn = 0
        self._called = False
        """The latest model turn made a native call."""
        self._last_asked = ""
        self._steps = self._errors = self._error_streak = self._empty_streak = 0

    def feed(self, event: Event) -> None:
        self._spending.feed(event)
        if event.turn != self._turn:
            self._turn, self._called = event.turn, False
            self._trail.close_round()
        self._called |= bool(event.message.calls)
        if event.steps and (event.steps[0].source == "native" or event.steps[0].call.name):
            self._answered(event)
        elif event.message.role == "user":
            self._heard(event)

    def signs(self) -> Signs:
        level = 0 if self._alarm is None else 1 + self._directed(self._alarm)
        counts = self._steps, self._errors, self._error_streak, self._empty_streak, self._trail.repeats
        return Signs(*counts, level, self._spending.share("steps"), self._spending.share("tokens"))

    def findings(self, draft: Draft) -> list[Finding]:
        alarm = self._alarm
        if alarm is None or not self._directed(alarm) or not self._goes_on(draft, alarm):
            return []
        say, calls = self._said("loop.finding", alarm), range(len(draft.calls)) or [None]
        if self._settings.hard_stop:
            reply = self._wording.say("loop.stopped")
            return [Finding(LAYER, "loop", "deny", say, call, alarm.kind, reply) for call in calls]
        return [Finding(LAYER, "loop", "retry", say, call, alarm.kind, once=True) for call in calls]

    def _answered(self, event: Event) -> None:
        for step in event.steps:
            self._take(step, event.at)
        if event.said and not says_go_on(event.said):
            self._asked(event.said)
        if event.settles:
            self._settle(event.at, event.steps[-1].index)

    def _heard(self, event: Event) -> None:
        reply, trail, alarm = None if self._called else event.reply, self._trail, self._alarm
        if event.rejects:
            trail.rejections += 1
        else:
            # Output that answers no known call may be news, as a person's message may.
            asked = event.steps[0].result.text if event.steps else event.said
            if reply is not None:
                trail.replies.append(reply)
            if event.message.media or (asked and not says_go_on(asked)):
                self._asked(asked)
            if reply is None:
                return
            trail.rejections = 0
            trail.exchanges.append((action_in(reply), asked + event.message.media))
            if alarm and alarm.loop.actions:
                self._alarm = alarm  # in such a cycle the message is a result, and asks for nothing new
        self._judge(AFTER_REPLIES, event.at, None)

    def _asked(self, asked: str) -> None:
        replies = self._trail.replies
        # The latest reply stays, since a message that is new now may turn out to be a harness's standing nudge.
        while len(replies) > 1 and not (asked and (is_nudge(asked, self._last_asked) or self._promises_again())):
            replies.popleft()
        if len(replies) <= 1:
            self._alarm = None
        self._trail.restart(asked)
        self._last_asked = asked

    def _promises_again(self) -> bool:
        replies = self._trail.replies
        return replies[-1] == replies[-2] and only_promises(replies[-1])

    def _take(self, step: Step, at: int) -> None:
        settings = self._settings
        self._steps += 1
        self._errors += step.appearance == "error"
        self._error_streak = self._error_streak + 1 if step.appearance == "error" else 0
        self._empty_streak = self._empty_streak + 1 if step.appearance == "empty" else 0
        # With the history on the server a result may come without its call, and then nothing shows that it repeats.
        if step.call.name:
            self._trail.add(step)
        if settings.remedies or settings.notes:
            for kind, rule, text in remarks_on(step, settings):
                remark = self._wording.say("result.remark", text=text)
                self.notes.append(Note(at, remark, LAYER, kind, rule, step.index))

    def _settle(self, at: int, index: int | None) -> None:
        self._trail.close_round()
        self._judge(AFTER_RESULTS if len(self._trail.rounds) > 1 else AT_FIRST, at, index)

    def _judge(self, detectors: dict[str, Detector], at: int, index: int | None) -> None:
        turns, self._alarm = self._alarm.turns if self._alarm else 0, None
        for kind, detect in detectors.items():
            if loop := detect(self._trail, getattr(self._settings.thresholds, kind.replace("-", "_"))):
                self._alarm = alarm = _Alarm(kind, loop, turns + 1)
                level = "directive" if self._directed(alarm) else "hint"
                self.notes.append(Note(at, self._said(f"loop.{level}", alarm), LAYER, f"loop-{level}", kind, index))
                break
        if warning := self._spending.warning(self._wording):
            self.notes.append(Note(at, warning[1], LAYER, "budget", warning[0], index))

    def _directed(self, alarm: _Alarm) -> bool:
        return alarm.turns > self._settings.thresholds.hints

    def _said(self, key: str, alarm: _Alarm) -> str:
        say, loop = self._wording.say, alarm.loop
        names = loop.actions or [move.tool for move in loop.moves]
        tools = ", ".join(list(dict.fromkeys(" ".join(name[:64].split()) for name in names))[:6])
        seen = say(f"loop.{alarm.kind}", tools=tools, count=loop.count)
        return say(key, seen=seen, advice=say(f"advice.{alarm.kind}"))

    def _goes_on(self, draft: Draft, alarm: _Alarm) -> bool:
        if alarm.kind == "prose":
            return not draft.calls and bool(self._trail.replies) and same_reply(draft.text, self._trail.replies[-1])
        return bool(draft.calls) and all(_belongs(call, alarm.loop) for call in draft.calls)


def _belongs(call: Call, loop: Loop) -> bool:
    arguments = arguments_of(call)
    if key_of(call.name, arguments) in {move.key for move in loop.moves}:
        return True
    return loop.varied and any(move.tool == call.name and resembles(arguments, move) for move in loop.moves[:COMPARED])
