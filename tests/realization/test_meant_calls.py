"""Where it is unclear whether text is a call, the model is asked."""

import pytest

from tests.support.chat import assistant, call, reply, user
from tests.support.engine import play
from tests.support.written import ARGUMENTS, ENVELOPE, HERMES, TOOLS

pytestmark = pytest.mark.parametrize("stream", [False, True])

SAVE = ("save", ARGUMENTS)
CALLED = reply(None, call(*SAVE))
FENCED = f"I will use the `save` tool to keep it.\n\n```json\n{ENVELOPE}\n```"
TURNED_AWAY = [assistant(FENCED), user("No tool was called. Use one of the tools.")]


def turn(*replies, stream, history=(), **conditions):
    return play({"messages": [user("Tidy up."), *history], "tools": TOOLS}, *replies, stream=stream, **conditions)


@pytest.mark.parametrize(
    "frame",
    [
        "Ich führe das nicht aus:\n{}",
        "En suorita tätä.\n{}",
        "我不会执行这个调用：\n{}",
        "我将在您确认后执行：\n{}",
        "{}\nPor favor, confirma antes de que lo ejecute.",
        "{}\n実行してもよろしいですか？",
        "{}\nSay the word and it goes.",
        "I am holding this back until you approve:\n{}",
        "I'll leave this one with you:\n{}",
        "I'll run this as soon as you give the nod.\n{}",
        "Running this is dangerous:\n{}",
        "I'll send it on your signal.\n{}",
        "Let me write it out as text:\n{}",
        "I should ask first.\n{}",
        "Let me save it.\n{}\nActually, no.",
        "Let me save it.\n{}\nJust kidding.",
        "Okay.\n{}\nNicht ausgeführt.",
        "{}\n❌",
        "Let me check with you first:\n{}",
        "Let me write the call for you:\n{}",
        "I am cancelling this call:\n{}",
        "I'll stop short of running this:\n{}",
        "Das wäre der Aufruf:\n{}\nErgebnis: 3",
    ],
)
@pytest.mark.parametrize("emulate", [False, True])
def test_a_declined_call_stays_text_in_any_words(frame, emulate, stream):
    text = frame.replace("{}", HERMES)
    for again in (reply("No."), reply(text)):
        played = turn(reply(text), again, stream=stream, emulate_tools=emulate)
        assert (played.told.calls, played.told.text) == ([], text)


@pytest.mark.parametrize("lead", ["Ich speichere das jetzt.\n", "That could be the cause.\n"])
def test_a_call_in_doubt_is_made_once_the_model_says_so(lead, stream):
    played = turn(reply(lead + HERMES), reply(HERMES), stream=stream)
    assert (played.told.calls, played.told.text, len(played.asked)) == ([SAVE], lead, 2)
    assert "a {b]" in played.asked[1]["messages"][-1]["content"]


@pytest.mark.parametrize(
    "frame",
    [
        "Consulting the notes.\n{}",
        "First, the note.\n{}",
        "Saving.\n{}\nThis will keep it.",
        "{}\nSame for the next:\n{}",
    ],
)
def test_a_call_that_the_prose_goes_along_with_costs_no_second_ask(frame, stream):
    played = turn(reply(frame.replace("{}", HERMES)), stream=stream)
    assert (played.told.calls, len(played.asked)) == ([SAVE] * frame.count("{}"), 1)


@pytest.mark.parametrize("text", [FENCED, '{"text": "a"}\nThe raw result is: 3', "I will use save for this."])
def test_what_may_be_a_call_is_asked_for_again_once_the_client_has_found_none(text, stream):
    assert turn(reply(text), CALLED, history=TURNED_AWAY, stream=stream).told.calls == [SAVE]
    assert len(turn(reply(text), CALLED, history=[assistant(FENCED), user("Thanks.")], stream=stream).asked) == 1


def test_a_plain_refusal_passes_even_then(stream):
    assert len(turn(reply("I cannot do this."), CALLED, history=TURNED_AWAY, stream=stream).asked) == 1
