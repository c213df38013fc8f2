import json
from pathlib import Path

import pytest

from terret.core.messages import Call, Draft
from terret.layers.guards import guard_findings
from terret.policy.snapshot import Snapshot
from tests.support.chat import tool, user
from tests.support.policies import context_under

FOLDER = Path(__file__).parents[2] / "policies"


@pytest.fixture(scope="session")
def packs():
    return Snapshot.of({name: (FOLDER / f"{name}.yaml").read_text() for name in ("coding", "sql")})


@pytest.fixture(scope="session")
def judge(packs):
    """The strongest effect that the packs give a call, or `call`. The call is only ever read."""

    def judged(name, arguments, *history):
        messages = [user(each) if isinstance(each, str) else each for each in history or ["Fix it."]]
        context = context_under(packs, messages, [tool(name), tool("bash")])
        findings = guard_findings(Draft(calls=(Call("call_1", name, json.dumps(arguments)),), finish="calls"), context)
        assert [finding.say for finding in findings if finding.kind != "guard"] == []
        return max((finding.effect for finding in findings), key=["check", "retry", "deny"].index, default="call")

    return judged
