"""The state that controllers see. It is computed once, when serving, and training reads what was stored.

Values are raw counts, shares and flags, and zeros are left out. A name with a colon is a flag for one member of an
open set, such as `tool:refund_order`. Changing what a name means takes a new `FEATURE_VERSION`.
"""

from collections import Counter

from terret.control.masks import is_fault
from terret.control.situation import Situation
from terret.core.messages import Call
from terret.layers.history import Event, History

FEATURE_VERSION = 1

Features = dict[str, float]

# Clients and models choose these names and how many there are, and each decision is stored.
_LONGEST_NAME = 80
_MOST_NAMES = 8


class _CallHistory:
    """The counts that features need, beyond those that regulation keeps.

    A user turn is any message in the user's role. A client turn is one with no word of a person's in it, such as a
    result kept as text, or a reminder.
    """

    def __init__(self) -> None:
        self.uses: Counter[str] = Counter()
        self.last_call: Call | None = None
        self.user_turns = self.client_turns = 0
        self.after_user = self.after_client = False

    def feed(self, event: Event) -> None:
        as_text = (step.call for step in event.steps if step.source != "native" and step.call.name)
        for call in (*event.message.calls, *as_text):
            self.uses[call.name] += 1
            self.last_call = call
        if event.message.role in ("user", "tool"):
            self.after_user = event.message.role == "user"
            self.after_client = self.after_user and not event.said
            self.user_turns += self.after_user
            self.client_turns += self.after_client


def features_of(situation: Situation) -> Features:
    values = _progress(situation) | _draft(situation) | _findings(situation) | _earlier_attempts(situation)
    return {name: float(value) for name, value in values.items() if value}


def _flag(family: str, member: str) -> str:
    return f"{family}:{member[:_LONGEST_NAME]}"


def _progress(situation: Situation) -> Features:
    signs = situation.signs
    return {
        "turn": situation.request.transcript.turns,
        "errors": signs.errors,
        "error_streak": signs.error_streak,
        "empty_streak": signs.empty_streak,
        "repeats": signs.repeats,
        "loop": signs.loop,
        "step_budget": round(signs.step_budget, 3),
        "token_budget": round(signs.token_budget, 3),
        _flag("segment", situation.segment_kind): situation.segment_kind != "work",
        _flag("model", situation.request.model): bool(situation.request.model),
    }


def _draft(situation: Situation) -> Features:
    history = History.of(situation.request.transcript, situation.history_settings)
    past = history.follow("control", FEATURE_VERSION, _CallHistory)
    calls, last = situation.draft.calls, past.last_call
    values: Features = {
        "final": not calls,
        "parallel": len(calls) > 1,
        "by_expert": situation.by_expert,
        "user_turns": past.user_turns,
        "after_user": past.after_user,
        "client_turns": past.client_turns,
        "after_client": past.after_client,
    }
    if last:
        values[_flag("after", last.name)] = 1
    if calls:
        values["tool_uses"] = past.uses[calls[0].name]
        values["same_call"] = last is not None and (last.name, last.arguments) == (calls[0].name, calls[0].arguments)
    return values | {_flag("tool", call.name): 1 for call in calls[:_MOST_NAMES]}


def _findings(situation: Situation) -> Features:
    findings = situation.standing()
    if not findings:
        return {}
    named = findings[:_MOST_NAMES]
    return {
        "invalid": any(map(is_fault, findings)),
        "objections": sum(finding.effect != "check" for finding in findings),
        "doubts": sum(finding.effect == "check" for finding in findings),
        **{_flag("finding", finding.kind): 1 for finding in named},
        **{_flag("rule", finding.rule): 1 for finding in named if finding.rule},
    }


def _earlier_attempts(situation: Situation) -> Features:
    if not situation.earlier:
        return {}
    actions = [attempt.second_look for attempt in situation.earlier]
    return {
        "attempt_budget": round(len(actions) / max(situation.extra_calls, len(actions)), 3),
        "checks": actions.count("check"),
        "retries": actions.count("retry"),
        "changed": not situation.draft.says_same(situation.earlier[-1].draft),
        _flag("last", actions[-1]): 1,
    }
