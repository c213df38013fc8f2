"""Off-policy evaluation: what a controller that never ran would have earned, by importance sampling."""

import numpy as np

from terret.core.decisions import ACTIONS
from terret.offline.stats import Z95, Estimate, cluster_robust_error, wilson_interval
from terret.offline.train.conditions import Bools, Floats, Ints
from terret.offline.train.experience import CALL, ESCALATE, Experience

_LEAST_OF_EACH = 5


def estimate_reward(experience: Experience, actions: Ints) -> tuple[Estimate | None, float]:
    """The controller's mean reward by self-normalised importance sampling, and the effective sample size.

    Only episodes that happened to do all that the controller would can count. Long ones seldom do, and dropping them
    would favour short ones. So those with the largest importance weights are set aside, as many as makes the interval
    narrowest, and the interval allows them any reward from worst to best.
    """
    chance, runs = experience.chances[np.arange(len(actions)), actions], ~experience.whole
    importance = np.exp(np.minimum(experience.by_run(-np.log(np.maximum(chance, 1e-30))), 50))[runs]
    matched = experience.by_run(np.asarray(actions != experience.taken, dtype=float))[runs] == 0
    reward, task = experience.reward[runs], experience.task[runs]
    limits = np.unique(np.quantile(importance, np.linspace(0.05, 1, 96), method="higher"))
    kept = min((importance <= limit for limit in limits), key=lambda kept: _likely_width(kept, importance))
    weights = importance * (matched & kept)
    if not weights.any():
        return None, 0.0
    effective = min(weights.sum() ** 2 / (weights @ weights), kept.sum() ** 2 / importance[kept].sum())
    if effective < 2:
        return None, float(effective)
    mean = float(np.average(reward, weights=weights))
    _, low, high = wilson_interval(mean, _sample_size(reward, task, weights, mean, effective))
    share, least = kept.mean(), min(run.reward for run in experience.runs)
    bounds = (mean, share * low, share * high + 1 - share)
    value, low, high = (float(least + experience.unit * bound) for bound in bounds)
    return Estimate(value, low, high), float(effective)


def _likely_width(kept: Bools, importance: Floats) -> float:
    """The interval's width if only these episodes count. It ignores the rewards, so choosing by it adds no bias."""
    _, low, high = wilson_interval(0.5, kept.sum() ** 2 / importance[kept].sum())
    return float(kept.mean() * (high - low) + 1 - kept.mean())


def _sample_size(reward: Floats, task: Ints, weights: Floats, mean: float, effective: float) -> float:
    """The sample size for Wilson's interval: larger if rewards vary little, smaller if a task's runs agree."""
    overall, spread = reward.mean(), reward.var()
    trials = effective * max(1, overall * (1 - overall) / spread) if effective >= 30 and spread else effective
    error = _clustered_error(task, weights * (reward - mean), weights)
    return float(min(trials, mean * (1 - mean) / error**2) if error > 1e-9 else trials)


def _clustered_error(task: Ints, terms: Floats, weights: Floats) -> float:
    return cluster_robust_error(np.bincount(task, terms).tolist(), np.bincount(task, weights).tolist())


def estimate_gain(
    experience: Experience, advantage: Floats, ours: Ints, *, theirs: Ints, price: float = 0, z: float = Z95
) -> Estimate | None:
    """What one decision gains by taking our action where it differs from theirs, net of the price of what it spends.

    `advantage` is each row's reward less its baseline. Exploration randomised these decisions one by one, so this is
    far sharper than `estimate_reward`. It takes the episode's other decisions as they were logged.
    """
    centred = experience.centred(ours, theirs)
    rows = centred != 0
    if min(np.count_nonzero(centred > 0), np.count_nonzero(centred < 0)) < _LEAST_OF_EACH:
        return None
    centred, outcome = centred[rows], advantage[rows]
    weights = centred**2
    gain = centred @ outcome / weights.sum()
    clustered = _clustered_error(experience.task[experience.run[rows]], centred * outcome - gain * weights, weights)
    # With few tasks, or few explorations that all ended alike, the clustered error comes out too small.
    error = max(clustered, float(advantage.std() / np.sqrt(weights.sum())))
    cost = price * experience.extra_spend(ours, theirs)[rows].mean()
    return Estimate(*(float(experience.unit * (gain + side * z * error) - cost) for side in (0, -1, 1)))


def estimate_extra_calls(experience: Experience, actions: Ints) -> tuple[float, float]:
    """The mean number of extra model calls an episode, and of those that move a turn to the expert.

    Each logged turn is importance-weighted by itself.
    """
    chosen, calls = iter(actions[~experience.whole[experience.run]].tolist()), np.zeros(len(ACTIONS))
    runs = [run for run, whole in zip(experience.runs, experience.whole, strict=True) if not whole]
    for turn in (turn for run in runs for turn in run.turns):
        weight = 1.0
        for decision in (logged.decision for logged in turn):
            did = ACTIONS.index(decision.action)
            would = next(chosen) if len(decision.allowed) > 1 else did
            calls[would] += weight / len(runs)
            weight *= (would == did) / decision.probability
    return round(float(calls.sum() - calls[CALL]), 9), float(calls[ESCALATE])
