"""Advantage-weighted regression: a small network imitates actions, each in proportion to its weight."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from terret.core.decisions import ACTIONS
from terret.offline.train.conditions import Bools, Floats

Array = NDArray[np.floating]
Parameters = list[Array]
"""Hidden weights, hidden bias, output weights and output bias. The first axis of each runs over the seeds."""

_UNITS = 64
_BATCH = 256
_EPOCHS = 20
_STEPS = (200, 2000)
_ENTROPY = 0.01


@dataclass(frozen=True)
class TrainingSet:
    inputs: Bools
    allowed: Bools
    """Rows by actions."""
    weights: Floats
    """Rows by actions, and 0 where an action is not allowed."""


@dataclass(frozen=True)
class Schedule:
    rate: float
    seeds: int


def weights_of(advantages: Floats, temperature: float) -> Floats:
    return np.exp(np.clip(advantages / temperature, np.log(0.1), np.log(10)))


def loss_and_gradients(
    parameters: Parameters, inputs: Array, allowed: Bools, weights: Array
) -> tuple[float, Parameters]:
    """Weighted cross-entropy less a bonus for entropy, both over the allowed actions, summed over the seeds."""
    hidden_weights, hidden_bias, output_weights, output_bias = parameters
    hidden = np.maximum(inputs @ hidden_weights + hidden_bias, 0)
    scores = np.where(allowed, hidden @ output_weights + output_bias, -np.inf)
    scores -= scores.max(axis=-1, keepdims=True)
    totals = np.exp(scores).sum(axis=-1, keepdims=True)
    chances, logs = np.exp(scores) / totals, np.where(allowed, scores - np.log(totals), 0)
    entropy, rows = -(chances * logs).sum(axis=-1, keepdims=True), inputs.shape[-2]
    loss = -((weights * logs).sum() + _ENTROPY * entropy.sum()) / rows
    by_score = (weights.sum(axis=-1, keepdims=True) * chances - weights + _ENTROPY * chances * (logs + entropy)) / rows
    by_hidden = (by_score @ output_weights.mT) * (hidden > 0)
    return float(loss), [
        inputs.mT @ by_hidden,
        by_hidden.sum(axis=-2, keepdims=True),
        hidden.mT @ by_score,
        by_score.sum(axis=-2, keepdims=True),
    ]


def fit(data: TrainingSet, schedule: Schedule, seed: int) -> Parameters:
    """Adam, from each seed. The result is one wider network, whose scores are the mean of theirs."""
    rng, (rows, width) = np.random.default_rng(seed), data.inputs.shape
    if not rows:
        return [np.zeros((width, 1)), np.zeros(1), np.zeros((1, len(ACTIONS))), np.zeros(len(ACTIONS))]
    shapes = [(width, _UNITS), (1, _UNITS), (_UNITS, len(ACTIONS)), (1, len(ACTIONS))]
    parameters: Parameters = [rng.normal(0, 0.05, (schedule.seeds, *shape)).astype(np.float32) for shape in shapes]
    means, squares = ([np.zeros_like(parameter) for parameter in parameters] for _ in range(2))
    inputs, weights = data.inputs.astype(np.float32), data.weights.astype(np.float32)
    for step in range(1, 1 + int(np.clip(_EPOCHS * rows / _BATCH, *_STEPS))):
        batch = rng.integers(rows, size=(schedule.seeds, min(_BATCH, rows)))
        _, gradients = loss_and_gradients(parameters, inputs[batch], data.allowed[batch], weights[batch])
        for parameter, gradient, mean, square in zip(parameters, gradients, means, squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient**2 - square)
            parameter -= schedule.rate / (1 - 0.9**step) * mean / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
    return [
        np.hstack(list(parameters[0])),
        parameters[1].ravel(),
        np.vstack(list(parameters[2])) / schedule.seeds,
        parameters[3].mean(axis=0).ravel(),
    ]
