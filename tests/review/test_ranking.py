from math import log2
from random import Random

import pytest

from terret.core.errors import UserError
from terret.offline.review.decisions import rank, repeated_runs
from terret.offline.review.questions import question_of, top
from terret.offline.review.report import question_text, report
from terret.offline.stats import mutual_information
from terret.offline.trajectories import trajectories_of
from terret.policy.snapshot import Snapshot
from tests.support.runs import episode

LOOK = "get_order", {"id": "A1"}, {"total": 12}


def refund(amount, **more):
    return "refund_order", {"id": "A1", "amount": amount, **more}, {"refunded": amount}


def runs(task, *stories):
    """Each story is its steps and its reward."""
    return [episode(f"{task}-{at}", task, *story) for at, story in enumerate(stories)]


def ranked(episodes):
    return rank(repeated_runs(trajectories_of(episodes, Snapshot())))


def test_an_action_that_decides_the_outcome_scores_the_binary_entropy():
    found = mutual_information("aabbbbbb", "xxyyyyyy")
    assert found.bits == pytest.approx(-0.25 * log2(0.25) - 0.75 * log2(0.75))
    assert found.p_value == pytest.approx(1 / 28, abs=0.02)
    assert mutual_information("aabb", "xxyy").p_value == pytest.approx(1 / 3)
    assert mutual_information("aabb", "xyxy").bits == mutual_information("aabb", "xxxx").bits == 0


def test_outcomes_that_all_differ_tell_nothing_beyond_chance():
    found = mutual_information("aaaabbbb", "stuvwxyz")
    assert (found.bits, found.chance, found.p_value) == (1, 1, 1)


@pytest.mark.parametrize("seed", [3, 4])
@pytest.mark.parametrize("reward", [0, 1], ids=["every run fails", "some succeed"])
def test_a_planted_gap_is_first_among_planted_slips(seed, reward):
    random = Random(seed)

    def story(amount, right):
        detour = [("search_help", {"q": random.choice("ab")}, "See the manual.")] * (random.random() < 0.5)
        return [*detour, LOOK, refund(amount)], float(reward and right)

    episodes = runs("gap", *(story(amount, amount == 12) for amount in [12, 1200] * 4))
    for task in range(6):
        slips = random.sample(range(13, 99), random.randint(1, 3))
        episodes += runs(f"slips-{task}", *(story(amount, amount == 12) for amount in (slips + [12] * 8)[:8]))
    random.shuffle(episodes)
    ranking = ranked(episodes)
    first = ranking.decisions[0]
    assert (first.task, first.kind, {choice.moves[0].tool for choice in first.choices}) == (
        "gap",
        "gap",
        {"refund_order"},
    )
    assert first.score.p_value < 0.05
    assert top(ranking, 1) == [first]
    assert sorted((each.task, each.kind) for each in ranking.decisions[1:]) == [
        (f"slips-{n}", "slip") for n in range(6)
    ]


def test_a_fork_is_reported_once_at_its_cause():
    right = [("get_user", {"by": "email"}, {"id": 1}), refund(12)], 1
    wrong = [("get_user", {"by": "name"}, {"id": 2}), refund(30)], 0
    (decision,) = ranked(runs("t", *[right, wrong] * 4)).decisions
    assert [choice.action for choice in decision.wrong] == ['get_user {"by":"name"}']


def test_key_order_number_spelling_and_free_prose_make_no_new_action():
    stories = [([LOOK, refund(12, note=f"{word} " * 20)], 0) for word in ("sorry", "regret")]
    stories.append(([LOOK, ("refund_order", {"note": "alas " * 20, "amount": 12.0, "id": "A1"}, {})], 0))
    ranking = ranked(runs("t", *stories))
    assert not ranking.decisions
    assert [(each.kind, each.runs, each.choices[0].moves[0].tool) for each in ranking.shared] == [
        ("shared", 3, "refund_order")
    ]


def test_harmless_differences_are_no_decisions():
    ranking = ranked(runs("t", *[([LOOK, refund(12)], 1), ([refund(12)], 1)] * 3))
    assert not ranking.decisions and not ranking.shared


def test_a_usual_mistake_with_one_right_run_is_a_gap_and_the_reverse_is_a_slip():
    good, bad = ([LOOK], 1), ([LOOK, refund(12)], 0)
    ranking = ranked(runs("rare", good, good, good, bad) + runs("usual", bad, bad, bad, good))
    assert [(each.task, each.kind) for each in ranking.decisions] == [("usual", "gap"), ("rare", "slip")]
    assert [each.task for each in top(ranking, 5)] == ["usual"]
    assert "With 4 runs a task no p-value can fall below 0.05" in report(ranking, 5)


def test_outcomes_from_feedback_and_bare_answers_part_failures():
    told = [
        episode(f"a{at}", "told", [("get_user", {"id": at % 2}, "x")], 0, outcome=f"state {at % 2}") for at in range(8)
    ]
    bare = [episode(f"b{at}", "bare", [("get_user", {"id": at % 2}, "x")], 0, answer=str(at % 2)) for at in range(8)]
    assert {(each.task, each.kind, each.score.bits) for each in ranked(told + bare).decisions} == {
        ("told", "gap", 1),
        ("bare", "gap", 1),
    }


def test_transcripts_cannot_drive_the_terminal():
    evil = "\x1b]0;owned\x07"
    episodes = [episode(f"e{at}", evil, [refund(at % 2, why=evil)], at % 2, request=evil) for at in range(4)]
    ranking = ranked(episodes)
    assert "\x1b" not in report(ranking, 5) + question_text(question_of(ranking.decisions[0]))


def test_a_single_run_a_task_is_refused():
    with pytest.raises(UserError, match="single run"):
        ranked(runs("a", ([LOOK], 1)) + runs("b", ([LOOK], 0)))
