"""Every customer's prompt gets evolve's edits, so none of them may quote one customer's values."""

import json

import pytest
from msgspec.structs import replace

from terret.core.errors import UserError
from terret.core.findings import Finding
from terret.offline.evolve.pipeline import evolve
from terret.offline.evolve.privacy import require_no_copied_values
from terret.offline.trajectories import trajectories_of
from terret.policy.snapshot import Snapshot
from tests.evolve import worlds
from tests.support.records import attempt
from tests.support.runs import episode


def written(trajectories):
    """All that the edits hold, but for their tests, which no model sees."""
    edits = [each.edit for each in evolve(trajectories, Snapshot()).proposals if each.verdict != "rejected"]
    assert edits, "something is still learned"
    return json.dumps([[{**edit.policy, "tests": None}, edit.skill] for edit in edits], ensure_ascii=False).lower()


def in_a_fix(draw, broken):
    name = f"zelda{draw.randint(100, 999)}"
    refused = [("mail", {"to": name}, "Error: `to` must be an email address.")] * broken
    return f"Write to {name}.", [*refused, ("mail", {"to": f"{name}@example.org"}, "sent")]


def as_the_only_fix(draw, broken):
    refused = [("pay", {"account": "main"}, "Error: no such account")] * broken
    return "Pay it.", [*refused, ("whoami", {}, {"account": "zelda-7"}), ("pay", {"account": "zelda-7"}, "paid")]


def in_an_error(name, error, arguments):
    def world(draw, broken):
        refused = [("pay", arguments, error)] * broken
        return f"Pay bill {worlds.ticket(draw)} for {name}", [*refused, ("unlock", {}, "ok"), ("pay", arguments, "ok")]

    return world


@pytest.mark.parametrize(
    ("world", "value"),
    [
        (in_a_fix, "zelda"),
        (as_the_only_fix, "zelda"),
        (in_an_error("Zelda", "Error: the card of Zelda is locked", {}), "zelda"),
        (in_an_error("me", "Error: the card of zelda is locked", {"card": {"holder": "zelda"}}), "zelda"),
        (in_an_error("me", "Error: locked by zelda@example.org today", {}), "zelda"),
        (in_an_error("me", "Error: card 4000123412341234 is locked", {}), "4000"),
        (in_an_error("我", "Error: 用户张三已锁定", {"user": "张三"}), "张三"),
    ],
)
def test_no_edit_quotes_a_customer_even_if_every_episode_is_theirs(world, value):
    assert value not in written(worlds.trajectories(world))


def test_a_reminder_leaves_out_the_value_that_was_sent_back():
    fault = Finding("realization", "type", "retry", '`id` must be an integer, not "zelda".', call=0)
    episodes = [
        episode(f"e{at}", f"t{at}", [("get_order", {"id": 1}, "ok")], 1, request="I am zelda") for at in range(9)
    ]
    for each in episodes:
        first = each.turns[0]
        object.__setattr__(each, "turns", (replace(first, attempts=(attempt(first.released, findings=(fault,)),)),))
    said = written(trajectories_of(episodes, Snapshot()))
    assert "must be an integer" in said and "zelda" not in said


def test_a_tools_own_words_are_kept():
    assert "must be one of: p1, p2, p3" in written(worlds.trajectories(worlds.listed_values))


@pytest.mark.parametrize("value", ["Zelda", "zelda_77", "w1234", "someone@example.org"])
def test_a_models_note_that_copies_a_value_is_sent_back(value):
    steps = [("get_user", {"user": "zelda_77"}, {"name": "Zelda"}), ("refund_order", {"id": "W1234"}, "ok")]
    shown = trajectories_of([episode("e", "t", steps, 0)], Snapshot())
    require_no_copied_values("Call get_user before you refund an order, and check the user's name.", shown)
    with pytest.raises(UserError, match=value):
        require_no_copied_values(f"Never refund {value} twice.", shown)
