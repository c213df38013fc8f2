import json

import pytest
from msgspec import Raw

from terret.core.messages import Call, Draft, Message, Result
from terret.offline.maturity import class_of, maturity
from terret.policy.snapshot import Snapshot
from terret.store.episodes import StoredEpisode, StoredTurn
from tests.support.chat import tool


def judge(episode, policy=""):
    return maturity(episode, Snapshot.of({"shop": f"version: 1\n{policy}"}))


def episode(*steps, reward=None, answer="Done.", offered=()):
    """Each step is a tool's name, its arguments and its result. Every call has the same id, as some models do."""
    history, turns = [Message("user", "Go.")], []
    fields = {"tools": Raw(json.dumps([tool(name) for name in offered]).encode())}
    for name, arguments, outcome in steps:
        calls = (Call("1", name, arguments),)
        turns.append(StoredTurn(fields=fields, history=tuple(history), released=Draft(calls=calls)))
        history += [Message("assistant", calls=calls), Message("tool", results=(Result("1", outcome),))]
    return StoredEpisode("e", reward=reward, turns=(*turns, StoredTurn(history=tuple(history), released=Draft(answer))))


LOOK, TEST, SUBMIT = ("get_order", "{}", "open"), ("run_tests", "{}", "3 passed"), ("refund_order", "{}", "ok")
FAILED = ("get_order", "{}", "Error: no such order")


def test_a_sound_episode_meets_every_good_event():
    judged = judge(episode(FAILED, ("get_order", '{"id": 2}', "open"), TEST, SUBMIT, reward=1))
    assert [name for name, happened in judged.events.items() if not happened] == ["early-submit"]
    assert judged.score == 6 / 7


def test_a_blind_early_submission_scores_below_nothing():
    judged = judge(episode(("refund_order", "{broken", "ok"), reward=0))
    assert judged.events == {
        "check-before-submit": False,
        "evidence-before-claim": False,
        "valid-calls": False,
        "early-submit": True,
    }
    assert judged.score == -1 / 4


@pytest.mark.parametrize(
    ("steps", "event"),
    [
        ([FAILED, SUBMIT], "evidence-before-claim"),
        ([LOOK, ("edit_file", "{}", "ok"), SUBMIT], "check-before-submit"),
        ([SUBMIT, TEST], "test-before-submit"),
        ([FAILED] * 4, "revision-after-failure"),
        ([LOOK, SUBMIT, LOOK, LOOK], "timely-stop"),
    ],
)
def test_each_lapse_is_seen(steps, event):
    assert judge(episode(*steps, reward=1)).events[event] is False


@pytest.mark.parametrize(
    ("offered", "policy", "seen"),
    [
        (["run_tests"], "", False),
        (["dry_run"], "tool_classes: {dry_run: test}", False),
        (["get_order"], "tool_classes: {dry_run: test}", None),
    ],
)
def test_a_test_is_owed_where_one_is_on_offer(offered, policy, seen):
    assert judge(episode(SUBMIT, offered=offered), policy).events.get("test-before-submit") is seen


@pytest.mark.parametrize(("match", "early"), [("get_order", False), ("other", True)])
def test_early_is_judged_by_the_budget_of_the_policies_that_match(match, early):
    policy = f"match: {{tools: [{match}]}}\nregulation: {{budget: {{steps: 4}}}}"
    assert judge(episode(LOOK, SUBMIT, reward=0, offered=["get_order"]), policy).events["early-submit"] is early


def test_an_episode_with_no_calls_has_no_score():
    assert judge(episode()).score is None
    assert judge(StoredEpisode("empty")).score is None


@pytest.mark.parametrize(
    ("name", "command", "kind"),
    [
        ("searchFlights", "", "evidence"),
        ("get_refund_status", "", "evidence"),
        ("cancel_order", "", "submit"),
        ("run_tests", "", "test"),
        ("write_test", "", None),
        ("bash", "python -m pytest -q", "test"),
        ("bash", "grep pytest setup.cfg", "evidence"),
        ("bash", "git commit -m fix", "submit"),
        ("frobnicate", "", "submit"),
    ],
)
def test_tools_are_classed_by_policy_or_by_default(name, command, kind):
    assert class_of(Call("1", name, json.dumps({"command": command})), {"frobnicate": "submit"}) == kind
