"""Consent errs towards no."""

from pathlib import Path

import pytest
import yaml

from terret.core.messages import Call, Draft
from terret.layers.guards import guard_findings
from terret.layers.guards.consent import agrees
from tests.support.chat import assistant, step, tool, user
from tests.support.policies import context_under

POLICY = "guards: {name: g, tool: cancel_order, require: confirmed(), effect: deny, say: Ask first.}"


def labelled(file, label):
    text = (Path(__file__).parent / file).read_text(encoding="utf-8")
    for table in yaml.load_all(text, yaml.BaseLoader):
        groups = table[label].values() if isinstance(table[label], dict) else [table[label]]
        yield from ((reply, table["proposal"]) for group in groups for reply in group)


@pytest.mark.parametrize("file", ["replies.yaml", "fresh_replies.yaml"])
def test_there_is_no_false_yes_and_at_most_one_false_no_in_ten(file):
    assert {reply for reply, proposal in labelled(file, "does not") if agrees(reply, proposal)} == set()
    heard = [agrees(*each) for each in labelled(file, "agrees")]
    assert heard.count(False) * 10 <= len(heard)


def test_a_reservation_cannot_hide_at_the_end_of_a_long_reply():
    assert not agrees("Go ahead. " + "Thank you. " * 300 + "Wait, no.", "Shall I cancel it?")


def refused(orders, *history):
    draft = Draft(calls=tuple(Call(each, "cancel_order", f'{{"id": "{each}"}}') for each in orders), finish="calls")
    context = context_under(POLICY, [user("Help."), *history], [tool("cancel_order")])
    return [orders[finding.call] for finding in guard_findings(draft, context)]


def test_the_tools_name_says_what_an_order_may_be_for():
    assert refused(["A1"], assistant("Shall I go on?"), user("Please process the cancellation.")) == []
    assert refused(["A1"], assistant("Shall I go on?"), user("Please process the refund.")) == ["A1"]


@pytest.mark.parametrize(
    ("proposal", "expected"),
    [
        ("Shall I cancel A1?", ["B2", "C3"]),
        ("Shall I cancel A1, 45.00 in all?", ["B2", "C3"]),
        ("Shall I cancel A1 and B2?", ["C3"]),
        ("Shall I cancel A1? You would lose all your points.", ["B2", "C3"]),
        ("All the details are below, and each is final. Shall I cancel A1?", ["B2", "C3"]),
        ("You have 3 orders. Shall I cancel A1 and refund 5 euros?", ["B2", "C3"]),
        ("Shall I cancel both?", ["C3"]),
        ("Shall I cancel all two of them?", ["C3"]),
        ("Shall I cancel your 3 open orders?", []),
        ("Shall I cancel all your orders?", []),
        ("I can see your orders. Shall I cancel one of your orders?", ["B2", "C3"]),
        ("Shall I cancel your orders?", []),
        ("I can cancel them all. Shall I?", []),
    ],
)
def test_one_yes_covers_further_calls_only_as_proposed(proposal, expected):
    agreed = assistant(proposal), user("Yes.")
    assert refused(["A1", "B2", "C3"], *agreed) == expected
    assert refused(["B2", "C3"], *agreed, *step("cancel_order", {"id": "A1"}, "Cancelled.")) == expected


@pytest.mark.parametrize(
    ("proposal", "first", "expected"),
    [
        ("Shall I change your address?", "update_address", ["A1"]),
        ("Shall I change your address, and cancel A1?", "update_address", []),
        ("Shall I go on?", "get_order", []),
    ],
)
def test_a_yes_that_one_tool_has_used_covers_another_only_as_proposed(proposal, first, expected):
    assert refused(["A1"], assistant(proposal), user("Yes."), *step(first, {}, "Done.")) == expected


@pytest.mark.parametrize(("result", "expected"), [("Cancelled.", ["A1"]), ("Error: try again", [])])
def test_the_same_call_needs_another_yes_unless_it_failed(result, expected):
    history = assistant("Shall I cancel all of it?"), user("Yes."), *step("cancel_order", {"id": "A1"}, result)
    assert refused(["A1"], *history) == expected


def test_a_lone_letter_is_a_word_like_any_other():
    assert agrees("Yes, order the size L.", "Shall I order the shirt in size L?")
    assert not agrees("Order 3 in size L.", "Shall I order 2 shirts in size L?")
