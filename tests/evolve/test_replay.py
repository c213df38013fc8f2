import json
from dataclasses import replace
from pathlib import Path

import pytest
from msgspec import structs

from terret.core.messages import Call, Draft
from terret.offline.replay.step_ins import replay
from terret.policy.snapshot import Snapshot
from tests.evolve import worlds
from tests.support.chat import assistant, step, user
from tests.support.records import attempt

EPISODES = worlds.episodes(worlds.limit, count=12)
FAILED = sum(not episode.succeeded for episode in EPISODES)


def guard(when, more=""):
    return f'version: 1\n{more}\nguards:\n- {{name: cap, tool: credit, when: "{when}", effect: retry, say: Too much.}}'


def folder(name, when):
    Path(name).mkdir()
    Path(name, "cap.yaml").write_text(guard(when))


def test_step_ins_are_split_by_result_and_gate_by_exit_code(terret):
    terret.fill(EPISODES)
    folder("policies", "args.amount > 500")
    folder("eager", "args.amount > 0")
    done = terret("replay", "--max-successes", "0", "--min-failures", "1")
    assert done.exit_code == 0
    assert ["guards", "retry", "cap", "0", str(FAILED), "0"] in [line.split() for line in done.output.splitlines()]
    eager = terret("replay", "--policies", "eager", "--max-successes", "0.5")
    assert (eager.exit_code, "successes are challenged" in eager.output) == (1, True)


def test_two_versions_differ_by_what_one_alone_does(terret):
    terret.fill(EPISODES)
    folder("policies", "args.amount > 500")
    folder("eager", "args.amount > 0")
    found = json.loads(terret("replay", "--against", "eager", "--json").stdout)
    assert (found["added"], [each["result"] for each in found["removed"]]) == ([], ["success"] * (12 - FAILED))
    assert "the same places" in terret("replay", "--against", "policies").output


def test_a_log_with_no_list_of_tools_offers_those_that_any_of_its_episodes_calls(terret):
    talks = [[user("Go."), *step(name, {"amount": 900}, "ok"), assistant("Done.")] for name in ("credit", "look")]
    Path("log.json").write_text(json.dumps([{"messages": talk} for talk in talks]))
    terret("import", "log.json")
    Path("policies").mkdir()
    Path("policies/cap.yaml").write_text(guard("args.amount > 500", "match: {tools: [look]}"))
    assert [each["step_in"]["rule"] for each in json.loads(terret("replay", "--json").stdout)["added"]] == ["cap"]


def test_a_gate_with_nothing_to_measure_fails(terret):
    terret.fill([replace(episode, reward=None) for episode in EPISODES])
    assert terret("replay", "--max-successes", "1").exit_code == 1
    assert "no folder" in terret("replay", "--policies", "misspelt").output


def test_names_are_harmless_in_the_terminal(terret):
    terret.fill([replace(EPISODES[0], name="a\x1b[2Jb")])
    folder("policies", "true")
    assert "\x1b" not in terret("replay", color=True).output


def test_guards_see_the_time_that_the_turn_had():
    for when, count in {"now.getFullYear() == 2001": 1, "now.getFullYear() > 2001": 0}.items():
        assert len(replay(EPISODES[0], Snapshot.of({"cap": guard(when)}))) == count


def test_a_policy_that_a_header_chose_applies_where_it_did():
    snapshot = Snapshot.of({"cap": guard("true", "match: {named_only: true}")})
    named = replace(EPISODES[0], turns=tuple(structs.replace(turn, policies=("cap",)) for turn in EPISODES[0].turns))
    assert (len(replay(EPISODES[0], snapshot)), len(replay(named, snapshot))) == (0, 1)


@pytest.mark.parametrize("dialect", ["chat", "messages", "responses"])
def test_the_models_first_draft_is_judged_in_every_dialect(dialect):
    turn = EPISODES[0].turns[0]
    first = Draft("", (Call("c", "credit", '{"amount": 9999}', origin=0),), "calls")
    key = "input" if dialect == "responses" else "messages"
    turn = structs.replace(
        turn, dialect=dialect, history_key=key, fields={key: turn.fields["messages"]}, attempts=(attempt(first),)
    )
    episode, snapshot = replace(EPISODES[0], turns=(turn,)), Snapshot.of({"cap": guard("args.amount > 5000")})
    assert "cap" in [step.rule for step in replay(episode, snapshot)]
    assert "cap" not in [step.rule for step in replay(episode, snapshot, released=True)]
