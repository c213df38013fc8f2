"""What a `block` guard or a contract stops is never released, and a guard knows its tool under a server's prefix."""

import pytest

from tests.support.chat import call, reply, step, tool, user
from tests.support.engine import play
from tests.support.shop import ASK, GOOD, REFUND, REFUNDED, TOO_LARGE, guard, refund

BUSY = {"status": 429, "error": {"message": "slow down"}}
CONTRACT = "version: 1\ncontract:\n  hide: admin_*\n  tools: {refund_order: {parameters: {amount: {maximum: 1000}}}}\n"


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("policy", [guard("block"), CONTRACT], ids=["guard", "contract"])
@pytest.mark.parametrize("later", [[TOO_LARGE, TOO_LARGE], [BUSY]], ids=["insists", "retry fails"])
def test_a_blocked_call_is_not_released(policy, later, stream):
    told = play(ASK, TOO_LARGE, *later, policy=policy, stream=stream).told
    assert (told.calls, told.finish, bool(told.text)) == ([], "stop", True)


@pytest.mark.parametrize("policy", [guard("block"), CONTRACT], ids=["guard", "contract"])
def test_a_corrected_call_is_released(policy):
    assert play(ASK, TOO_LARGE, GOOD, policy=policy).told.calls == REFUNDED


@pytest.mark.parametrize("more", ["match: {model: other}", "layers: {guards: shadow}", "    shadow: true"])
def test_a_block_guard_applies_only_where_its_policy_does(more):
    assert play(ASK, TOO_LARGE, policy=guard("block", more)).told.calls


@pytest.mark.parametrize("policy", [guard("block"), CONTRACT], ids=["guard", "contract"])
@pytest.mark.parametrize("amount", ['"5,000 euros"', '1, "amount": 99999', "99999 5", '"99999", "order_id": null'])
def test_a_call_that_cannot_be_checked_is_not_released(policy, amount):
    draft = reply(None, call("refund_order", '{"order_id": "A1", "amount": ' + amount + "}"))
    assert play(ASK, draft, draft, draft, policy=policy).told.calls == []


@pytest.mark.parametrize(("amount", "released"), [("1000", True), ("1001", False)])
def test_a_limit_holds_for_a_number_that_the_tool_takes_as_text(amount, released):
    ask = {**ASK, "tools": [tool("refund_order", {"order_id": {}, "amount": {"type": "string"}})]}
    drafts = [refund(amount)] * (1 if released else 3)
    assert bool(play(ask, *drafts, policy=CONTRACT).told.calls) is released


def test_a_contract_holds_without_the_realization_layer():
    policy = CONTRACT + "layers: {realization: off}"
    assert play(ASK, TOO_LARGE, TOO_LARGE, TOO_LARGE, policy=policy).told.calls == []


@pytest.mark.parametrize("name", ["admin_reset", "functions.admin_reset", "adminReset"])
def test_a_hidden_tool_is_not_released_in_any_spelling(name):
    draft, ask = reply(None, call(name, {})), {**ASK, "tools": [REFUND, tool("admin_reset")]}
    assert play(ask, draft, draft, draft, policy=CONTRACT).told.calls == []


PREFIXED = """version: 1
match: {tools: write_file}
guards:
  - name: read-first
    tool: write_file
    when: tool == 'write_file'
    require: called('read_file')
    effect: %s
    say: No.
"""


@pytest.mark.parametrize("effect", ["retry", "block", "deny"])
@pytest.mark.parametrize("prefix", ["fs_", "fs-", "mcp__fs__", "my_files_", "fs.", "mcp__get__"])
def test_a_guard_covers_its_tools_under_a_servers_prefix(prefix, effect):
    draft, tools = reply(None, call(f"{prefix}write_file", {})), [tool(f"{prefix}write_file")]
    unread = {"messages": [user("Write it.")], "tools": tools}
    assert play(unread, draft, reply("I have not."), policy=PREFIXED % effect).told.calls == []
    read = {"messages": [user("Write it."), *step(f"{prefix}read_file", {}, "Text.")], "tools": tools}
    assert play(read, draft, policy=PREFIXED % effect).told.calls


@pytest.mark.parametrize("name", ["rewrite_file", "preview_write_file", "fs_undo_write_file", "write_file_stats"])
def test_a_tool_with_a_similar_name_is_another_tool(name):
    ask = {"messages": [user("Write it.")], "tools": [tool(name), tool("write_file")]}
    assert play(ask, reply(None, call(name, {})), policy=PREFIXED % "deny").told.calls


@pytest.mark.parametrize("prefix", ["mcp__shop__", "shop_", "shop-"])
def test_a_contract_knows_its_tools_under_a_servers_prefix(prefix):
    ask = {
        **ASK,
        "tools": [tool(f"{prefix}refund_order", {"amount": {"type": "integer"}}), tool(f"{prefix}admin_reset")],
    }
    for name, amount, released in [("refund_order", 5, True), ("refund_order", 5000, False), ("admin_reset", 5, False)]:
        played = play(ask, reply(None, call(prefix + name, {"amount": amount})), policy=CONTRACT)
        assert bool(played.told.calls) is released
    [shown] = played.asked[0]["tools"]
    assert shown["function"]["parameters"]["properties"]["amount"]["maximum"] == 1000


def test_a_contract_leaves_alone_a_longer_name_beside_its_own_tool():
    ask = {**ASK, "tools": [tool("search"), tool("web_search")]}
    played = play(ask, reply(None, call("web_search", {})), policy="version: 1\ncontract: {hide: search}\n")
    assert played.told.calls == [("web_search", {})]
