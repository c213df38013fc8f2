import json

import pytest

from terret.dialects.parsing import Histories
from terret.engine.noted_history import NotedHistory
from terret.policy.problems import PolicyError
from terret.policy.snapshot import Snapshot
from terret.server.turn_summary import actions, log_fields
from tests.support.chat import assistant, call, reply, result, step, system, tool, user
from tests.support.engine import play
from tests.support.vendors import VENDORS
from tests.support.vendors.agent import Agent

TOOLS = [tool("look"), tool("go", {"to": {"type": "string"}}, ["to"]), tool("finish")]
LOOKED = [user("Find the key."), *step("look", {}, '["hall", "attic"]')]
OFFERED = {"go": {"to": {"values": "history.last().result"}}}
FINISH = reply(None, call("finish", {}))

both_ways = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])


def steering(*rules, **sections):
    named = [{"name": f"rule-{at}", **rule} for at, rule in enumerate(rules)]
    return json.dumps({"version": 1, "steering": named, **sections})


def go(to):
    return reply(None, call("go", {"to": to}))


def run(policy, *replies, messages=LOOKED, body=(), **options):
    return play({"messages": messages, "tools": TOOLS, **dict(body)}, *replies, policy=policy, **options)


def contents(asked):
    return [message["content"] for message in asked["messages"]]


def test_each_entry_gets_the_first_rule_that_fitted_at_the_time():
    policy = steering({"when": "called('look')", "say": "{{ size(history) }} done."}, {"say": "Look first."})
    played = run(policy, FINISH, messages=[*LOOKED, *step("go", {"to": "hall"}, "A key.", "call_2")])
    expected = ["Find the key.\n\nLook first.", None, '["hall", "attic"]\n\n1 done.', None, "A key.\n\n2 done."]
    assert contents(played.asked[0]) == expected
    assert log_fields(played.record)["steering"] == "rule-0"


def test_parallel_results_get_one_note_after_the_last():
    calls = assistant(None, call("look", {}, "a"), call("go", {"to": "hall"}, "b"))
    messages = [system("Play."), user("Go."), calls, result("1", "a"), result("2", "b"), user("Hurry.")]
    played = run(steering({"when": "size(history) > 0", "say": "Next."}), FINISH, messages=messages)
    assert contents(played.asked[0]) == ["Play.", "Go.", None, "1", "2\n\nNext.", "Hurry."]


@both_ways
def test_a_call_outside_only_is_retried_and_the_tool_list_stays(stream):
    played = run(steering({"only": ["fin*"]}), go("hall"), FINISH, stream=stream)
    assert played.told.calls == [("finish", {})]
    assert "go cannot be used at this step. Use: finish." in contents(played.asked[1])[-1]
    assert all(asked["tools"] == TOOLS and "tool_choice" not in asked for asked in played.asked)


def test_only_demands_a_call_once_and_narrow_alone_does_not():
    assert len(run(steering({"only": ["finish"]}), reply("I cannot.")).asked) == 2
    assert len(run(steering({"narrow": OFFERED}), reply("I cannot.")).asked) == 1


@pytest.mark.parametrize(
    ("choice", "told"),
    [
        ({"values": "history.last().result"}, 'one of: "hall", "attic"'),
        ({"values": ["attic"]}, 'one of: "attic"'),
        ({"values": "{'attic': 1}"}, 'one of: "attic"'),
        ({"pattern": "^at"}, "the pattern ^at"),
        ({"pattern": "^{{ ['attic', 'c.*'] }}$"}, "the pattern"),
        ({"pattern": "^{{ {'attic': 1} }}$"}, "the pattern ^(?:attic)$"),
    ],
)
def test_a_value_outside_the_narrowing_is_retried(choice, told):
    played = run(steering({"narrow": {"go": {"to": choice}}}), go("cellar"), go("attic"))
    assert played.told.calls == [("go", {"to": "attic"})] and told in contents(played.asked[1])[-1]


@pytest.mark.parametrize(
    ("kind", "values", "stray", "allowed"),
    [
        ("integer", "facts.room", 7, [101, 102]),
        ("integer", ["007", "8", 8, 9], 7, [8, 9]),
        ("string", [101, "hall", None], "null", ["101", "hall"]),
    ],
)
def test_each_value_takes_the_type_of_its_parameter(kind, values, stray, allowed):
    facts = {"room": {"from": "look", "each": "result", "key": "item"}}
    policy = steering({"narrow": {"go": {"to": {"values": values}}}}, facts=facts)
    messages, tools = [user("Go."), *step("look", {}, [101, 102])], [tool("go", {"to": {"type": kind}})]
    played = run(policy, go(stray), go(allowed[0]), messages=messages, body={"tools": tools})
    assert played.told.calls == [("go", {"to": allowed[0]})]
    assert f"one of: {json.dumps(allowed)[1:-1]}." in contents(played.asked[1])[-1]


@pytest.mark.parametrize("arguments", [{}, {"route": None}, {"route": {}}, {"route": [{"to": "hall"}, {}]}])
def test_leaving_out_what_holds_a_narrowed_parameter_is_straying(arguments):
    policy = steering({"narrow": {"go": {"route.to": {"values": ["hall"]}}}})
    drafts = (reply(None, call("go", each)) for each in (arguments, {"route": {"to": "hall"}}))
    played = run(policy, *drafts, body={"tools": [tool("go", {"route": {}})]})
    assert played.told.calls == [("go", {"route": {"to": "hall"}})]
    assert "`route.to` is needed" in contents(played.asked[1])[-1]


def test_a_value_that_only_steering_gave_is_not_taken_for_invented():
    tools = [tool("open", {"order_id": {"type": "string"}}, ["order_id"])]
    policy = steering({"narrow": {"open": {"order_id": {"values": ["ORD-7731"]}}}})
    drafts = (reply(None, call("open", {"order_id": each})) for each in ("ORD-1002", "ORD-7731"))
    played = run(policy, *drafts, messages=[user("Open ORD-1002.")], body={"tools": tools})
    assert played.told.calls == [("open", {"order_id": "ORD-7731"})] and len(played.asked) == 2


@pytest.mark.parametrize(
    ("rule", "body"),
    [
        ({"only": []}, {}),
        ({"only": ["fly"]}, {}),
        ({"only": ["finish"]}, {"tool_choice": {"type": "function", "function": {"name": "go"}}}),
        ({"narrow": {"go": {"to": {"values": "[]"}}}}, {}),
        ({"narrow": {"go": {"to": {"values": "'hall'"}}}}, {}),
        ({"narrow": {"go": {"to": {"values": "[timestamp(0)]"}}}}, {}),
        ({"narrow": {"go": {"to": {"pattern": "^{{ [] }}$"}}}}, {}),
        ({"narrow": {"go": {"where": {"values": ["hall"]}}}}, {}),
        ({"narrow": OFFERED}, {"tools": [tool("go", {"to": {"enum": ["cellar"]}})]}),
        ({"narrow": {"go": {"to": {"pattern": "^h"}}}}, {"tools": [tool("go", {"to": {"enum": ["cellar"]}})]}),
        ({"when": "history[9].ok", "only": ["finish"]}, {}),
        ({"say": "{{ history[9].text }}", "only": ["finish"]}, {}),
    ],
)
def test_steering_that_fails_or_allows_nothing_is_passed_over_and_reported(rule, body):
    played = run(steering(rule), go("cellar"), body=body)
    assert played.told.calls == [("go", {"to": "cellar"})] and len(played.asked) == 1
    assert log_fields(played.record)["passed_over"] == "rule-0"


def test_after_a_rule_that_is_passed_over_the_next_is_tried():
    empty = {"say": "Never.", "narrow": {"go": {"to": {"values": []}}}}
    assert contents(run(steering(empty, {"say": "Next."}), FINISH).asked[0])[-1].endswith("]\n\nNext.")


def test_steering_cannot_get_a_call_past_a_guard():
    guards = [{"name": "never", "tool": "finish", "effect": "deny", "say": "No."}]
    played = run(steering({"only": ["finish"]}, guards=guards), FINISH)
    assert (played.told.calls, played.record.ending) == ([], "denied")


@pytest.mark.parametrize(("sections", "options"), [({"layers": {"steering": "shadow"}}, {}), ({}, {"mode": "shadow"})])
def test_in_shadow_it_is_recorded_and_changes_nothing(sections, options):
    played = run(steering({"say": "Finish.", "only": ["finish"]}, **sections), go("hall"), **options)
    assert [asked["messages"] for asked in played.asked] == [LOOKED] and played.told.calls == [("go", {"to": "hall"})]
    assert "steer" in actions(played.record, shadowed=True) and not actions(played.record)


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ({"when": "now > timestamp(0)"}, "cannot use `now`"),
        ({"say": "{{ args.to }}"}, "cannot use `args`"),
        ({"when": "just_failed()"}, "no function `just_failed`"),
        ({"narrow": {"go": {"to": {"values": "[late]"}}}}, "cannot use `now`, which `late` needs"),
        ({"narrow": {"go": {"to": {"pattern": "("}}}}, "not a regular expression"),
        ({"narrow": {"go": {"to": {}}}}, "one of `values` and `pattern`"),
    ],
)
def test_a_rule_that_could_change_its_note_or_is_broken_does_not_load(rule, said):
    with pytest.raises(PolicyError, match=said):
        Snapshot.of({"p": steering(rule, let={"hour": "now.getHours()", "late": "hour > 22"})})


def in_dialect(vendor, steps):
    """Some results fail, so that those entries carry a remedy too."""
    texts = [f"Error: locked {n}" if n % 3 == 1 else f"room {n}" for n in range(steps)]
    history, schema = [user("Find the key.")], TOOLS[1]["function"]["parameters"]
    for n, text in enumerate(texts):
        used = {"name": "go", "input": {"to": f"r{n}"}}
        history += {
            "messages": [
                {"role": "assistant", "content": [{"type": "tool_use", "id": f"c{n}", **used}]},
                {"role": "user", "content": [{"type": "tool_result", "tool_use_id": f"c{n}", "content": text}]},
            ],
            "responses": [
                {"type": "function_call", "call_id": f"c{n}", "name": "go", "arguments": json.dumps(used["input"])},
                {"type": "function_call_output", "call_id": f"c{n}", "output": text},
            ],
        }[vendor]
    if vendor == "messages":
        for message in history[2::2][-2:]:  # the breakpoints move on with each turn
            message["content"][0]["cache_control"] = {"type": "ephemeral"}
        return {"model": "m", "max_tokens": 9, "messages": history, "tools": [{"name": "go", "input_schema": schema}]}
    return {"model": "m", "input": history, "tools": [{"type": "function", "name": "go", "parameters": schema}]}


@pytest.mark.parametrize("vendor", VENDORS)
def test_a_long_conversation_is_sent_the_same_with_and_without_the_cache(vendor, tmp_path, monkeypatch):
    remedy = {"name": "locked", "pattern": "locked", "say": "Try another door."}
    policy = json.loads(steering({"say": "Step {{ size(history) }}."}, regulation={"remedies": [remedy]}))

    def sent(*, warm):
        agent, bodies = Agent(VENDORS[vendor](), False, tmp_path), []
        agent.under(policy)
        for steps in range(10):
            agent._histories = agent._histories if warm else Histories()
            agent.ask(in_dialect(vendor, steps), go("new"))
            bodies.append(agent.forwarded[0])
        return bodies

    warm, cold = sent(warm=True), sent(warm=False)
    monkeypatch.setattr(NotedHistory, "write_request", lambda self, *given: self._dialect.write_request(*given))
    assert warm == cold == sent(warm=False)
    assert b"Try another door.\\n\\nStep 2." in warm[-1]
