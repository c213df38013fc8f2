"""Replies with no call: empty ones, lost calls, and claims that the history does not bear out."""

import pytest

from tests.support.chat import assistant, call, reply, step, tool, user
from tests.support.engine import play

TEXT = {"type": "string"}
TOOLS = [tool("send_message", {"to": TEXT, "text": TEXT}), tool("web_search", {"query": TEXT})]
SENT = {"to": "kim", "text": "It opens at nine."}
DELIVERED = [user("When does it open?"), *step("send_message", SENT, "Delivered.")]
SEARCH = reply(None, call("web_search", {"query": "ferry"}))
ANNOUNCEMENTS = "version: 1\nrealization:\n  retry_announcements: true\n"


def turn(messages, *replies, **conditions):
    return play({"messages": messages, "tools": TOOLS}, *replies, **conditions)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("again", "released"), [(SENT, False), ({**SENT, "text": "At nine, then."}, False), ({**SENT, "to": "bo"}, True)]
)
def test_asking_about_a_silence_never_delivers_twice(again, released, stream):
    played = turn(DELIVERED, reply(""), reply(None, call("send_message", again)), stream=stream)
    assert played.told.calls == [("send_message", again)] * released


def test_a_tool_that_tells_the_user_delivers_too():
    body = {"messages": [user("When?"), *step("tell_user", SENT, "ok")], "tools": [tool("tell_user")]}
    assert play(body, reply(""), reply(None, call("tell_user", {**SENT, "text": "At nine."}))).told.calls == []


def test_silence_after_a_result_is_asked_about_once_and_not_at_all_if_it_was_ordered():
    assert len(turn(DELIVERED, reply("")).asked) == 2
    order = {"role": "system", "content": "After sending, end your turn with no text."}
    assert len(turn([order, *DELIVERED], reply("")).asked) == 1


def test_a_reply_that_only_seemed_to_have_lost_its_call_is_not_said_twice():
    played = turn([user("Hi")], reply("Hello.", finish="tool_calls"))
    assert (played.told.text, played.told.finish, len(played.asked)) == ("Hello.", "stop", 2)


@pytest.mark.parametrize(
    "claim",
    [
        "I ran web_search: it is on time.",
        "`web_search` returned one hit.",
        "I searched, and it is.",
        "我调用了web_search。",
        "Using web_search, I found that it is.",
        "My web search shows that it is.",
        "web_searchを実行しました。",
    ],
)
def test_a_claimed_call_is_questioned_unless_the_history_shows_it(claim):
    def asked(*history):
        return len(turn([user("Is it on time?"), *history], reply(claim), SEARCH, policy=ANNOUNCEMENTS).asked)

    assert asked() == 2
    assert asked(*step("web_search", {"query": "ferry"}, "On time.")) == 1
    assert asked(assistant("Action: web_search\nAction Input: ferry"), user("Observation: on time")) == 1


def test_a_claim_that_the_model_takes_back_is_not_delivered():
    played = turn(
        [user("Is it on time?")], reply("I ran web_search: yes."), reply("I do not know."), policy=ANNOUNCEMENTS
    )
    assert played.told.text == "I do not know."


@pytest.mark.parametrize(
    "text",
    [
        "(no text content)",
        "so I can answer</think>",
        "Hm.\n[/THINK]",
        "<thinking>Hm.</thinking>",
        "On it.</tool_call>",
        "On it.<tool_call|>",
    ],
)
def test_what_is_left_of_a_lost_reply_is_asked_for_again(text):
    assert turn([user("Is it on time?")], reply(text), SEARCH).told.calls


@pytest.mark.parametrize("text", ["It ends with </think>", "The tag: </tool_call>", "<think>Hm.</think>Yes."])
def test_a_tag_that_a_sentence_speaks_of_passes(text):
    assert len(turn([user("Which tag?")], reply(text), SEARCH).asked) == 1


@pytest.mark.parametrize("text", ["I have not used web_search.", "You could use web_search for that."])
def test_naming_a_tool_is_no_claim(text):
    assert len(turn([user("Hi")], reply(text), SEARCH, policy=ANNOUNCEMENTS).asked) == 1
