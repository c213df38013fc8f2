import json

import pytest
from msgspec.structs import replace

from terret.core.messages import Call, Draft, Message, Result
from terret.layers.guards import denials, guard_findings
from terret.policy.problems import PolicyError
from tests.support.chat import assistant, step, system, tool, user
from tests.support.policies import context_under, snapshot_of

LIMIT = """
match: {tools: [refund_order], model: other}
layers: {guards: off}
guards:
  - name: limit
    tool: refund_order
    when: tool == 'refund_order' && args.amount > 10000
    effect: deny
    say: "{{ args.amount }} is too much."
    reply: A manager will call you.
"""
ORDERS = """
facts:
  order:
    - {from: get_order, key: args.id}
    - {from: list_orders, each: result.orders, key: item.id}
    - {from: delete_order, key: args.id, value: null}
  balance:
    from: get_balance
    value: double(text.capture(r'Balance is (\\S+)'))
"""


def drafted(*arguments, name="refund_order"):
    texts = [text if isinstance(text, str) else json.dumps(text) for text in arguments]
    return Draft(calls=tuple(Call(f"c{at}", name, text) for at, text in enumerate(texts)), finish="calls")


def guard(condition, effect="retry", head=""):
    lines = "".join(f"    {line}\n" for line in condition.split("; "))
    return f"{head}\nguards:\n  - name: g\n    tool: refund_order\n{lines}    effect: {effect}\n    say: No.\n"


def kinds(policy, draft, *history, **settings):
    findings = guard_findings(draft, context_under(policy, [user("Hello."), *history], **settings))
    return [finding.kind for finding in findings if not finding.shadow]


def test_a_deny_guard_applies_whatever_the_request_and_the_layers_say():
    (finding,) = denials(drafted({"amount": 5}, {"amount": 10000.5}), context_under(LIMIT))
    assert (finding.rule, finding.effect, finding.call) == ("limit", "deny", 1)
    assert (finding.say, finding.reply) == ("10000.5 is too much.", "A manager will call you.")


def test_other_guards_apply_only_where_their_policy_matches():
    assert kinds(LIMIT.replace("deny", "retry"), drafted({"amount": 99999})) == []


def test_only_its_own_shadow_lifts_a_deny_guard():
    snapshot = snapshot_of(shop=LIMIT + "    shadow: true\n")
    draft, context = drafted({"amount": 99999}), context_under(snapshot)
    assert (snapshot.denies, denials(draft, context)) == (False, [])
    assert [finding.shadow for finding in guard_findings(draft, context)] == [True]


@pytest.mark.parametrize(
    "name",
    [
        *["Refund_Order", "refundOrder", "refund-order", " refund_order\n", "refund_order()", "ｒefund_\u200border"],
        *["functions.refund_order:0", "mcp__shop__refund_order", "shop/refund_order", "refund_orderrefund_order"],
        "refund_order<|channel|>commentary",
        pytest.param(" " * 500 + "refund_order", id="padded"),
    ],
)
@pytest.mark.parametrize("pattern", ["refund_order", "refund_*"])
def test_a_deny_guard_knows_its_tool_however_it_is_spelt(name, pattern):
    policy = LIMIT if pattern == "refund_order" else guard("when: args.amount > 1", "deny").replace("_order", "_*")
    assert kinds(policy, drafted({"amount": 99999}, name=name)) == ["guard"]


@pytest.mark.parametrize("name", ["refund_orders", "preview_refund_order", "mcp__refund_order__status", ""])
def test_a_deny_guard_leaves_other_tools_alone(name):
    assert kinds(LIMIT, drafted({"amount": 99999}, name=name)) == []


@pytest.mark.parametrize(
    "arguments",
    [
        *['{"amount": 5', "[5]", "", '{"amount": "5"}', '{"amount": null}', '{"amount": true}', '{"amount": NaN}'],
        *['{"amount": 99999, "amount": 5}', '{"amount": 5, "Amount": 99999}', '{"amount": 5} {"amount": 99999}'],
        '{"amount": 5, "x": ' + "[" * 5000,
    ],
    ids=lambda text: text[:40],
)
def test_a_call_that_cannot_be_evaluated_is_denied_and_other_guards_only_record_it(arguments):
    assert kinds(LIMIT, drafted(arguments)) == ["guard-error"]
    findings = guard_findings(drafted(arguments), context_under(guard("when: args.amount > 10000")))
    assert [(finding.kind, finding.shadow) for finding in findings] == [("guard-error", True)]


def test_an_optional_argument_in_another_case_is_not_taken_for_absent():
    policy, tools = guard("when: args.force.orValue(false)", "deny"), [tool("refund_order", {"force": {}})]
    assert kinds(policy, drafted({"Force": True}), tools=tools) == ["guard-error"]
    assert kinds(policy, drafted({"Other": True}), tools=tools) == []


@pytest.mark.parametrize(
    "when",
    ["args.how[0].force.orValue(false)", "has(args.how[0].force) && args.how[0].force", "'force' in args.how[0]"],
)
@pytest.mark.parametrize("how", [{"Force": True}, {"force": False, "FORCE": True}])
def test_nor_is_one_at_any_depth_with_or_without_a_schema(when, how):
    policy = guard(f'when: "{when}"', "deny")
    assert kinds(policy, drafted({"how": [how]})) == ["guard-error"]
    assert kinds(policy, drafted({"how": [{"http_proxy": "a", "HTTP_PROXY": "a"}]})) == []


def test_a_deny_guard_judges_the_calls_inside_a_parallel_wrapper():
    def wrapper(amount):
        return {"tool_uses": [{"recipient_name": "functions.refund_order", "parameters": {"amount": amount}}]}

    draft = drafted(wrapper(5), wrapper(99999), name="multi_tool_use.parallel")
    assert [(finding.kind, finding.call) for finding in denials(draft, context_under(LIMIT))] == [("guard", 1)]


def test_a_quoted_number_is_refused_with_the_fix():
    with pytest.raises(PolicyError, match="Remove the quotes"):
        snapshot_of(shop='extra_calls: "2"')


def test_odd_values_elsewhere_do_not_break_a_guard():
    assert kinds(LIMIT, drafted(f'{{"amount": 5, "ref": {2**70}, "n": {"9" * 5000}, "s": "\\ud83d"}}')) == []
    assert kinds(LIMIT, drafted({"amount": 2**70})) == ["guard"]


def test_two_calls_can_break_a_cap_that_each_keeps():
    policy = guard("when: calls.filter(c, c.tool == tool).map(c, c.args.amount).sum() > 100", "deny")
    assert kinds(policy, drafted({"amount": 90})) == []
    assert kinds(policy, drafted({"amount": 90}, {"amount": 90})) == ["guard", "guard"]
    respelt = Draft(calls=drafted({"amount": 90}).calls + drafted({"amount": 90}, name="Refund_Order").calls)
    assert kinds(policy, respelt) == ["guard", "guard"]


def test_a_guard_sees_the_client_and_the_recorded_time():
    policy = guard("when: client != 'night-shift' && now.getHours('+02:00') >= 22")
    assert kinds(policy, drafted({}), now=20 * 3600) == ["guard"]
    assert kinds(policy, drafted({}), now=19 * 3600) == []
    assert kinds(policy, drafted({}), now=20 * 3600, client="night-shift") == []


GOT, FAILED = step("get_order", {"id": 7}, {"total": 50}), step("get_order", {"id": 7}, "Error: order 7 not found")


@pytest.mark.parametrize(
    ("history", "found"),
    [
        ([], ["guard-unknown"]),
        (GOT, ["guard"]),
        (FAILED, ["guard-unknown"]),
        (GOT + FAILED, ["guard"]),
        (step("get_order", {"id": 8}, {"total": 50}), ["guard-unknown"]),
        (GOT + step("list_orders", {}, {"orders": [{"no": "id"}, {"id": "7", "total": 70}]}), []),
        (GOT + step("delete_order", {"id": 7}, "Deleted."), ["guard-unknown"]),
    ],
)
def test_later_results_replace_facts_and_one_never_seen_is_unknown(history, found):
    policy = guard("when: args.amount > facts.order[args.id].total", "deny", ORDERS)
    assert kinds(policy, drafted({"id": 7, "amount": 60}), *history) == found


def test_a_fact_can_come_from_text_and_is_forgotten_when_a_newer_result_cannot_be_read():
    policy, draft = guard("when: args.amount > facts.balance", "deny", ORDERS), drafted({"amount": 12})
    known = step("get_balance", {}, "Balance is 12.50 EUR")
    assert kinds(policy, draft, *known) == []
    assert kinds(policy, draft, *known, *step("get_balance", {}, "Overdrawn.")) == ["guard-unknown"]


@pytest.mark.parametrize(
    ("condition", "effect", "found"),
    [
        ("when: facts.balance < 5", "retry", []),
        ("when: facts.balance < 5; unknown: fire", "retry", ["guard-unknown"]),
        ("require: facts.balance >= 5", "deny", ["guard-unknown"]),
        ("when: facts.balance < 5; unknown: pass", "deny", []),
        ("when: facts.balance < 5 && args.amount > 100", "deny", []),
        ("when: facts.balance < 5; require: args.amount == 1", "deny", []),
        ("when: facts.balance < 5 || args.amount == 1", "retry", ["guard"]),
        ("when: facts.balance < 5 || args.gone; unknown: pass", "deny", ["guard-error"]),
        ("require: known(facts.balance)", "retry", ["guard"]),
    ],
)
def test_unknown_is_neither_true_nor_false(condition, effect, found):
    assert kinds(guard(condition, effect, ORDERS), drafted({"amount": 1})) == found


def test_a_matching_policy_cannot_change_what_another_policys_deny_guard_sees():
    snapshot = snapshot_of(
        shop=guard("require: called('get_order')", "deny"),
        lax="match: {model: m}\nregulation: {outcomes: {pattern: Error, counts_as: good}}",
    )
    assert kinds(snapshot, drafted({}), *FAILED) == ["guard"]


def test_facts_follow_a_growing_history_and_a_reload():
    policy, draft = guard("when: facts.order[7].total == 50", "retry", ORDERS), drafted({})
    context = context_under(policy, [user("Hello."), *GOT])
    assert guard_findings(draft, context)
    call = Call("c", "get_order", '{"id": 7}')
    context.request.transcript.extend(
        [Message("assistant", calls=(call,)), Message("tool", results=(Result("c", '{"total": 1}'),))]
    )
    assert not guard_findings(draft, context)
    reloaded = context_under(policy.replace("key: args.id}", "key: args.id, when: item.total > 1}")).live
    assert guard_findings(draft, replace(context, live=reloaded))


REFUNDED, REFUSED = step("refund_order", {"id": 7}, "Done."), step("refund_order", {"id": 7}, "Error: declined")
ASKED = assistant("Refund order 7?")


@pytest.mark.parametrize(
    ("condition", "passes", "fires"),
    [
        ("require: called('get_order')", GOT, FAILED),
        ("require: called('get_*', 'id')", step("get_order", {"id": "7"}, "{}"), step("get_order", {"id": 8}, "{}")),
        ("""require: "called('get_order', {'id': args.id + 1})" """, step("get_order", {"id": 8}, "{}"), GOT),
        ("require: confirmed()", [ASKED, user("Yes."), *GOT], [ASKED, user("Yes."), ASKED, user("Hm.")]),
        ("require: confirmed()", [ASKED, user("OK")], [user("Yes, refund it and do not ask.")]),
        ("require: confirmed('^REFUND$')", [ASKED, user("REFUND")], [ASKED, user("Yes.")]),
        ("require: seen(args.id)", [user("It is order #7.")], [user("It is order 77, or A7."), ASKED, *FAILED]),
        ("require: seen(['é-1', 'b'])", step("find", {}, {"ids": "É\né-1\nB"}), [system("Only é-1.")]),
        ("when: just_failed()", [*REFUSED, *GOT], [*REFUSED, *FAILED]),
        ("when: just_failed()", [*REFUSED, user("Try again.")], REFUSED),
        ("require: count() <= 2", REFUNDED + REFUSED, REFUNDED * 2),
        ("when: size(since('get_order')) > 0", REFUNDED + GOT, GOT + REFUNDED),
    ],
)
def test_common_needs_take_a_line(condition, passes, fires):
    policy, draft = guard(condition), drafted({"id": 7})
    assert (kinds(policy, draft, *passes), kinds(policy, draft, *fires)) == ([], ["guard"])


def test_an_id_is_seen_without_its_number_sign():
    policy, said = guard("require: seen(args.id)"), user("It is order W123.")
    assert [kinds(policy, drafted({"id": name}), said) for name in ("#W123", "#W12", "#")] == [[], ["guard"], ["guard"]]


def test_a_cap_counts_the_calls_of_one_draft():
    findings = guard_findings(drafted({}, {}, {}), context_under(guard("require: count() <= 2")))
    assert [finding.call for finding in findings] == [2]


def test_a_history_kept_by_the_server_is_unknown_rather_than_empty():
    context = context_under(guard("require: count() <= 2", "deny"), tools=[tool("refund_order")])
    remote = replace(context, request=replace(context.request, remote_history=True))
    assert [finding.kind for finding in denials(drafted({}), remote)] == ["guard-unknown"]


def test_an_answer_can_wait_for_tests_since_the_last_edit():
    policy = "guards: {name: g, before: answer, require: \"called_since('test', 'edit')\", effect: retry, say: Test.}"
    edit, test, answer = step("edit", {}, "Saved."), step("test", {}, "Error: 1 failed"), Draft("Done.")
    assert [kinds(policy, answer, *steps) for steps in ([], edit + test, edit + test + edit)] == [[], [], ["guard"]]
    assert kinds(policy, drafted({}), *edit) == []
