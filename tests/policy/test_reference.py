import re
from pathlib import Path

from terret.policy.cel.functions import FUNCTIONS
from terret.policy.document import Sections
from terret.policy.sections.contract import Parameter
from terret.policy.sections.guards import VARIABLES, Guard, GuardExpression

PAGE = (Path(__file__).parents[2] / "docs" / "policies.md").read_text(encoding="utf-8")


def test_the_page_names_every_key_variable_and_function():
    keys = [key for section in (Sections, Guard, Parameter) for key in section.__struct_fields__]
    names = [*keys, *VARIABLES, *FUNCTIONS, *GuardExpression.functions]
    assert [name for name in names if not re.search(rf"`{name}[`(:]", PAGE)] == []
