from math import sqrt

import pytest

from terret.core.decisions import Decision
from terret.offline.train.credit import episode_credit, length_ranks, segment_credit, targets
from terret.offline.train.experience import experience_of
from terret.offline.train.rollouts import LoggedDecision, Rollout


def near(values):
    return pytest.approx(values, abs=1e-4)


@pytest.mark.parametrize(
    ("lengths", "ranks"), [([5], [0]), ([3, 1, 2], [1, -1, 0]), ([2, 2, 4], [-0.5, -0.5, 1]), ([2, 2], [0, 0])]
)
def test_lengths_are_ranked_with_ties_sharing(lengths, ranks):
    assert length_ranks(lengths) == near(ranks)


@pytest.mark.parametrize(
    ("successes", "lengths", "credit"),
    [
        ([True, True, False, False], [1, 3, 1, 3], [1.2, 0.8, -1.2, -0.8]),
        ([True, False, False, False], [4, 1, 2, 3], [sqrt(3), -1.2 / sqrt(3), -1 / sqrt(3), -0.8 / sqrt(3)]),
        ([True, True, True], [1, 2, 3], [0.2, 0, -0.2]),
        ([False, False, False], [1, 2, 3], [-0.1, 0, 0]),
        ([True], [2], [0]),
    ],
)
def test_a_success_gains_from_being_short_and_a_failure_does_not(successes, lengths, credit):
    assert episode_credit(successes, lengths) == near(credit)


def test_a_segment_is_compared_with_its_own_kind_and_the_last_gets_nothing():
    first = [("work", 0.3), ("subagent", 0.0), ("compacted", 0.9)]
    second = [("work", 0.1), ("subagent", 0.5), ("compacted", None), ("compacted", -0.9)]
    assert segment_credit([first, second]) == [near([0.1, -0.1, 0]), near([-0.1, 0.1, 0, 0])]


def test_reported_progress_reaches_the_choices_of_its_segment():
    turns = tuple((LoggedDecision(Decision("call", ("call", "check"), 0.875), segment=segment),) for segment in (0, 1))
    kinds = ("work", "compacted")
    experience = experience_of([Rollout("t", 1, turns, kinds, (0.2, 1)), Rollout("t", 0, turns, kinds, (0.8, 0))])
    added = targets(experience) - targets(experience, credit_segments=False)
    assert list(added / experience.reward.std()) == near([-0.1, 0, 0.1, 0])
