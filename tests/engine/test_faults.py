"""A layer that raises costs the agent nothing, but for the two things that never fail open."""

import pytest

from tests.support.engine import play
from tests.support.shop import ASK, CUT, GOOD, REFUNDED, guard

HOOKED = ("contracted", "contract_edits", "skill_notes", "regulation_notes", "realize", "guard_findings")


@pytest.fixture
def broken(monkeypatch, layer_faults):
    def fail(*args, **kwargs):
        raise RuntimeError("a bug")

    yield lambda *names: [monkeypatch.setattr(f"terret.{name}", fail) for name in names]
    layer_faults.clear()


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("name", [*(f"layers.stack.{name}" for name in HOOKED), "engine.turn.signs"])
def test_the_agent_gets_what_the_model_said(broken, name, stream):
    broken(name)
    played = play(ASK, GOOD, stream=stream)
    assert played.told.calls == REFUNDED
    assert played.record.faults


@pytest.mark.parametrize("name", ["engine.turn.decide", "layers.stack.Scanner.feed"])
def test_nor_does_a_fault_in_the_controller_or_the_scanner(broken, name):
    broken(name)
    worded = {**GOOD, "message": {**GOOD["message"], "content": "Refunding it now."}}
    played = play(ASK, worded, stream=True)
    assert (played.told.text, played.told.calls) == ("Refunding it now.", REFUNDED)


def test_a_cut_off_call_stays_in(broken):
    broken("layers.stack.realize")
    assert play(ASK, CUT).told.status == 422


def test_a_deny_guard_that_cannot_run_denies(broken):
    broken("layers.stack.guard_findings", "layers.stack.denials")
    played = play(ASK, GOOD, policy=guard())
    assert (played.told.calls, played.record.ending) == ([], "denied")
