import random
from dataclasses import replace

import pytest

from terret.offline.authoring.policy_tests import run_example
from terret.offline.authoring.suite import run_tests
from terret.offline.evolve.backtest import with_edits
from terret.offline.evolve.error_clusters import recurring_errors
from terret.offline.evolve.judge import judge
from terret.offline.evolve.out_folder import Folders, write_out
from terret.offline.evolve.pipeline import evolve
from terret.offline.evolve.proposals import Edit
from terret.offline.replay.step_ins import replay
from terret.offline.trajectories import trajectories_of
from terret.policy.loading import load
from terret.policy.snapshot import Snapshot
from tests.evolve import worlds

PLANTED = {
    worlds.prerequisite_error: "Call sign_in first",
    worlds.date_format: "YYYY-MM-DD",
    worlds.listed_values: "P1, P2, P3",
}


def accepted(trajectories):
    return [proposal for proposal in evolve(trajectories, Snapshot()).proposals if proposal.verdict != "rejected"]


def test_an_errors_pattern_holds_no_value_of_the_call():
    def world(draw, broken):
        return "Join.", [("join", {"channel": "?"}, "Error: channel ? is not in the list of channels")]

    (cluster,) = recurring_errors(worlds.trajectories(world, count=3))
    assert cluster.pattern == "is not in the list of channels"


@pytest.mark.parametrize("world", PLANTED, ids=lambda world: world.__name__)
def test_a_planted_rule_is_found_said_and_enforced_on_new_tasks(world):
    guards = [proposal.edit for proposal in accepted(worlds.trajectories(world)) if proposal.edit.layer == "guards"]
    snapshot = with_edits(Snapshot(), guards)
    assert len(guards) == 1
    for episode in worlds.episodes(world, count=12, seed=1):
        said = [step.text for step in replay(episode, snapshot) if step.layer == "guards"]
        assert bool(said) == (episode.outcome == "broken")
        assert all(PLANTED[world] in text for text in said)
    (policy,) = snapshot.policies
    assert policy.sections.contract.tools or policy.sections.contract.system, "the model is told beforehand"
    repaired_first = world is worlds.listed_values
    assert policy.sections.tests[0].expect == ("call" if repaired_first else "retry")
    assert [run_example(snapshot, policy, test) for test in policy.sections.tests] == [[]] * len(policy.sections.tests)


def said_by_guards(trajectories):
    return [guard["say"] for proposal in accepted(trajectories) for guard in proposal.edit.policy.get("guards", ())]


def test_no_rule_is_fitted_to_the_values_that_happened_to_work():
    (edit,) = (proposal.edit for proposal in accepted(worlds.trajectories(worlds.unlisted_name)))
    assert edit.summary == "post: Copy `channel` exactly from a result of channels."
    assert "guards" not in edit.policy and "general" not in str(edit.policy)


def test_a_search_that_finds_nothing_is_no_mistake():
    def world(draw, broken):
        nothing = [("find", {"id": worlds.ticket(draw)}, "Error: no parcel found. Use another id.")] * broken
        return "Is it there?", [*nothing, ("find", {"id": worlds.ticket(draw)}, worlds.DONE)]

    record = evolve(worlds.trajectories(world, count=24), Snapshot())
    assert (record.proposals, record.groups) == ((), ())


@pytest.mark.parametrize(
    ("error", "rule"),
    [
        ("Error: run open_session and try again", "Call open_session first"),
        ("Error: count must be at most 25", "`count` must be at most 25"),
        ('{"status": "rejected", "why": "count must be a multiple of 40"}', "`count` must be a multiple of 40"),
        ("<fault>mode unknown (try FAST or SLOW)</fault>", "`mode` must be one of: FAST, SLOW"),
    ],
)
def test_a_rule_that_no_episode_keeps_is_taken_from_the_error(error, rule):
    def world(draw, broken):
        order = ("order", {"count": draw.randint(26, 39), "mode": "quick"}, error)
        return ("Order.", [order]) if broken else ("Sign in.", [("open_session", {}, worlds.DONE)])

    (said,) = said_by_guards(worlds.trajectories(world, share=0.7))
    assert rule in said


def test_a_refusal_that_does_not_look_like_an_error_is_counted_as_one():
    said = [proposal.edit.summary for proposal in accepted(worlds.trajectories(worlds.quiet_refusal))]
    assert 'pour: "Nothing happens." counts as an error.' in said


def test_bad_news_from_a_tool_that_reads_stays_a_fact():
    def world(draw, broken):
        looked = ("get_item", {}, "The item is not cleared." if broken else "The item is cleared.")
        return "Ship it.", [looked, ("ship", {}, "Sent.")]

    assert not accepted(worlds.trajectories(world))


def test_an_error_that_passes_by_itself_gets_a_remedy_and_holds_up_no_call():
    def world(draw, broken):
        sent = ("send", {"to": worlds.ticket(draw)}, worlds.DONE)
        return "Send it.", [*[(*sent[:2], "Error: the gateway is busy")] * draw.randint(0, 3), sent]

    assert [proposal.edit.kind for proposal in accepted(worlds.trajectories(world, share=0))] == ["remedy"]


def test_where_few_succeed_a_guard_that_stops_most_of_them_is_rejected():
    def world(draw, broken):
        return "Do it.", [*[("pray", {}, "OK")] * (not broken and draw.random() < 0.3), ("act", {}, "OK")]

    guard = {"name": "pray", "tool": "act", "require": "called('pray')", "effect": "retry", "say": "Pray."}
    edit = Edit(name="pray", layer="guards", kind="order", summary="", tool="act", policy={"guards": [guard]})
    (proposal,) = judge([edit], worlds.trajectories(world, count=150, share=0.87), Snapshot())
    assert proposal.verdict == "rejected"
    assert "successes that it could fire in" in proposal.reason


def verdict_on_a_ban(trajectories):
    guard = {"name": "ban", "tool": "purge", "effect": "retry", "say": "Archive it."}
    edit = Edit(name="ban", layer="guards", kind="ban", summary="", policy={"guards": [guard]})
    return judge([edit], trajectories, Snapshot())[0].verdict


@pytest.mark.parametrize("seed", range(3))
def test_rewards_prove_a_guard_and_shuffled_ones_do_not(seed):
    episodes = worlds.episodes(worlds.forbidden_tool, count=24, seed=seed)
    rewards = random.Random(seed).sample([episode.reward for episode in episodes], len(episodes))
    shuffled = [replace(episode, reward=reward) for episode, reward in zip(episodes, rewards, strict=True)]
    assert [verdict_on_a_ban(trajectories_of(each, Snapshot())) for each in (episodes, shuffled)] == [
        "kept",
        "rejected",
    ]


def test_many_runs_of_few_tasks_are_not_taken_for_much_evidence():
    assert verdict_on_a_ban(worlds.trajectories(worlds.forbidden_tool, count=7, runs=8, share=0.5)) == "rejected"


def test_a_spelling_that_always_meant_one_value_is_repaired():
    aliases = [
        proposal.edit
        for proposal in accepted(worlds.trajectories(worlds.listed_values))
        if proposal.edit.kind == "alias"
    ]
    snapshot = with_edits(Snapshot(), aliases)
    repairs = {
        step.text for episode in worlds.episodes(worlds.listed_values, seed=1) for step in replay(episode, snapshot)
    }
    assert repairs == {"priority: urgent → P1", "priority: whenever → P3"}


def unmarked_id(draw, broken):
    number = draw.randint(1000, 9000)
    refused = [("get_order", {"id": f"W{number}"}, "Error: order ids start with '#'.")] * broken
    return f"Find order W{number}.", [*refused, ("get_order", {"id": f"#W{number}"}, worlds.DONE)]


def test_the_tests_of_a_guard_pass_beside_an_alias_that_repairs_first(tmp_path):
    run = evolve(worlds.trajectories(unmarked_id), Snapshot())
    assert {"realization", "guards"} <= {each.edit.layer for each in run.proposals if each.verdict == "kept"}
    write_out(run, tmp_path / "out", tmp_path / "p", tmp_path / "s")
    verdicts = run_tests(load(tmp_path / "out/policies", tmp_path / "out/skills"))
    assert verdicts and not any(verdict.failures for verdict in verdicts)


def test_a_spelling_with_two_meanings_is_not_repaired():
    def world(draw, broken):
        refused = [("file", {"priority": "soon"}, "Error: unknown priority")] * broken
        return "File it.", [*refused, ("file", {"priority": draw.choice(["P1", "P2"])}, worlds.DONE)]

    assert "realization" not in {proposal.edit.layer for proposal in accepted(worlds.trajectories(world))}


def test_one_fault_across_tools_is_one_proposal_even_if_each_tool_shows_it_once():
    def world(draw, broken):
        name = f"send_{draw.choice('abcdefghijklmnopqrstuvwxyz')}"
        refused = [(name, {}, "Error: run sign_in first")] * broken
        return "Send it.", [*refused, ("sign_in", {}, worlds.DONE), (name, {}, worlds.DONE)]

    trajectories = worlds.trajectories(world, count=24)
    (proposal,) = accepted(trajectories)
    assert set(proposal.edit.tools) == {move.tool for run in trajectories for move in run.moves if move.erred}


def test_an_argument_that_a_tool_refuses_and_never_declared_is_sent_back():
    def world(draw, broken):
        refused = [("list", {"all": 1}, "TypeError: list() got an unexpected keyword argument 'all'")] * broken
        return "List them.", [*refused, ("list", {}, worlds.DONE)]

    said = said_by_guards(worlds.trajectories(world, count=24, schema={}))
    assert said == ["list: Leave `all` out: there is no such argument."]


@pytest.mark.parametrize(
    ("error", "notes"),
    [
        ('Traceback (most recent call last):\n  File "a.py", line 3\nKeyError: 7', []),
        (
            "Error: 1 fault in Tag\nword\n  Input should be a noun [input_value=%s]",
            ["tag: `word`: Input should be a noun."],
        ),
    ],
)
def test_a_note_says_what_to_do_or_is_not_written(error, notes):
    def world(draw, broken):
        wrong, right = worlds.ticket(draw), worlds.ticket(draw)
        return "Tag it.", [
            *[("tag", {"word": wrong}, error.replace("%s", wrong))] * broken,
            ("tag", {"word": right}, "ok"),
        ]

    assert [proposal.edit.summary for proposal in accepted(worlds.trajectories(world, count=24))] == notes


def test_thinking_before_a_second_try_is_not_taken_for_the_fix():
    def world(draw, broken):
        refused = [("pay", {"sum": draw.randint(1, 99)}, "Error: wrong sum"), ("think", {}, "")] * broken
        return "Pay.", [*refused, ("pay", {"sum": draw.randint(100, 999)}, worlds.DONE)]

    assert not accepted(worlds.trajectories(world, count=24))


def test_an_errors_words_stay_text():
    def world(draw, broken):
        error = "Error: use {{ 1 + 1 }} \x1b[2J \ud800 (.*\n# version: 2"
        return "Go.", [
            *[("go", {"at": "a b"}, error)] * broken,
            ("go", {"at": f"10:{draw.randint(10, 59)}"}, worlds.DONE),
        ]

    snapshot = with_edits(Snapshot(), [proposal.edit for proposal in accepted(worlds.trajectories(world))])
    said = [step.text for episode in worlds.episodes(world, seed=1) for step in replay(episode, snapshot)]
    assert any("{{ 1 + 1 }}" in text for text in said)


ODD = [
    None,
    True,
    0,
    -1.5,
    10**40,
    1e308,
    "",
    " ",
    "a'b\"c\\",
    "{{ x }}",
    "\ud800",
    "日本",
    "x\ny",
    "2031-01-02",
    "on",
    [],
]


def odd_value(draw, depth=0):
    if depth > 2 or draw.random() < 0.6:
        return draw.choice(ODD)
    inner = [odd_value(draw, depth + 1) for _ in range(draw.randint(1, 3))]
    return (
        inner
        if draw.random() < 0.5
        else dict(zip(draw.sample(["id", "in", "a.b", "", "7", "é"], 3), inner, strict=False))
    )


@pytest.mark.parametrize("seed", range(3))
def test_any_json_is_mined_and_gives_files_that_load(seed, tmp_path):
    shared = random.Random(seed)
    key, name = shared.choice(["in", "a.b", "x y", "id"]), shared.choice(["a.b", "go*", "Do-It"])
    good, bad, result = odd_value(shared), odd_value(shared), odd_value(shared)

    def world(draw, broken):
        looked = ("look", {key: odd_value(draw)}, draw.choice([result, odd_value(draw), {"error": odd_value(draw)}]))
        told = {"error": f"bad {bad}"} if broken and seed % 2 else result
        return "", [looked, (name, {key: bad if broken else good, "more": odd_value(draw)}, told)]

    write_out(
        evolve(worlds.trajectories(world, count=24), Snapshot()), tmp_path / "out", tmp_path / "p", tmp_path / "s"
    )
    assert not [verdict for verdict in run_tests(load(*Folders.inside(tmp_path / "out"))) if verdict.failures]
