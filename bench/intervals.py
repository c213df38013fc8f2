"""95% intervals for rates of success."""

import math
from collections.abc import Sequence

Z = 1.96


def wilson(outcomes: Sequence[bool]) -> tuple[float, float]:
    n, share = len(outcomes), sum(outcomes) / len(outcomes)
    centre, half = share + Z**2 / (2 * n), Z * math.sqrt(share * (1 - share) / n + Z**2 / (4 * n**2))
    return max(0, (centre - half) / (1 + Z**2 / n)), (centre + half) / (1 + Z**2 / n)


def rate(outcomes: Sequence[bool]) -> str:
    low, high = wilson(outcomes)
    return f"{sum(outcomes)}/{len(outcomes)} = {sum(outcomes) / len(outcomes):.0%} ({low:.0%} to {high:.0%})"


def paired_gain(before: Sequence[bool], after: Sequence[bool]) -> str:
    """The difference on the same tasks, with Agresti and Min's interval, which holds when few pairs differ."""
    pairs = list(zip(before, after, strict=True))
    won, lost, n = pairs.count((False, True)), pairs.count((True, False)), len(pairs) + 2
    centre, half = (won - lost) / n, Z * math.sqrt(won + lost + 1 - (won - lost) ** 2 / n) / n
    gain, low, high = (100 * x for x in ((won - lost) / len(pairs), max(-1, centre - half), min(1, centre + half)))
    return f"{gain:+.1f} points ({low:+.1f} to {high:+.1f}); won {won}, lost {lost}"
