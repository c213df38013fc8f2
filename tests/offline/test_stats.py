"""Each statistic against SciPy or, where SciPy lacks it, against one that it reduces to."""

from random import Random

import numpy as np
import pytest
from scipy import stats as scipy

from terret.offline import stats

TABLES = [(8, 2, 1, 5), (0, 4, 3, 9), (30, 1, 170, 99), (5, 5, 5, 5)]
SAMPLE = [0.5, 2.0, 2.0, -1.0, 7.5, 0.5, 2.0]


@pytest.mark.parametrize(("successes", "trials"), [(0, 5), (81, 263), (12, 12)])
def test_wilson_interval(successes, trials):
    wanted = scipy.binomtest(successes, trials).proportion_ci(method="wilson")
    assert stats.wilson_interval(successes / trials, trials)[1:] == pytest.approx(tuple(wanted), abs=1e-9)


@pytest.mark.parametrize("freedom", [1, 2, 3, 10, 199])
@pytest.mark.parametrize("confidence", [0.9, 0.95, 0.9975])
def test_student_t_critical(confidence, freedom):
    assert stats.student_t_critical(confidence, freedom) == pytest.approx(scipy.t.interval(confidence, freedom)[1])


def test_student_t_interval():
    wanted = scipy.ttest_1samp(SAMPLE, 0).confidence_interval(0.9)
    assert stats.student_t_interval(SAMPLE, 0.9)[1:] == pytest.approx(tuple(wanted))


@pytest.mark.parametrize("table", TABLES)
def test_tests_of_a_two_by_two_table(table):
    rows = np.reshape(table, (2, 2))
    assert stats.fisher_exact_greater(*table) == pytest.approx(scipy.fisher_exact(rows, "greater").pvalue)
    g = scipy.chi2_contingency(rows, correction=False, lambda_="log-likelihood").statistic
    assert 2 * stats.log_likelihood_ratio(*table) == pytest.approx(g, abs=1e-9)


def test_agresti_and_caffo_is_walds_interval_with_a_success_and_a_failure_added_to_each_side():
    one, other = 10 / 12, 4 / 22
    wanted = scipy.norm.interval(0.95, one - other, np.sqrt(one * (1 - one) / 12 + other * (1 - other) / 22))
    assert stats.agresti_caffo_interval([1] * 9 + [0], [1] * 3 + [0] * 17) == pytest.approx((0.75, *wanted))


def test_agresti_and_min_is_walds_interval_with_half_a_pair_added_to_each_cell():
    doubled = np.repeat([1, -1, 0], [2 * 20 + 1, 2 * 5 + 1, 2 * 75 + 2])
    wanted = scipy.norm.interval(0.95, doubled.mean(), doubled.std() / np.sqrt(102))
    assert stats.agresti_min_interval(20, 5, 100) == pytest.approx((0.15, *wanted))


def test_the_intraclass_correlation_of_pairs_is_pearsons_with_each_pair_in_both_orders():
    draw = Random(0)
    pairs = [(first := draw.random() < 0.4, first != (draw.random() < 0.2)) for _ in range(50)]
    wanted = scipy.pearsonr(*np.array([*pairs, *(pair[::-1] for pair in pairs)], dtype=float).T).statistic
    assert stats.intraclass_correlation(pairs) == pytest.approx(wanted)


def test_the_cluster_robust_error_of_equal_clusters_is_the_standard_error_of_their_means():
    residuals = 3 * (np.array(SAMPLE) - np.mean(SAMPLE))
    assert stats.cluster_robust_error(residuals, [3] * len(SAMPLE)) == pytest.approx(scipy.sem(SAMPLE))


def test_ranks_and_z_scores():
    assert stats.average_ranks(SAMPLE) == list(scipy.rankdata(SAMPLE))
    assert stats.z_scores(SAMPLE) == pytest.approx(scipy.zscore(SAMPLE), rel=1e-5)


def test_entropy_and_divergence():
    p, q = [0.5, 0.5, 0], [0.2, 0.3, 0.5]
    assert stats.entropy("aabbbc") == pytest.approx(scipy.entropy([2, 3, 1], base=2))
    assert stats.kl_divergence(p, q) == pytest.approx(scipy.entropy(p, q))


def test_mutual_information_and_its_exact_permutation_test():
    actions, outcomes = [0, 0, 0, 1, 1, 1], [0, 0, 2, 1, 1, 2]

    def bits(shuffled):
        table = scipy.contingency.crosstab(actions, shuffled).count
        whole, *margins = (scipy.entropy(each, base=2) for each in (table.ravel(), table.sum(0), table.sum(1)))
        return round(sum(margins) - whole, 9)

    wanted = scipy.permutation_test([outcomes], bits, permutation_type="pairings", alternative="greater")
    found = stats.mutual_information(actions, outcomes)
    assert found == pytest.approx((wanted.statistic, wanted.null_distribution.mean(), wanted.pvalue))
