"""Textbook statistics. SciPy is too large to install for these few, so the tests check them against it instead."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache
from itertools import permutations
from math import cos, exp, hypot, lgamma, log, log2, pi, sin, sqrt, tan
from random import Random
from statistics import NormalDist, fmean, pstdev, pvariance, stdev
from typing import NamedTuple

Z95 = NormalDist().inv_cdf(0.975)

_SHUFFLES, _MOST_ENUMERATED = 999, 6
_ROUNDING = 1e-9


class Estimate(NamedTuple):
    """A value and its confidence interval."""

    value: float
    low: float
    high: float

    @property
    def sign(self) -> int:
        """0 if the interval holds zero."""
        return (self.low > 0) - (self.high < 0)


class PermutationTest(NamedTuple):
    bits: float = 0.0
    """The mutual information."""
    chance: float = 0.0
    """Its mean when the outcomes are shuffled. Many different outcomes make it large."""
    p_value: float = 1.0


def wilson_interval(share: float, trials: float, z: float = Z95) -> Estimate:
    """For a proportion. `trials` may be an effective number, and so not whole."""
    centre, half = share * trials + z**2 / 2, z * sqrt(max(share * (1 - share), 0) * trials + z**2 / 4)
    return Estimate(share, max(0.0, (centre - half) / (trials + z**2)), min(1.0, (centre + half) / (trials + z**2)))


def agresti_caffo_interval(first: Sequence[float], second: Sequence[float]) -> Estimate:
    """For a difference of means. Each sample gains one worst and one best value, so that small ones claim little."""
    both = [*first, *second]
    ends = (0.0, 1.0) if all(0 <= value <= 1 for value in both) else (min(both), max(both))
    one, other = [*first, *ends], [*second, *ends]
    centre, half = fmean(one) - fmean(other), Z95 * sqrt(pvariance(one) / len(one) + pvariance(other) / len(other))
    return Estimate(fmean(first) - fmean(second), centre - half, centre + half)


def agresti_min_interval(won: int, lost: int, pairs: int) -> Estimate:
    """For a difference of paired proportions. It holds even when few pairs differ."""
    total = pairs + 2
    centre, half = (won - lost) / total, Z95 * sqrt(won + lost + 1 - (won - lost) ** 2 / total) / total
    return Estimate((won - lost) / pairs, max(-1.0, centre - half), min(1.0, centre + half))


def student_t_interval(values: Sequence[float], confidence: float = 0.95) -> Estimate:
    mean, half = fmean(values), student_t_critical(confidence, len(values) - 1) * stdev(values) / sqrt(len(values))
    return Estimate(mean, mean - half, mean + half)


def student_t_critical(confidence: float, freedom: int) -> float:
    """The two-sided critical value, by bisection on the angle atan(t / sqrt(freedom))."""
    low, high = 0.0, pi / 2
    for _ in range(40):
        angle = (low + high) / 2
        low, high = (angle, high) if _t_probability(angle, freedom) < confidence else (low, angle)
    return sqrt(freedom) * tan(low)


def _t_probability(angle: float, freedom: int) -> float:
    """P(|T| < t), by the finite series for a whole number of degrees of freedom."""
    odd, total = freedom % 2, 0.0
    term = cos(angle) if odd else 1.0
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= cos(angle) ** 2 * (power + 1) / (power + 2)
    return 2 / pi * (angle + sin(angle) * total) if odd else sin(angle) * total


def fisher_exact_greater(a: float, b: float, c: float, d: float) -> float:
    """The one-sided p-value of the table [[a, b], [c, d]]. The counts may be effective ones, and so not whole."""
    whole = _log_binomial(a + c, b + d)
    tail = (_log_binomial(a + k, b - k) + _log_binomial(c - k, d + k) for k in range(int(min(b, c)) + 1))
    return min(1.0, sum(exp(ways - whole) for ways in tail))


def _log_binomial(some: float, rest: float) -> float:
    return lgamma(some + rest + 1) - lgamma(some + 1) - lgamma(rest + 1)


def log_likelihood_ratio(a: float, b: float, c: float, d: float) -> float:
    """For giving each row of the table [[a, b], [c, d]] a rate of its own. It is half the G statistic."""
    return _log_likelihood(a, b) + _log_likelihood(c, d) - _log_likelihood(a + c, b + d)


def _log_likelihood(*counts: float) -> float:
    return sum(count * log(count / sum(counts)) for count in counts if count > _ROUNDING)


def intraclass_correlation(clusters: Sequence[Sequence[bool]]) -> float:
    """Between two members of one cluster, and never below 0. For clusters of one size it is Fleiss's kappa."""
    counts = [(sum(cluster), len(cluster)) for cluster in clusters]
    share = sum(yes for yes, _ in counts) / sum(size for _, size in counts)
    pairs = sum(size * (size - 1) for _, size in counts)
    if not pairs or share in (0, 1):
        return 0.0
    disagreement = sum(2 * yes * (size - yes) for yes, size in counts) / pairs
    return max(0.0, 1 - disagreement / (2 * share * (1 - share)))


def cluster_robust_error(residuals: Sequence[float], weights: Sequence[float]) -> float:
    """The standard error of a weighted mean, from each cluster's sum of weighted residuals and its sum of weights."""
    clusters = sum(map(bool, weights))
    return hypot(*residuals) / sum(weights) * sqrt(clusters / max(clusters - 1, 1))


def z_scores(values: Sequence[float]) -> list[float]:
    """All 0 if the values are all the same."""
    mean, spread = fmean(values), pstdev(values) + 1e-6
    return [(value - mean) / spread for value in values]


def average_ranks(values: Sequence[float]) -> list[float]:
    """From 1. Ties share the mean of their ranks."""
    ranks = defaultdict[float, list[int]](list)
    for rank, value in enumerate(sorted(values), 1):
        ranks[value].append(rank)
    means = {value: fmean(shared) for value, shared in ranks.items()}
    return [means[value] for value in values]


def kl_divergence(p: Sequence[float], q: Sequence[float]) -> float:
    """KL(p‖q), in nats."""
    return sum(own * log(own / other) for own, other in zip(p, q, strict=True) if own)


def entropy(values: Iterable[Hashable]) -> float:
    """Of a sample, in bits."""
    counts = Counter(values).values()
    total = sum(counts)
    return log2(total) - sum(count * log2(count) for count in counts) / total


def mutual_information(actions: Sequence[Hashable], outcomes: Sequence[Hashable]) -> PermutationTest:
    """With a permutation test, which is exact for small samples and seeded for the rest."""
    if len(set(actions)) < 2 or len(set(outcomes)) < 2:
        return PermutationTest()
    return _permutation_test(*zip(*sorted(zip(_numbered(actions), _numbered(outcomes), strict=True)), strict=True))


@lru_cache(maxsize=4096)  # small samples make few different tables
def _permutation_test(actions: tuple[int, ...], outcomes: tuple[int, ...]) -> PermutationTest:
    random, marginals = Random(0), entropy(actions) + entropy(outcomes)
    orders: Iterable[Sequence[int]] = (
        set(permutations(outcomes))
        if len(outcomes) <= _MOST_ENUMERATED
        else [outcomes, *(random.sample(outcomes, len(outcomes)) for _ in range(_SHUFFLES))]
    )
    bits = max(0.0, marginals - entropy(zip(actions, outcomes, strict=True)))
    shuffled = [marginals - entropy(zip(actions, order, strict=True)) for order in orders]
    p_value = fmean(other >= bits - _ROUNDING for other in shuffled)
    return PermutationTest(round(bits, 9), round(fmean(shuffled), 9), p_value)


def _numbered(values: Sequence[Hashable]) -> list[int]:
    numbers = {value: number for number, (value, _) in enumerate(Counter(values).most_common())}
    return [numbers[value] for value in values]
