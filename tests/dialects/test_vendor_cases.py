"""The cases of calls.jsonl and loops.jsonl, in Messages and Responses."""

import json

import pytest

from terret.dialects.parsing import read
from terret.dialects.registry import DIALECTS
from tests.support.chat import cases, reply
from tests.support.vendors import VENDORS
from tests.support.vendors.agent import Agent

_AN_OBJECT = "a plain Messages reply has its arguments as an object, so this fault in their text cannot occur"
SKIPPED = dict.fromkeys(
    [
        "args-python-literal-none",
        "args-trailing-comma-comma-brace-in-string",
        "args-raw-newline-mixed-with-escapes",
        "args-bad-escape-regex",
        "args-extra-brace-flat",
        "args-fenced-fence-inside-too",
        "args-double-encoded-inner-escapes",
        "args-concatenated-braces-in-string",
        "cut-but-normal-finish-edit",
    ],
    _AN_OBJECT,
)


def each(name):
    return pytest.mark.parametrize("case", cases(name), ids=lambda case: case["id"])


def typed(value):
    """Keeps `true` apart from 1."""
    return json.dumps(json.loads(json.dumps(value), parse_int=float), sort_keys=True)


def tail(vendor, body):
    """What follows the model's last reply: the only place where a new hint may go."""
    transcript = read(DIALECTS[vendor.route], body).request.transcript
    return transcript.entries[transcript.tail :]


@pytest.fixture(params=VENDORS)
def agent(request, stream):
    return Agent(VENDORS[request.param](), stream, None)


@each("calls")
def test_a_call_is_repaired_retried_or_left_alone(agent, case):
    if agent.vendor.route == "messages" and not agent.stream and case["id"] in SKIPPED:
        pytest.skip(SKIPPED[case["id"]])
    expect, body = case["expect"], agent.vendor.request(case["request"])
    heard = agent.ask(body, *case["replies"])
    assert heard.error is None
    assert typed(heard.calls) == typed(expect.get("calls", []))
    assert len(agent.vendor.seen) == len(case["replies"])
    assert all(heard.ids)
    assert len(set(heard.ids)) == len(heard.ids)
    assert expect.get("content_has", "") in heard.text
    assert "content_lacks" not in expect or expect["content_lacks"] not in heard.text
    assert "json" not in expect or typed(json.loads(heard.text)) == typed(expect["json"])
    if expect["outcome"] == "unchanged":
        assert agent.forwarded == [agent.asked]
        assert agent.raw == agent.vendor.sent[0][2]
    body.pop("tool_choice", None)
    agent.ask(agent.vendor.following(body, heard), reply("{}"))


@each("loops")
def test_a_loop_is_noticed_and_work_is_not(agent, case):
    agent.ask(agent.vendor.request(case["request"]), reply("I will take another route."))
    intervened = len(agent.forwarded) > 1 or tail(agent.vendor, agent.forwarded[0]) != tail(agent.vendor, agent.asked)
    assert intervened == (case["expect"]["outcome"] == "intervene")
