"""Healing a chat history: one pass for each demand of the server."""

import re
from collections import defaultdict, deque
from itertools import groupby

from terret.core.jsontext import JsonObject
from terret.dialects.content import parts_of, text_of
from terret.dialects.healing import (
    PLAIN_ID,
    SYSTEM_ROLES,
    Demand,
    Entries,
    HealingContext,
    IdRewriter,
    rounds,
    system_as_user,
    with_one_system,
    without_developer,
)
from terret.dialects.untyped_json import mapping, mappings, string

_ID_FORMS = {
    Demand.NINE_CHARACTER_IDS: re.compile(r"[A-Za-z0-9]{9}"),
    Demand.SHORT_IDS: re.compile(r".{1,40}", re.DOTALL),
    Demand.PLAIN_IDS: PLAIN_ID,
}


def heal_chat(messages: Entries, fields: JsonObject, healing: HealingContext) -> Entries:
    for demand, heal in _PASSES:
        if demand & healing.demands:
            messages = heal(messages, healing)
    return messages


def _calls(message: JsonObject) -> Entries:
    return mappings(message.get("tool_calls"))


def _with_calls(message: JsonObject, calls: Entries) -> JsonObject:
    return message if calls == _calls(message) else {**message, "tool_calls": calls}


def _valid_arguments(messages: Entries, healing: HealingContext) -> Entries:
    def valid(call: JsonObject) -> JsonObject:
        function = mapping(call.get("function"))
        return {**call, "function": healing.with_valid_arguments(function)} if function else call

    return [_with_calls(each, list(map(valid, _calls(each)))) if "tool_calls" in each else each for each in messages]


def _paired(messages: Entries, healing: HealingContext) -> Entries:
    found = rounds(messages, lambda message: message.get("role") == "assistant")
    return [message for spoken, answers in found for message in _round(spoken, answers, healing)]


def _round(spoken: Entries, answers: Entries, healing: HealingContext) -> Entries:
    """Put each message's results right after it, and add placeholders for those that are missing."""
    callers: defaultdict[str, deque[int]] = defaultdict(deque)
    for at, message in enumerate(spoken):
        for call in _calls(message):
            callers[string(call.get("id"))].append(at)
    groups, others = [[message] for message in spoken], []
    for answer in answers:
        if answer.get("role") != "tool":
            others.append(answer)
        elif waiting := callers[string(answer.get("tool_call_id"))]:
            groups[at := waiting.popleft()].append(answer)
            if others or at < len(spoken) - 1:
                healing.record("order")
        else:
            others.append({"role": "user", "content": healing.stray_result(answer.get("content"))})
    for name, waiting in callers.items():
        for at in waiting:
            groups[at].append({"role": "tool", "tool_call_id": name, "content": healing.missing_result()})
    return [message for group in (*groups, others) for message in group]


def _formed_ids(messages: Entries, healing: HealingContext) -> Entries:
    """Anthropic wants an id to be unique in the whole history, and the others in its own message."""
    form = next(form for demand, form in _ID_FORMS.items() if demand & healing.demands)
    healed, ids = [], IdRewriter(form, healing)
    for message in messages:
        if calls := _calls(message):
            ids = ids if Demand.PLAIN_IDS in healing.demands else IdRewriter(form, healing)
            message = _with_calls(message, [ids.call(call, "id") for call in calls])
        healed.append(ids.result(message, "tool_call_id") if message.get("role") == "tool" else message)
    return healed


def _mistral_order(messages: Entries, healing: HealingContext) -> Entries:
    healed: Entries = []
    silence = {"role": "assistant", "content": healing.wording.say("healing.no-reply")}
    for message in messages:
        before = healed[-1].get("role") if healed else None
        if before in ("assistant", "tool"):
            (message,) = system_as_user([message], healing)
        if message.get("role") == "user" and before == "tool":
            healing.record("order")
            healed.append(silence)
        if message.get("role") == "assistant" and not (message.get("content") or message.get("tool_calls")):
            healing.record("empty-reply")
            message = {**message, **silence}
        healed.append(message)
    return healed


def _alternating(messages: Entries, healing: HealingContext) -> Entries:
    healed: Entries = []
    for (role, calls), group in groupby(messages, lambda message: (message.get("role"), bool(_calls(message)))):
        run = list(group)
        if role == "assistant" and (not healed or healed[-1].get("role") in SYSTEM_ROLES):
            healing.record("order")
            healed.append({"role": "user", "content": healing.wording.say("healing.no-request")})
        if len(run) > 1 and role in ("user", "assistant") and not calls:
            healing.record("order")
            run = [_merged(run)]
        healed += run
    return healed


def _merged(run: Entries) -> JsonObject:
    contents = [message.get("content") for message in run]
    if any(isinstance(content, list) for content in contents):
        return {**run[0], "content": [part for content in contents for part in parts_of(content)]}
    return {**run[0], "content": "\n\n".join(filter(None, map(text_of, contents)))}


_PASSES = (
    (Demand.ARGUMENTS, _valid_arguments),
    (Demand.PAIRS, _paired),
    (Demand.NINE_CHARACTER_IDS | Demand.SHORT_IDS | Demand.PLAIN_IDS, _formed_ids),
    (Demand.NO_DEVELOPER, without_developer),
    (Demand.ONE_SYSTEM, with_one_system),
    (Demand.MISTRAL_ORDER, _mistral_order),
    (Demand.ALTERNATION, _alternating),
)
