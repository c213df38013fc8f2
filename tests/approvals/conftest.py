import pytest

from terret.server.approvals import queue, waiter
from tests.support.approving import POLICY
from tests.support.rig import running


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(queue, "POLL_SECONDS", 0.02)
    monkeypatch.setattr(waiter, "_ADD_SECONDS", 0)


@pytest.fixture
async def rig(tmp_path):
    async with running(tmp_path) as started:
        started.save("policies/shop.yaml", POLICY)
        yield started
