"""A learned controller, and its file: versioned JSON that holds numbers and names, and nothing that runs."""

from hashlib import sha256
from math import inf
from operator import add
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from terret.control.controllers import RULES
from terret.control.features import FEATURE_VERSION, Features
from terret.core import jsontext
from terret.core.decisions import ACTIONS, Action
from terret.core.errors import UserError

FORMAT = "terret-controller"
VERSION = 2
_ACTIONS_BY_VERSION = {1: ACTIONS[:3], 2: ACTIONS}
MOST_INPUTS = 256
MOST_UNITS = 256
_MOST_BYTES = 4 << 20

# NaN fails these bounds too, and within them no sum overflows.
Number = Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)]

Departure = Literal[
    "check", "check-again", "check-for-retry", "retry-for-check", "escalate", "escalate-again", "escalate-instead"
]

_AFTER_NO_LOOK: dict[Action, Departure] = {"check": "check", "escalate": "escalate"}
_AFTER_A_CHECK: dict[Action, Departure] = {"check": "check-again", "escalate": "escalate-again"}
_FOR_ANOTHER_LOOK: dict[Action, Departure] = {
    "check": "check-for-retry",
    "retry": "retry-for-check",
    "escalate": "escalate-instead",
}


def departures_open(features: Features, allowed: tuple[Action, ...]) -> dict[Action, Departure]:
    """The allowed actions that differ from the fixed rules' one, each with the kind of departure that it would be."""
    usual = RULES.choose(features, allowed)
    kinds = _FOR_ANOTHER_LOOK if usual != "call" else _AFTER_A_CHECK if "checks" in features else _AFTER_NO_LOOK
    return {action: kinds[action] for action in allowed if action != usual}


class Condition(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One input of the network: 1 if the feature has at least this value, else 0."""

    feature: str
    at_least: Annotated[float, msgspec.Meta(gt=0, le=1e9)] = 1


class ControllerFile(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One hidden layer of ReLU units, which scores each action."""

    format: str = FORMAT
    version: int = VERSION
    feature_version: int = FEATURE_VERSION
    notes: list[str] = []
    """For people: what was learned, and from what."""
    departures: list[Departure]
    """The choices that the network makes. The rules make the rest."""
    inputs: Annotated[list[Condition], msgspec.Meta(max_length=MOST_INPUTS)]
    hidden_weights: list[list[Number]]
    """A row for each input."""
    hidden_bias: Annotated[list[Number], msgspec.Meta(min_length=1, max_length=MOST_UNITS)]
    output_weights: list[list[Number]]
    """A row for each hidden unit, and a column for each of call, retry, check and, from version 2, escalate."""
    output_bias: list[Number]

    def __post_init__(self) -> None:
        units, actions = len(self.hidden_bias), len(_ACTIONS_BY_VERSION[self.version])
        for name, rows, shape in (
            ("hidden_weights", self.hidden_weights, [units] * len(self.inputs)),
            ("output_weights", self.output_weights, [actions] * units),
            ("output_bias", [self.output_bias], [actions]),
        ):
            if [len(row) for row in rows] != shape:
                raise ValueError(f"`{name}` has the wrong shape")

    def dump(self) -> bytes:
        return jsontext.dumps(self) + b"\n"


class Learned:
    def __init__(self, file: ControllerFile) -> None:
        import numpy as np  # The fixed controllers must start without it.

        self.name = "learned-" + sha256(file.dump()).hexdigest()[:8]
        self.notes = file.notes
        self._inputs: dict[str, list[tuple[float, int]]] = {}
        for row, condition in enumerate(file.inputs):
            self._inputs.setdefault(condition.feature, []).append((condition.at_least, row))
        self._departures = file.departures
        self._hidden = np.array([*file.hidden_weights, file.hidden_bias])
        self._output, self._output_bias = np.array(file.output_weights), file.output_bias

    def choose(self, features: Features, allowed: tuple[Action, ...]) -> Action:
        barred = [action for action, kind in departures_open(features, allowed).items() if kind not in self._departures]
        if len(barred) == len(allowed) - 1:
            return RULES.choose(features, allowed)
        inputs = self._inputs
        rows = [row for name, value in features.items() for at_least, row in inputs.get(name, ()) if value >= at_least]
        hidden = self._hidden.take([*rows, -1], axis=0).sum(axis=0)
        hidden[hidden < 0] = 0
        scores = dict(zip(ACTIONS, map(add, hidden.dot(self._output).tolist(), self._output_bias), strict=False))
        return max([action for action in allowed if action not in barred], key=lambda action: scores.get(action, -inf))


def load_controller(path: Path) -> Learned:
    try:
        if not path.is_file():
            raise ValueError("there is no such file; `terret train --out FILE` writes one")
        if path.stat().st_size > _MOST_BYTES:
            raise ValueError(f"it is larger than {_MOST_BYTES >> 20} MB, which no controller file is")
        return Learned(_parse(path.read_text(encoding="utf-8-sig")))
    except UnicodeDecodeError:
        raise UserError(f"Cannot use the controller {path}: it is not UTF-8 text.") from None
    except jsontext.JsonError as error:
        raise UserError(f"Cannot use the controller {path}: it is not JSON, or is cut short ({error}).") from None
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot use the controller {path}: {error}.") from None


def _parse(text: str) -> ControllerFile:
    data = jsontext.loads(text)
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise ValueError("it is not a file that `terret train` wrote")
    for key, known in (("version", [*_ACTIONS_BY_VERSION]), ("feature_version", [FEATURE_VERSION])):
        if data.get(key) not in known:
            raise ValueError(f"its {key} is {data.get(key)!r:.20}, and this Terret reads {known[-1]}; train it again")
    return msgspec.convert(data, ControllerFile)
