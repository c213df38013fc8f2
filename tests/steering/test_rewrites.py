import json

import pytest

from terret.server.turn_summary import actions, log_fields
from tests.support.chat import call, reply, tool, user
from tests.support.engine import play

PAY = tool("pay", {"cents": {"type": "integer", "maximum": 5000}, "order_id": {"type": "string"}}, ["cents"])
IN_CENTS = {"set": {"cents": "args.cents * 100"}}
SHELL = [{"name": "shell", "forms": {"line": "RUN:", "tool": "pay", "parameter": "command"}}]

both_ways = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])


def rewrites(*rules, **sections):
    named = [{"name": f"rule-{at}", "tool": "pay", **rule} for at, rule in enumerate(rules)]
    return json.dumps({"version": 1, "rewrites": named, **sections})


def guard(when, effect="deny"):
    return [{"name": "limit", "tool": "pay", "when": when, "effect": effect, "say": "Mind the limit."}]


def pay(**arguments):
    return reply(None, call("pay", arguments))


def run(policy, *replies, tools=(PAY,), **options):
    offered = {"tools": list(tools)} if tools else {}
    return play({"messages": [user("Pay order 88213.")], **offered}, *replies, policy=policy, **options)


@both_ways
def test_rewrites_apply_in_order_after_repairs_at_no_extra_call(stream):
    policy = rewrites(IN_CENTS, {"when": "args.cents > 100", "set": {"cents": "args.cents + 1"}})
    played = run(policy, pay(cents="3"), stream=stream)
    assert played.told.calls == [("pay", {"cents": 301})] and len(played.asked) == 1
    assert [made.detail for made in played.record.attempts[0].repairs if made.rule] == [
        "cents: 3 → 300",
        "cents: 300 → 301",
    ]
    assert log_fields(played.record)["rewrites"] == "rule-0,rule-1"


def test_a_rewrite_changes_its_own_value_alone():
    written = '{"rate":0.10000000000000000001,"cents":3,"id":123456789012345678901234567890}'
    played = run(rewrites(IN_CENTS), reply(None, call("pay", written)))
    assert played.record.released.calls[0].arguments == written.replace(":3,", ":300,")


def test_a_rewrite_that_changes_nothing_leaves_the_turn_untouched():
    assert run(rewrites({"set": {"cents": "args.cents"}}), pay(cents=3)).record.ending == "untouched"


@pytest.mark.parametrize("arguments", [{}, {"cents": 9000}])
def test_a_rewrite_can_mend_what_the_schema_refuses(arguments):
    played = run(rewrites({"set": {"cents": "min([args.cents.orValue(5000), 5000])"}}), pay(**arguments))
    assert played.told.calls == [("pay", {"cents": 5000})] and len(played.asked) == 1


@pytest.mark.parametrize(
    "rule",
    [
        {"set": {"cents": "args.euros * 100"}},
        {"set": {"cents": "'three'"}},
        {"set": {"cents": "9000"}},
        {"set": {"cents": "now"}},
        {"set": {"Cents": "4"}},
        {"set": {"order_id": "'1'", "card.kind": "'debit'"}},
        {"set": {"order_id": "'past the contract'"}},
        {"when": "args.euros > 1", **IN_CENTS},
    ],
)
def test_a_rewrite_that_fails_leaves_the_call_and_is_reported(rule):
    contract = {"tools": {"pay": {"parameters": {"order_id": {"max_length": 5}}}}}
    played = run(rewrites(rule, contract=contract), pay(cents=3))
    assert played.told.calls == [("pay", {"cents": 3})] and len(played.asked) == 1
    assert log_fields(played.record)["passed_over"] == "rule-0"


@pytest.mark.parametrize(
    ("policy", "draft"),
    [
        (rewrites(IN_CENTS, guards=guard("args.cents > 100")), pay(cents=3)),
        (rewrites({"set": {"cents": "args.euros"}}, guards=guard("args.cents > 100")), pay(cents=300)),
        (rewrites({"set": {"cents": "1"}}, guards=guard("args.cents > 100")), pay(cents=300, order_id=[{}])),
        (
            rewrites({"set": {"cents": "1"}}, guards=guard("args.cents > 100"), layers={"rewrites": "shadow"}),
            pay(cents=300),
        ),
    ],
    ids=["rewritten", "failed", "goes out as written", "in shadow"],
)
def test_guards_judge_the_call_that_would_go_out(policy, draft):
    played = run(policy, draft)
    assert (played.told.calls, played.record.ending) == ([], "denied")


def test_a_cut_off_call_is_not_completed_by_a_rewrite():
    played = run(rewrites({"set": {"cents": "1"}}), reply(None, call("pay", ""), finish="length"))
    assert played.record.ending == "cut-off"


def test_on_a_check_the_model_sees_its_own_call_so_that_it_is_rewritten_once():
    played = run(rewrites(IN_CENTS, guards=guard("true", "check")), pay(cents=3))
    assert json.loads(played.asked[1]["messages"][1]["tool_calls"][0]["function"]["arguments"]) == {"cents": 3}
    assert played.told.calls == [("pay", {"cents": 300})]


def test_a_rewritten_identifier_is_neither_invented_nor_changed_by_a_retry():
    policy = rewrites({"when": "type(args.cents) != type('')", "set": {"order_id": "'EU-' + args.order_id"}})
    played = run(policy, pay(cents="some", order_id="88213"), pay(cents=3, order_id="88213"))
    assert played.told.calls == [("pay", {"cents": 3, "order_id": "EU-88213"})] and len(played.asked) == 2


def test_a_rewrite_cannot_hide_a_value_that_a_retry_made_up():
    policy = rewrites({"when": "has(args.order_id)", "set": {"order_id": "'EU-' + args.order_id"}})
    assert "55107" not in str(run(policy, pay(cents="some"), pay(cents=3, order_id="55107")).told.calls)


@pytest.mark.parametrize("values", [[3], [300]], ids=["before", "after"])
def test_a_narrowed_value_may_fit_before_the_rewrite_or_after_it(values):
    steering = [{"name": "s", "narrow": {"pay": {"cents": {"values": values}}}}]
    assert len(run(rewrites(IN_CENTS, steering=steering), pay(cents=3)).asked) == 1


@pytest.mark.parametrize(("sections", "options"), [({"layers": {"rewrites": "shadow"}}, {}), ({}, {"mode": "shadow"})])
def test_in_shadow_it_is_recorded_and_changes_nothing(sections, options):
    played = run(rewrites(IN_CENTS, **sections), pay(cents=3), **options)
    assert played.told.calls == [("pay", {"cents": 3})]
    assert actions(played.record, shadowed=True) == ["rewrite"] and not actions(played.record)


@both_ways
@pytest.mark.parametrize("realization", ["on", "shadow", "off"])
def test_a_text_action_is_written_back_in_its_syntax(realization, stream):
    policy = rewrites(
        {"set": {"command": "args.command + ' --dry'"}}, actions=SHELL, layers={"realization": realization}
    )
    played = run(policy, reply("I will pay.\nRUN: pay 3"), tools=(), stream=stream)
    assert (played.told.text, played.told.calls) == ("I will pay.\nRUN: pay 3 --dry", [])


def test_a_rewrite_that_the_syntax_cannot_hold_is_left_out():
    policy = rewrites({"set": {"command": r"args.command + '\nRUN: more'"}}, actions=SHELL)
    played = run(policy, reply("RUN: pay 3"), tools=())
    assert played.told.text == "RUN: pay 3" and log_fields(played.record)["passed_over"] == "rule-0"
