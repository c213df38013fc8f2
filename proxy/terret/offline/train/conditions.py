"""Yes-or-no questions about a state, which are the inputs of both the critic and the network."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from terret.control.features import Features
from terret.control.learned import Condition

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]

_MOST_CONDITIONS = 160
_MOST_THRESHOLDS = 12
_LEAST_SUPPORT = 20


def conditions_of(states: Sequence[Features]) -> tuple[list[Condition], Bools]:
    """The conditions that split the states, and which hold in each. Of those that always agree, one is kept."""
    seen: defaultdict[str, dict[int, float]] = defaultdict(dict)
    for row, state in enumerate(states):
        for name, value in state.items():
            seen[name][row] = value
    columns: dict[bytes, tuple[Condition, Bools]] = {}
    for name in sorted((name for name in seen if len(seen[name]) >= _LEAST_SUPPORT), key=_plainest_first):
        values = np.zeros(len(states))
        values[list(seen[name])] = list(seen[name].values())
        for threshold in _thresholds(values):
            holds = values >= threshold
            if _support(holds) >= _LEAST_SUPPORT:
                columns.setdefault(np.packbits(holds).tobytes(), (Condition(name, threshold), holds))
    kept = sorted(columns.values(), key=lambda pair: -_support(pair[1]) * prior_weight(pair[0]))[:_MOST_CONDITIONS]
    table = np.array([holds for _, holds in kept], dtype=bool).reshape(len(kept), len(states))
    return [condition for condition, _ in kept], table.T


def distinct(holds: Bools) -> tuple[Bools, Ints]:
    """The different rows, and which of them each row is."""
    packed = np.ascontiguousarray(np.packbits(np.hstack([holds, np.ones((len(holds), 1), dtype=bool)]), axis=1))
    _, first, which = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True)
    return holds[first], which


def names_draft(condition: Condition) -> bool:
    """It says what the draft is: a call to some tool, or a final answer."""
    return condition.feature == "final" or condition.feature.startswith("tool:")


def prior_weight(condition: Condition) -> float:
    """Its prior weight: how likely it is, relative to others, to decide whether a retry or a check pays."""
    if names_draft(condition):
        return 1.0
    if condition.feature.startswith("after:"):
        return 0.05
    if condition.feature in ("tool_uses", "same_call", "user_turns", "client_turns", "attempt_budget"):
        return 0.1
    if condition.feature in ("turn", "step_budget", "token_budget"):
        return 0.3
    return 1.0 if condition.at_least == 1 else 0.1


def _plainest_first(name: str) -> tuple[float, str]:
    return -prior_weight(Condition(name)), name


def _support(holds: Bools) -> int:
    count = int(holds.sum())
    return min(count, len(holds) - count)


def _thresholds(values: Floats) -> list[float]:
    present = values[values > 0]
    levels = np.unique(present)
    if len(levels) > _MOST_THRESHOLDS:
        shares = np.linspace(0, 1, _MOST_THRESHOLDS, endpoint=False)
        levels = np.unique(np.quantile(present, shares, method="lower"))
    return [float(level) for level in levels]
