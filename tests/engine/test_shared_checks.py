"""The checks that the tests' support makes of every turn can fail."""

import pytest

from terret.control.situation import Situation
from terret.core.edits import Note
from tests.support.chat import reply, step
from tests.support.engine import play
from tests.support.shop import ASK, TOO_LARGE, guard


def test_one_ask_too_many_is_noticed_under_a_policy(monkeypatch):
    monkeypatch.setattr(Situation, "attempts_remain", property(lambda self: len(self.earlier) <= self.extra_calls))
    with pytest.raises(AssertionError, match="extra calls are bounded"):
        play(ASK, TOO_LARGE, policy=guard(more="extra_calls: 1"))


def test_a_note_that_moves_between_turns_is_noticed(monkeypatch, prefixes):
    def on_the_last_entry(context):
        return [Note(len(context.request.transcript.entries) - 1, "Hurry.", "regulation", "budget")]

    monkeypatch.setattr("terret.layers.stack.regulation_notes", on_the_last_entry)
    play(ASK, reply("On it."))
    play({**ASK, "messages": [*ASK["messages"], *step("refund_order", {}, "done")]}, reply("Done."))
    assert len(prefixes.breaks) == 1
    prefixes.breaks.clear()
