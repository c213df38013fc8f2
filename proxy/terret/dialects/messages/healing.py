"""Healing a Messages history."""

from collections import Counter

from terret.core.jsontext import JsonObject
from terret.dialects.content import parts_of
from terret.dialects.healing import (
    PLAIN_ID,
    Demand,
    Entries,
    HealingContext,
    IdRewriter,
    rounds,
    system_as_user,
)
from terret.dialects.untyped_json import mappings, string


def heal_messages(messages: Entries, fields: JsonObject, healing: HealingContext) -> Entries:
    if Demand.ONE_SYSTEM in healing.demands:
        messages = system_as_user(messages, healing)
    if fields.get("thread"):  # the server has calls that cannot be seen from here
        return messages
    if Demand.PAIRS in healing.demands:
        found = rounds(messages, lambda message: message.get("role") == "assistant")
        running: set[str] = set()
        messages = []
        for said, answers in found:
            paused = not answers and "resumption" in fields  # its calls are run once the reply has ended
            messages += said if paused else said + _answering(said, answers, running, healing)
    if Demand.PLAIN_IDS in healing.demands:
        ids = IdRewriter(PLAIN_ID, healing)
        messages = [_with_ids(message, ids) for message in messages]
    return messages


def _answering(spoken: Entries, answers: Entries, running: set[str], healing: HealingContext) -> Entries:
    """Messages of one role in a row are one turn to the server, and the user's must begin with every result.

    A call whose latest result says that it is `running` may have more results in any later message.
    """
    blocks = [block for message in spoken for block in mappings(message.get("content"))]
    owed = Counter(string(block.get("id")) for block in blocks if block.get("type") == "tool_use")
    given = [block for each in answers if each.get("role") == "user" for block in parts_of(each.get("content"))]
    results: Entries = []
    others: Entries = []
    for block in given:
        if block.get("type") != "tool_result":
            others.append(block)
        elif owed[name := string(block.get("tool_use_id"))] > 0 or name in running:
            owed[name] -= 1
            (running.add if block.get("status") == "running" else running.discard)(name)
            results.append(block)
        else:
            others += parts_of(healing.stray_result(block.get("content")))
    if given[: len(results)] != results:
        healing.record("order")
    results += (
        {"type": "tool_result", "tool_use_id": name, "content": healing.missing_result()} for name in owed.elements()
    )
    if results + others == given:
        return answers
    return [{"role": "user", "content": results + others}, *(each for each in answers if each.get("role") != "user")]


def _with_ids(message: JsonObject, ids: IdRewriter) -> JsonObject:
    def renamed(block: JsonObject) -> JsonObject:
        if block.get("type") == "tool_use":
            return ids.call(block, "id")
        return ids.result(block, "tool_use_id") if block.get("type") == "tool_result" else block

    blocks = mappings(message.get("content"))
    healed = list(map(renamed, blocks))
    return message if healed == blocks else {**message, "content": healed}
