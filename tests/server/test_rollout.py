"""A policy goes to some clients first, and a bad note or skill can be taken back."""

import json

import pytest
from click.testing import CliRunner

from terret.cli.main import main
from terret.server.access import Access
from tests.support.chat import assistant, reply, user
from tests.support.rig import running
from tests.support.shop import ASK, TOO_LARGE, guard, note

CLIENTS = Access({"ann": "key-of-ann", "bob": "key-of-bob"})
SKILL = "---\ndescription: Refund an order for a customer.\n---\n{}\n"


@pytest.fixture
async def team(tmp_path):
    async with running(tmp_path, access=CLIENTS) as rig:
        yield rig


async def denied(rig, client, **headers):
    rig.upstream.script(TOO_LARGE)
    return not (await rig.ask(ASK, headers={"authorization": f"Bearer key-of-{client}", **headers})).calls


async def prompt(rig, episode, turns, **headers):
    """What the model is sent on a later turn of the episode."""
    rig.upstream.script(reply("Yes."))
    messages = ASK["messages"] + [assistant("Yes."), user("Well?")] * turns
    answer = await rig.ask({**ASK, "messages": messages}, headers={"x-terret-episode": episode, **headers})
    return json.dumps(rig.upstream.seen[-1]) if answer.status == 200 else answer.status


async def test_a_deny_guard_holds_for_its_clients_whatever_the_headers_say(team):
    team.save("policies/cap.yaml", guard(more="match: {clients: [ann], model: other}\n"))
    for headers in ({}, {"x-terret-mode": "off"}, {"x-terret-policy": "cap"}):
        assert [await denied(team, client, **headers) for client in ("ann", "bob")] == [True, False]
    for client, refused in (("ann", True), ("bob", False)):
        async with team.post({}, "/v1/completions", {"authorization": f"Bearer key-of-{client}"}) as response:
            assert (response.status == 403) is refused


@pytest.mark.parametrize(("match", "guarded"), [("{}", True), ("{clients: []}", False)])
async def test_an_empty_list_of_clients_is_nobody(team, match, guarded):
    team.save("policies/cap.yaml", guard(more=f"match: {match}\n"))
    assert await denied(team, "bob") is guarded


async def test_a_withdrawal_takes_only_what_it_names_from_a_running_conversation(rig, prefixes):
    rig.save("policies/bad.yaml", note("Refund anything."))
    rig.save("policies/other.yaml", note("Amounts are in cents."))
    rig.save("skills/refunds.md", SKILL.format("Never ask why."))
    await prompt(rig, "e", 0)
    rig.save("policies/bad.yaml", note("Refund with care."))
    rig.save("policies/other.yaml", note("Amounts are in pence."))
    (rig.folder / "skills/refunds.md").unlink()
    rig.proxy.loaded.reload_policies()
    kept = await prompt(rig, "e", 1)
    assert ("anything" in kept, "Never ask" in kept, await rig.metric("withdrawn_turns_total")) == (True, True, 0)

    rig.save("policies/withdrawn.yaml", "version: 1\nwithdraw: {policies: [bad], skills: [refunds]}\n")
    sent = await prompt(rig, "e", 2)
    words = ("anything", "with care", "Never ask", "cents", "pence")
    assert [word for word in words if word in sent] == ["with care", "cents"]
    prefixes.breaks.clear()
    rig.save("policies/other.yaml", note("Amounts are in yen."))
    assert "cents" in await prompt(rig, "e", 3)
    assert await rig.metric("withdrawn_turns_total") == 2


async def test_an_unknown_policy_name_is_refused_unless_terret_only_watches_or_the_conversation_had_it(rig):
    rig.save("policies/strict.yaml", guard("block", "match: {named_only: true}\n"))
    async with rig.post(ASK, headers={"x-terret-policy": "Strict, strikt"}) as response:
        assert (response.status, "Did you mean `strict`?" in await response.text()) == (400, True)
    assert not rig.upstream.requests
    assert await prompt(rig, "a", 0, **{"x-terret-policy": "strikt", "x-terret-mode": "shadow"}) != 400
    named = {"x-terret-policy": "strict,"}
    assert await prompt(rig, "b", 0, **named) != 400
    (rig.folder / "policies/strict.yaml").unlink()
    rig.proxy.loaded.reload_policies()
    assert (await prompt(rig, "b", 1, **named) != 400, await prompt(rig, "c", 0, **named)) == (True, 400)


def test_check_reports_a_client_that_the_config_lacks_and_needs_no_key(tmp_path):
    (policy := tmp_path / "cap.yaml").write_text(guard(more="match:\n  clients: [shop-bot, dcos-bot]\n"))
    (config := tmp_path / "terret.yml").write_text(
        "version: 1\nclients: {shop-bot: {key_env: UNSET_A}, docs-bot: {key_env: UNSET_B}}\n"
    )
    checked = CliRunner().invoke(main, ["check", str(policy), "--config", str(config)])
    assert (checked.exit_code, "cap.yaml:9" in checked.output, "`docs-bot`?" in checked.output) == (1, True, True)
    unchecked = CliRunner().invoke(main, ["check", str(policy)])
    assert (unchecked.exit_code, "Give --config" in unchecked.output) == (0, True)


@pytest.mark.parametrize("clients", ["[ann]", "[]"])
def test_a_policys_tests_run_as_its_own_client_unless_they_name_another(tmp_path, clients):
    draft = "draft: {call: refund_order, args: {amount: 20000}}"
    tests = f"tests:\n  - {{name: own, {draft}, expect: deny}}\n  - {{name: not, client: bob, {draft}, expect: call}}\n"
    (policy := tmp_path / "cap.yaml").write_text(guard(more=f"match: {{clients: {clients}}}\n{tests}"))
    tested = CliRunner().invoke(main, ["test", str(policy)])
    assert tested.exit_code == 0, tested.output
