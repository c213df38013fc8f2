import os
from weakref import WeakKeyDictionary

import pytest

from terret.engine.layers import Layers
from terret.engine.turn import Turn
from tests.support.prefixes import Prefixes
from tests.support.rig import running

# Many tests start Terret as a program. Containers often set this, and each start would then compile it anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.fixture
async def rig(tmp_path):
    async with running(tmp_path) as started:
        yield started


@pytest.fixture(autouse=True)
def own_data_folder(monkeypatch, tmp_path_factory):
    """No test touches the user's store."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path_factory.getbasetemp() / "data"))


@pytest.fixture(autouse=True)
def layer_faults(monkeypatch):
    """The engine passes over a layer that raises, which would hide a bug from every test."""
    faults, run = [], Layers.shielded

    def watched(self, *given):
        done = run(self, *given)
        faults.extend(error for _, error in self.faults if error not in faults)
        return done

    monkeypatch.setattr(Layers, "shielded", watched)
    yield faults
    if faults:
        raise faults[0]


@pytest.fixture(autouse=True)
def prefixes(monkeypatch):
    """Fails any test in which a turn changes what the model was sent on the turn before."""
    seen, create, begin, given = Prefixes(), Turn.__init__, Turn.begin, WeakKeyDictionary()

    def created(self, reading, conditions):
        create(self, reading, conditions)
        given[self] = reading, conditions

    def begun(self):
        ask = begin(self)
        seen.note(*given[self], ask.body)
        return ask

    def shortened(self, *given_too, shorten=Turn._shortened):
        if ask := shorten(self, *given_too):  # the model never saw the first ask
            seen.note(*given[self], ask.body)
        return ask

    monkeypatch.setattr(Turn, "__init__", created)
    monkeypatch.setattr(Turn, "_shortened", shortened)
    monkeypatch.setattr(Turn, "begin", begun)
    yield seen
    assert not seen.breaks, "the model's transcript only grows"
