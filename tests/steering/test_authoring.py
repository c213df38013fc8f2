import json

import pytest

from tests.support.chat import call, reply, step, tool, user
from tests.support.desk import api, desk, turn
from tests.support.project import Project

POLICY = """
version: 1
steering:
  - {name: refund-first, say: Refund now., only: [refund], narrow: {refund: {order: {values: [A4]}}}}
rewrites:
  - {name: in-cents, tool: refund, set: {amount: args.amount * 100}}
"""
REFUND = tool("refund", {"order": {"type": "string"}, "amount": {"type": "integer"}})


@pytest.fixture
def project(tmp_path):
    made = Project(tmp_path)
    made.save("policies/steps.yaml", POLICY)
    return made


def with_test(project, **test):
    project.save(
        "policies/steps.test.yaml", {"version": 1, "tests": [{"name": "t", "history": [{"user": "Hi."}], **test}]}
    )


def test_a_failing_test_shows_what_was_allowed_and_rewritten(project):
    with_test(project, draft={"call": "refund", "args": {"order": "A5", "amount": 3}}, expect="call")
    shown = project.run("test", status=1)
    assert 'refund.order: one of ["A4"]' in shown and "`in-cents` rewrites amount: 3 → 300" in shown


def test_a_rule_that_cannot_be_evaluated_fails_its_test(project):
    with_test(project, draft={"call": "refund", "args": {"order": "A4"}}, expect="call")
    assert "`in-cents` could not be evaluated" in project.run("test", status=1)


def test_explain_shows_the_note_the_narrowing_and_the_rewrite(project):
    messages = [user("Refund A4."), *step("refund", {"order": "A4", "amount": 3}, "ok")]
    project.save("request.json", {"model": "m", "messages": messages, "tools": [REFUND]})
    shown = project.run("explain", "request.json")
    assert all(text in shown for text in ("Refund now.", "only: refund", "amount: 3 → 300")), shown


def test_check_finds_a_misspelt_tool_in_steering(project):
    project.save("tools.json", [REFUND])
    project.save("policies/steps.yaml", POLICY.replace("[refund]", "[refnud]"))
    assert "refnud" in project.run("check", "--tools", "tools.json", status=1)


async def test_a_served_turn_is_counted_and_can_be_replayed(project, tmp_path):
    async with desk(tmp_path) as rig:
        rig.save("policies/steps.yaml", POLICY)
        await turn(rig, "e", "Refund A4.", reply(None, call("refund", {"order": "A4", "amount": 3})))
        assert await rig.metric("steered_turns_total", rule="refund-first", mode="on") == 1
        assert await rig.metric("rewrites_total", rule="in-cents", mode="on") == 1
        assert "in-cents" in json.dumps((await api(rig, "GET episodes/e"))[1])
    shown = project.run("replay", "--store", f"sqlite:///{tmp_path}/store/terret.db", "--all")
    assert "only: refund" in shown and "amount: 3 → 300" in shown, shown
