import pytest

from bench.fuzz.targets import TARGETS, run_case
from terret.core.findings import Realized
from terret.layers import stack


@pytest.mark.parametrize("target", TARGETS)
def test_the_first_cases_of_each_target_break_no_promise(target):
    for number in range(6):
        run_case(f"{target}/0/{number}")


@pytest.mark.parametrize(
    ("sabotage", "promise"),
    [
        ({"guard_findings": lambda *_: [], "denials": lambda *_, **__: []}, "no denied call"),
        ({"realize": lambda draft, *_: Realized(draft)}, "no cut-off call"),
    ],
)
def test_the_fuzzer_notices_a_call_that_should_not_have_left(monkeypatch, sabotage, promise):
    for name, broken in sabotage.items():
        monkeypatch.setattr(stack, name, broken)
    with pytest.raises(AssertionError, match=promise):
        for number in range(100):
            run_case(f"server_framing/0/{number}")
