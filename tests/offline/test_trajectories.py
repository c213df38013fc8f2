from dataclasses import replace

import pytest

from terret.offline.importing.transcripts import read_transcript
from terret.offline.trajectories import task_of, trajectories_of
from terret.policy.snapshot import Snapshot
from tests.support.chat import assistant, step, tool, user

PAY = tool("pay", {"n": {"type": "integer"}}, required=["n"])


def imported(*messages, tools=()):
    return read_transcript({"messages": [*messages, assistant("Done.")]}, list(tools), 1e9).episode


@pytest.mark.parametrize(
    ("name", "arguments", "tools", "invalid"),
    [
        ("pay", {"n": 5}, [PAY], False),
        ("pay", {"m": 5}, [PAY], True),
        ("pay", {"n": "5"}, [PAY], True),
        ("settle", {"n": 5}, [PAY], True),
        ("settle", {"n": 5}, [], False),
    ],
)
def test_a_call_that_terret_never_served_is_held_to_its_schema(name, arguments, tools, invalid):
    (run,) = trajectories_of([imported(user("Pay."), *step(name, arguments, "ok"), tools=tools)], Snapshot())
    assert [move.invalid for move in run.moves] == [invalid, False]


def test_unnamed_episodes_are_one_task_if_all_their_opening_words_agree():
    one, again, other = (imported(user("<context/>"), user(words)) for words in ("Pay.", "Pay.", "Refund."))
    assert task_of(one) == task_of(again) != task_of(other)
    assert task_of(replace(one, task="named")) == "named"


def test_a_greeting_does_not_hide_the_request():
    assert task_of(imported(assistant("Hello."), user("Pay."))) == task_of(imported(user("Pay.")))
