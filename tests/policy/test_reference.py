import re
from pathlib import Path

import pytest

from terret.policy.cel.functions import FUNCTIONS
from terret.policy.document import Sections
from terret.policy.sections.contract import Parameter
from terret.policy.sections.guards import VARIABLES, Guard, GuardExpression
from terret.policy.snapshot import Snapshot
from tests.support.policies import check_example

PAGE = (Path(__file__).parents[2] / "docs" / "policies.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("text", re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL), ids=lambda text: text[11:40])
def test_every_example_loads_and_passes_its_own_tests(text):
    snapshot = Snapshot.of({"example": text})
    (policy,) = snapshot.policies
    for example in policy.sections.tests:
        check_example(snapshot, policy, example)


def test_the_page_names_every_key_variable_and_function():
    keys = [key for section in (Sections, Guard, Parameter) for key in section.__struct_fields__]
    names = [*keys, *VARIABLES, *FUNCTIONS, *GuardExpression.functions]
    assert [name for name in names if not re.search(rf"`{name}[`(:]", PAGE)] == []
