import json

import pytest

from terret.layers.realization.runaway import Runaway, runaway_at

PARAGRAPH = " ".join(f"Then I look at the {'very ' * n}next thing." for n in range(14)) + "\n"


@pytest.mark.parametrize(
    "unit", ["I will check the file. ", "\n", "!", "好的，我来看看。", PARAGRAPH, "0, ", "<tool_call>"]
)
@pytest.mark.parametrize("size", [7, 5000])
def test_endless_repetition_is_stopped_at_one_place_for_any_split(unit, size):
    text = "Here goes. " + unit * (40_000 // len(unit))
    runaway = Runaway()
    fed = next(at + size for at in range(0, len(text), size) if runaway.feed(text[at : at + size]))
    assert fed - size < runaway_at(text) <= fed
    assert runaway_at(text[: runaway.at]) == runaway.at


@pytest.mark.parametrize(
    "text",
    [
        "".join(f"| {n} | pending | none |\n" for n in range(5000)),
        "".join(f"12:{n // 60:02}:{n % 60:02} INFO heartbeat ok\n" for n in range(3600)),
        json.dumps([[0] * 64] * 64),
        json.dumps([{"name": "placeholder", "status": "unknown"}] * 300),
        "| | | |\n" * 1000,
        "2031-01-01 INFO the connection was refused, and will be retried shortly\n" * 200,
        "I will not talk in class.\n" * 100,
    ],
    ids=range(7),
)
def test_tables_logs_and_data_pass(text):
    assert runaway_at(text) is None
