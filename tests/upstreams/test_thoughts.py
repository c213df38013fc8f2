"""Reasoning that a client dropped goes back into its own conversation, and into no other."""

import json
from dataclasses import replace

import pytest
from multidict import CIMultiDict

from terret.core.wording import Wording
from terret.dialects.chat import CHAT
from terret.dialects.healing import ReasoningCache
from terret.upstreams.healing.healer import Healer
from terret.upstreams.healing.profiles import PROFILES
from terret.upstreams.transport import Outgoing
from terret.upstreams.upstream import Destination, plain_upstream
from tests.support.chat import assistant, call, system, user

UPSTREAM = replace(plain_upstream("http://127.0.0.1:1"), demands=PROFILES["deepseek"])
RANDOM_ID = "call_00_x7Kq2LmZp9RtVb4NcW1yHs"


def sent(thoughts, messages, thought=None, reply=None, owner="", key="", episode="", **fields):
    """The reasoning of the last reply in what the model server gets. The server then gives `reply`."""
    body = json.dumps({"messages": messages, **fields}).encode()
    outgoing = Outgoing(UPSTREAM, Destination(""), CIMultiDict(authorization=key), body, owner=owner)
    healer = Healer(CHAT, thoughts, episode)
    healed = json.loads(healer.heal(outgoing, Wording()).body)["messages"]
    if reply:
        healer.remember({"choices": [{"message": {**reply, "reasoning_content": thought}}]})
    return next((each.get("reasoning_content") for each in reversed(healed) if each["role"] == "assistant"), None)


def history(prompt="Help.", found="Ana"):
    lookup = assistant(None, call("look_up", {}, "call_0"))
    return [system(prompt), user("Who am I?"), lookup, {"role": "tool", "tool_call_id": "call_0", "content": found}]


@pytest.mark.parametrize(
    "other",
    [{"owner": "bo"}, {"key": "Bearer bo"}, {"episode": "bo"}, {"user": "bo"}, {"prompt": "Serve Bo."}],
    ids=lambda other: next(iter(other)),
)
@pytest.mark.parametrize("reply", [assistant("Done."), assistant(None, call("save", {}, RANDOM_ID))])
def test_a_look_alike_conversation_gets_its_own_reasoning(other, reply):
    thoughts, who = ReasoningCache(), dict(other)
    mine, theirs = history(), history(who.pop("prompt", "Help."))
    following = {"role": "tool", "tool_call_id": RANDOM_ID, "content": "ok"} if "tool_calls" in reply else user("Ta.")
    sent(thoughts, mine, "Ana's", reply)
    sent(thoughts, theirs, "", reply, **who)
    assert sent(thoughts, [*theirs, reply, following], **who) == " "
    assert sent(thoughts, [*mine, reply, following]) == "Ana's"


@pytest.mark.parametrize(("call_id", "restored"), [(RANDOM_ID, "Ana's"), ("functions.saveEverythingForGood:0", " ")])
def test_after_a_client_rewrites_its_history_only_a_random_id_finds_the_reasoning(call_id, restored):
    thoughts, reply = ReasoningCache(), assistant(None, call("saveEverythingForGood", {}, call_id))
    sent(thoughts, history("It is 10:00."), "Ana's", reply)
    result = {"role": "tool", "tool_call_id": call_id, "content": "ok"}
    assert sent(thoughts, [*history("It is 10:01."), reply, result]) == restored
