"""A turn that is saved as a test is one that `terret test` runs."""

import pytest
from click.testing import CliRunner
from hypothesis import example, given, settings
from hypothesis import strategies as st

from terret.cli.main import main
from terret.policy.loading import read_examples
from terret.server.console.policy_test_files import file_text, read_back
from tests.support.chat import assistant, call, reply, result, user
from tests.support.desk import MANAGER, MISTYPED, POLICY, TOO_MUCH, api, turn

BY_HAND = "version: 1\ntests:\n# Mine.\n- name: mine\n  draft: {assistant: Hi.}\n  expect: call"


async def save(rig, episode="e", **choices):
    return await api(rig, "POST console/test", {"episode": episode, "turn": 1, "save": True, **choices})


def saved(rig):
    return [test for _, _, test in read_examples(rig.proxy.loaded.snapshot.policies[0])]


def terret_test(rig):
    return CliRunner().invoke(main, ["test", str(rig.folder / "policies")], catch_exceptions=False).exit_code


async def test_saved_turns_pass_until_the_policy_changes(shop):
    await turn(shop, "denied", "Refund A4.", TOO_MUCH, MANAGER)
    await turn(shop, "repaired", "Refund A3.", MISTYPED)
    await turn(shop, "rescued", "Ask.", reply('<tool_call>{"name": "ask_manager", "arguments": {}}</tool_call>'))
    await turn(shop, "invalid", "Refund.", reply(None, call("refund", {"amount": 1})), MANAGER)
    await turn(shop, "unjudged", "Refund.", reply(None, call("refund", {"order": "A1"})), MANAGER)
    await turn(shop, "answered", "Hello.")
    for episode in ("denied", "repaired", "rescued", "invalid", "unjudged", "answered"):
        status, test = await save(shop, episode)
        assert (status, test["failures"]) == (200, [])
    await save(shop, "denied", attempt=2, name="second draft")
    assert [(test.expect, test.guard, len(test.repaired)) for test in saved(shop)] == [
        ("deny", "refund-limit", 0),
        *[("call", "", 1)] * 2,
        ("retry", "", 0),
        ("deny", "refund-limit", 0),
        *[("call", "", 0)] * 2,
    ]
    assert terret_test(shop) == 0
    shop.save("policies/shop.yaml", POLICY.replace("10000", "100000"))
    assert terret_test(shop) == 1


async def test_a_wish_that_the_policy_does_not_meet_is_said_to_fail(shop):
    await turn(shop, "e", "Refund A3.", MISTYPED)
    _, test = await save(shop, expect="deny", save=False)
    assert "Expected deny" in test["failures"][0]
    assert saved(shop) == []


async def test_each_call_keeps_its_own_result_and_its_numbers(shop):
    exact = '{"amount": 0.10000000000000000001}'
    calls = [call("refund", exact, "a"), call("refund", {"amount": 2**70}, "b"), call("refund", '{"am', "c")]
    history = [user("Go."), assistant("Well.", *calls), result("C", "c"), result("", "b"), result("1e3", "a")]
    await turn(shop, "e", history)
    await save(shop)
    events = [(event.args, event.result) for event in saved(shop)[0].history if event.call]
    assert events == [(exact, "1e3"), ({"amount": 2**70}, ""), ('{"am', "C")]


@pytest.mark.parametrize("old", [BY_HAND, "\ufeff" + BY_HAND.replace("\n", "\r\n") + "\r\n"])
async def test_a_file_of_tests_is_added_to_and_not_rewritten(shop, old):
    file = shop.folder / "policies/shop.test.yaml"
    file.write_bytes(old.encode())
    await turn(shop, "e", "Two\nlines.")
    assert [(await save(shop))[0] for _ in range(2)] == [200, 400]
    assert file.read_bytes().startswith(old.encode())
    assert [test.name for test in saved(shop)] == ["mine", "e, turn 1"]
    assert saved(shop)[1].history[0].user == "Two\nlines."


@pytest.mark.parametrize("old", ["version: 1\ntests: []\n", "tests: [", BY_HAND[11:] + "\nversion: 1\n", "\udcff"])
async def test_a_file_that_cannot_be_added_to_is_left_alone(shop, old):
    file, content = shop.folder / "policies/shop.test.yaml", old.encode(errors="surrogateescape")
    file.write_bytes(content)
    await turn(shop, "e", "Hello.")
    status, answer = await save(shop)
    assert (status, file.read_bytes()) == (400, content)
    assert "shop.test.yaml" in answer["error"]["message"]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.text() | st.text(" \n\t\r#:-'\"|>.aé1"))
@example("no")
@example("null")
@example("...\n")
@example("a\n\n")
@example("a\u2028b\x85c\n")
def test_any_text_comes_back_as_it_was(text):
    test = read_back(file_text({"draft": [{"call": "t", "args": {text: text}}], "expect": "call", "name": text}))
    assert (test.name, test.draft[0].args) == (text, {text: text})
