from pathlib import Path

import pytest

from terret.policy.document import read_policy
from terret.policy.loading import read_examples
from terret.policy.snapshot import Snapshot
from tests.support.chat import tool
from tests.support.policies import check_example, scene_under

FILE = Path(__file__).parents[2] / "policies" / "airline.yaml"
POLICY = read_policy("airline", FILE.read_text(encoding="utf-8"), str(FILE))
SNAPSHOT = Snapshot([POLICY])
EXAMPLES = [example for _, _, example in read_examples(POLICY)]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_the_packs_own_tests_pass(example):
    check_example(SNAPSHOT, POLICY, example)


def test_each_guard_fires_once_and_passes_once_on_the_same_tool():
    def tools(guard, fires):
        return {e.draft[0].call for e in EXAMPLES if e.guard == guard.name and (e.expect != "call") is fires}

    assert [guard.name for guard in POLICY.sections.guards if not tools(guard, True) & tools(guard, False)] == []


def test_the_pack_leaves_other_agents_alone():
    assert scene_under(SNAPSHOT, tools=[tool("cancel_reservation")]).rules.guards == ()
