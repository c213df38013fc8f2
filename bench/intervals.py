"""Rates of success and paired gains as text, with 95% intervals."""

from collections.abc import Sequence

from terret.offline.stats import agresti_min_interval, wilson_interval


def rate(outcomes: Sequence[bool]) -> str:
    share, low, high = wilson_interval(sum(outcomes) / len(outcomes), len(outcomes))
    return f"{sum(outcomes)}/{len(outcomes)} = {share:.0%} ({low:.0%} to {high:.0%})"


def paired_gain(before: Sequence[bool], after: Sequence[bool]) -> str:
    """The difference on the same tasks."""
    pairs = list(zip(before, after, strict=True))
    won, lost = pairs.count((False, True)), pairs.count((True, False))
    gain, low, high = (100 * x for x in agresti_min_interval(won, lost, len(pairs)))
    return f"{gain:+.1f} points ({low:+.1f} to {high:+.1f}); won {won}, lost {lost}"
