import json
import random
import time

import pytest

from terret.core.edits import Note
from terret.core.findings import Finding, Repair
from terret.core.record import Episode
from terret.offline.holdout import trial_of
from terret.store.aggregates import Tally
from terret.store.feedback import Feedback
from terret.store.listing import Filter
from terret.store.store import Score
from tests.support.chat import assistant, call, step, user
from tests.support.records import attempt, draft_from, record

REFUND = assistant(None, call("refund", {"order": "W-1234"}))
DRAFT = draft_from(REFUND)
LIMIT = Finding("guards", "guard", "deny", "Too much.", 0, "limit")
INVALID = Finding("realization", "invalid", "retry", "Bad.", 0)


@pytest.fixture
def traffic(serve, store):
    ask, looped = [user("Refund mia.li@example.com, s'il vous plaît")], [user("Go."), *step("find", {}, "none")]
    hint = Note(2, "Stop.", "regulation", "loop-hint", "repeat", 0)
    denied = (attempt(DRAFT, "retry", [LIMIT]),) * 2
    serve(
        [
            record("a-plain", [user("Hello.")], assistant("Hi."), {"model": "small"}),
            record("b-mended", ask, REFUND, attempts=(attempt(DRAFT, "retry", [INVALID]), attempt(DRAFT))),
            record("c-held-out", looped, REFUND, mode="shadow", edits=(hint,), attempts=denied, ending="denied"),
            record(
                "d-checked",
                ask,
                REFUND,
                attempts=(attempt(DRAFT, "check", (), [Repair("type", "", 0)]), attempt(DRAFT)),
            ),
        ]
    )
    store.feedback(Feedback("a-plain", 0, task="greeting"))
    store.feedback(Feedback("b-mended", 1))


def test_the_overview_adds_up(traffic, store):
    overview = store.overview()
    served = overview.served
    assert (served.turns, served.changed, served.denied, served.extra_calls, served.extra_tokens) == (4, 3, 1, 3, 330)
    assert (served.retried, served.retried_valid, served.checked, served.checked_changed) == (2, 1, 1, 0)
    assert (overview.episodes, overview.rewarded, overview.successes, overview.mean_reward) == (4, 2, 1, 0.5)
    assert {model: totals.turns for model, totals in overview.models.items()} == {"m": 3, "small": 1}


def test_every_figure_can_be_had_for_one_client(serve, store, terret):
    denied = {"attempts": (attempt(DRAFT, "call", [LIMIT]),), "ending": "denied"}
    serve([record(Episode("e", "ann"), [user("Go.")], REFUND, **denied)])
    serve([record(Episode(name, "bob"), [user("Go.")], REFUND) for name in "ef"])
    store.feedback(Feedback("e", 1, owner="bob"))
    assert [(name, each.turns) for name, each in store.overview().clients.items()] == [("bob", 2), ("ann", 1)]
    assert [sum(each.turns for _, each in store.series(None, 60, name)) for name in ("ann", "bob")] == [1, 2]
    ann, bob = (json.loads(terret("report", "--json", "--client", name).stdout) for name in ("ann", "bob"))
    assert [(r["overview"]["episodes"], r["overview"]["served"]["denied"]) for r in (ann, bob)] == [(1, 1), (2, 0)]
    assert [(len(r["interventions"]["rule"]), len(r["quality"])) for r in (ann, bob)] == [(1, 0), (0, 1)]
    assert ["ann", "1", "1", "1", "0", "0"] in map(str.split, terret("report").stdout.splitlines())
    assert "no turns of the client cat" in terret("report", "--client", "cat").stdout


def test_a_held_out_episodes_hints_are_in_shadow_and_its_denials_are_not(traffic, store):
    tallies = store.interventions(["layer", "rule", "tool"])
    assert Tally(1, 0, "guards", rule="limit", tool="refund") in tallies
    assert Tally(0, 1, "regulation", rule="repeat", tool="find") in tallies


@pytest.mark.parametrize(
    ("wanted", "names"),
    [
        (Filter(), "dcba"),
        (Filter(text="MIA.LI@example.com"), "db"),
        (Filter(text="w-1234 plaît"), "db"),
        (Filter(text="hell"), "a"),
        (Filter(text="greeting"), "a"),
        (Filter(text="c-held-out"), "c"),
        (Filter(text='"; DROP TABLE turns; NEAR( * & !'), ""),
        (Filter(layer="realization", tool="refund"), "db"),
        (Filter(rule="limit", ending="denied"), "c"),
        (Filter(model="small"), "a"),
        (Filter(result="success", figure="changed"), "b"),
        (Filter(result="unrewarded", text="example"), "d"),
        (Filter(client="other"), ""),
        (Filter(figure="blocked"), "c"),
        (Filter(layer="realization", rule="limit"), ""),
        (Filter(layer="realization", figure="checked"), "d"),
        (Filter(since=time.time() + 86400), ""),
    ],
)
def test_the_list_is_filtered_and_paged(traffic, store, wanted, names):
    pages = [store.listing(wanted, offset, 1) for offset in range(store.listing(wanted).total)]
    assert "".join(summary.name[0] for page in pages for summary in page.episodes) == names


def test_any_period_counts_each_of_its_turns_once(serve, store):
    now, chance = time.time(), random.Random(0)
    times = [now - chance.uniform(0, 4 * 86400) for _ in range(150)]
    serve([record("e", [user("Hi.")], assistant("Hi."), time=at) for at in times])
    for since in (now // 60 * 60 - 60 * minutes for minutes in (5, 90, 700, 2000)):
        assert store.overview(since).served.turns == sum(at >= since for at in times)
    days = store.series(None, 86400)
    assert [totals.turns for _, totals in days] == [sum(0 <= at - day < 86400 for at in times) for day, _ in days]
    assert sum(totals.turns for _, totals in days) == 150


@pytest.mark.parametrize(("on", "off", "held"), [(0.7, 0.5, 20), (0.95, 0.95, 10), (0.5, 0.5, 60)])
def test_the_interval_covers_the_true_lift(on, off, held):
    chance, covered = random.Random(0), 0
    for _ in range(200):
        sides = [(False, on)] * 100 + [(True, off)] * held
        low, high = trial_of([Score("", "", side, float(chance.random() < rate)) for side, rate in sides]).interval
        covered += low <= on - off <= high
    assert covered >= 184


def test_the_interval_agrees_with_a_worked_example():
    """8/10 against 3/10: 9/12 - 4/12, give or take 1.96 * sqrt((9*3 + 4*8) / 12**3)."""
    trial = trial_of(
        [Score("", "", side, float(n < wins)) for side, wins in ((False, 8), (True, 3)) for n in range(10)]
    )
    assert (trial.lift, *trial.interval) == pytest.approx((0.5, 0.0545, 0.7788), abs=1e-4)


def test_the_trial_leaves_out_other_episodes_and_notices_missing_rewards():
    scores = [Score("", "", False, 1.0)] * 40 + [Score("", "", True, 1.0)] * 10 + [Score("", "", True, None)] * 30
    trial = trial_of([*scores, *[Score("", "", None, 0.0)] * 99])
    assert (trial.lift, trial.uneven) == (0, True)
    assert trial_of(scores[:42]).interval is None
    assert trial_of([Score("", "", None, 1.0)]) is None


def test_the_report_gives_the_lift(traffic, serve, store, terret):
    serve([record(Episode(f"t{n}", held_out=n < 10), [user("Go.")], REFUND) for n in range(20)])
    for n in range(20):
        store.feedback(Feedback(f"t{n}", float(n >= 9)))
    text = terret("report").output
    assert "Lift in mean reward: +0.900" in text and "Terret helps." in text
    assert "Turns retried: 2, of which 1 (50.0%) ended in a valid call" in text
    assert "guards limit" in text and "Maturity" in text
    assert json.loads(terret("report", "--json", "--days", 1).output)["trial"]["held_out"]["rewarded"] == 10


def test_the_report_says_what_to_do_next_and_prints_no_control_character(serve, store, terret):
    assert "terret serve" in terret("report").output
    tried = attempt(DRAFT, findings=[INVALID])
    serve([record("e", [user("Go.")], REFUND, {"model": "\x1b]0;title\x07"}, attempts=(tried,))])
    text = terret("report").output
    assert "--holdout" in text and r"\x1b]0;title\x07" in text
