"""Off-policy evaluation: what a controller that never ran would have earned, by importance sampling."""

import numpy as np

from terret.offline.stats import Z95, Estimate, cluster_robust_error, wilson_interval
from terret.offline.train.conditions import Bools, Floats, Ints
from terret.offline.train.experience import Experience

_LEAST_OF_EACH = 5


def estimate_reward(experience: Experience, departs: Bools) -> tuple[Estimate | None, float]:
    """The controller's mean reward by self-normalised importance sampling, and the effective sample size.

    Only episodes that happened to do all that the controller would can count. Long ones seldom do, and dropping them
    would favour short ones. So those with the largest importance weights are set aside, as many as makes the interval
    narrowest, and the interval allows them any reward from worst to best.
    """
    chance = np.where(departs, experience.chance, 1 - experience.chance)
    importance = np.exp(np.minimum(experience.by_run(-np.log(np.maximum(chance, 1e-30))), 50))
    matched = experience.by_run(np.asarray(departs != experience.departed, dtype=float)) == 0
    limits = np.unique(np.quantile(importance, np.linspace(0.05, 1, 96), method="higher"))
    kept = min((importance <= limit for limit in limits), key=lambda kept: _likely_width(kept, importance))
    weights = importance * (matched & kept)
    if not weights.any():
        return None, 0.0
    effective = min(weights.sum() ** 2 / (weights @ weights), kept.sum() ** 2 / importance[kept].sum())
    if effective < 2:
        return None, float(effective)
    mean = float(np.average(experience.reward, weights=weights))
    _, low, high = wilson_interval(mean, _sample_size(experience, weights, mean, effective))
    share, least = kept.mean(), min(run.reward for run in experience.runs)
    bounds = (mean, share * low, share * high + 1 - share)
    value, low, high = (float(least + experience.unit * bound) for bound in bounds)
    return Estimate(value, low, high), float(effective)


def _likely_width(kept: Bools, importance: Floats) -> float:
    """The interval's width if only these episodes count. It ignores the rewards, so choosing by it adds no bias."""
    _, low, high = wilson_interval(0.5, kept.sum() ** 2 / importance[kept].sum())
    return float(kept.mean() * (high - low) + 1 - kept.mean())


def _sample_size(experience: Experience, weights: Floats, mean: float, effective: float) -> float:
    """The sample size for Wilson's interval: larger if rewards vary little, smaller if a task's runs agree."""
    overall = experience.reward.mean()
    trials = effective * max(1, overall * (1 - overall) / experience.reward.var()) if effective >= 30 else effective
    error = _clustered_error(experience.task, weights * (experience.reward - mean), weights)
    return float(min(trials, mean * (1 - mean) / error**2) if error > 1e-9 else trials)


def _clustered_error(task: Ints, terms: Floats, weights: Floats) -> float:
    return cluster_robust_error(np.bincount(task, terms).tolist(), np.bincount(task, weights).tolist())


def estimate_gain(experience: Experience, advantage: Floats, direction: Floats, *, z: float = Z95) -> Estimate | None:
    """What one decision gains by departing where `direction` is 1 and keeping to the rules where it is -1.

    `surplus` is each row's reward less its baseline. Exploration randomised every decision by itself, so this draws on
    every episode, and is far sharper than `reward_of`. It takes the episode's other decisions as they were logged.
    """
    rows = (direction != 0) & (experience.centred_departure != 0)
    went_along = np.count_nonzero(direction[rows] * experience.centred_departure[rows] > 0)
    if min(went_along, rows.sum() - went_along) < _LEAST_OF_EACH:
        return None
    centred_departure, outcome = (direction * experience.centred_departure)[rows], advantage[rows]
    weights = centred_departure**2
    gain = centred_departure @ outcome / weights.sum()
    clustered = _clustered_error(
        experience.task[experience.run[rows]], centred_departure * outcome - gain * weights, weights
    )
    # With few tasks, or few explorations that all ended alike, the clustered error comes out too small.
    error = max(clustered, float(advantage.std() / np.sqrt(weights.sum())))
    return Estimate(*(float(experience.unit * (gain + side * z * error)) for side in (0, -1, 1)))


def estimate_extra_calls(experience: Experience, departs: Bools) -> float:
    """The mean number of extra model calls an episode. Each logged turn is importance-weighted by itself."""
    choices, total = iter(zip(departs.tolist(), experience.departed.tolist(), strict=True)), 0.0
    for turn in (turn for run in experience.runs for turn in run.turns):
        weight = 1.0
        for decision in (logged.decision for logged in turn):
            would, did = next(choices) if len(decision.allowed) > 1 else (False, False)
            total += weight * (would or ("call" not in decision.allowed and bool(decision.allowed)))
            weight *= (would == did) / decision.probability
    return total / len(experience.runs)
