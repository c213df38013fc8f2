import json

import jsonschema
import pytest

from terret.offline.authoring.editor_schema import FILE, schema_text
from terret.offline.authoring.init import pack_names
from terret.offline.authoring.misspellings import misspellings
from terret.offline.authoring.saved_requests import toolset_of
from terret.policy.loading import load, read_examples
from terret.policy.yamltree import read_yaml
from tests.support.chat import tool
from tests.support.policies import context_under
from tests.support.project import ROOT

PACKS = load(ROOT / "policies", ROOT / "skills")
COMMITTED = (ROOT / "policies" / FILE).read_text(encoding="utf-8")
SCHEMA = jsonschema.Draft7Validator(json.loads(COMMITTED))


def test_the_starter_and_every_pack_pass_check_and_test(project):
    project.run("init")
    project.run("init", *(word for name in pack_names() for word in ("--pack", name)))
    assert "Checked 9 policies and 12 skills: 0 errors, 0 warnings." in project.run("check")
    assert project.run("test").count("\n") == 1, "nothing but the count: no guard is untested"


def test_nothing_is_overwritten_or_doubled(project):
    project.save("policies/SQL.yml", "version: 1")
    project.save("skills/sql/slow-query/SKILL.md", "Mine.")
    project.run("init", "--pack", "sql")
    assert {path.name for path in (project.folder / "policies").iterdir()} == {"SQL.yml", FILE}
    assert (project.folder / "skills/sql/slow-query/SKILL.md").read_text() == "Mine."


def test_an_unknown_pack_writes_nothing(project):
    assert "Did you mean `coding`?" in project.run("init", "--pack", "sql", "--pack", "code", status=1)
    assert not list(project.folder.iterdir())


@pytest.mark.parametrize("policy", PACKS.policies, ids=lambda policy: policy.name)
def test_each_guard_fires_once_and_passes_once_on_the_same_tool(policy):
    examples = [example for _, _, example in read_examples(policy)]

    def tools(guard, fires):
        return {e.draft[0].call for e in examples if e.guard == guard.name and (e.expect != "call") is fires}

    assert [guard.name for guard in policy.sections.guards if not tools(guard, True) & tools(guard, False)] == []


def test_the_packs_leave_other_agents_alone():
    rules = context_under(PACKS, tools=[tool(name) for name in ("cancel_reservation", "query", "write_file")]).rules
    assert rules.names == ("untrusted-content",), "it knows tools by their verbs, so it has no `match`"
    assert {scope.policy.name for _, scope in rules.guards} == {"untrusted-content"}
    assert all(skill.tools and skill.finds and skill.skips for skill in PACKS.library.skills)


@pytest.mark.parametrize(
    "offered",
    [
        {"Bash": "command", "BashOutput": "bash_id", "Edit": "file_path old_string new_string", "TodoWrite": "todos"},
        {"bash": "command", "edit": "filePath oldString newString", "write": "filePath content"},
        {"exec_command": "cmd tty", "write_stdin": "chars", "apply_patch": "input"},
        {"sql_db_query": "query", "sql_db_query_checker": "query", "sql_db_schema": "table_names"},
    ],
)
def test_the_packs_have_no_errors_against_an_agents_tools(offered):
    tools = toolset_of([tool(name, {key: {} for key in keys.split()}) for name, keys in offered.items()])
    assert [problem for policy in PACKS.policies for error, problem in misspellings(policy, tools) if error] == []


def test_the_committed_schema_is_current():
    fix = f"Run `terret init` in an empty folder, and copy its policies/{FILE} here."
    assert schema_text() == COMMITTED, fix


@pytest.mark.parametrize("name", ["airline.yaml", "coding.yaml", "sql.yaml", "sql.test.yaml"])
def test_the_schema_takes_what_the_loader_takes(name):
    text = (ROOT / "policies" / name).read_text(encoding="utf-8")
    assert text.startswith(f"# yaml-language-server: $schema={FILE}\n")
    SCHEMA.validate(read_yaml(name, text).plain())


@pytest.mark.parametrize(
    "fault",
    [
        {"gaurds": []},
        {"guards": {"name": "g", "tool": "t", "say": "No."}},
        {"guards": [{"name": "g", "tool": "t", "say": "No.", "effect": "forbid"}]},
        {"extra_calls": 11},
        {"facts": {"order": {"tools": "get_order"}}},
    ],
)
def test_the_schema_refuses_what_the_loader_refuses(fault):
    assert not SCHEMA.is_valid({"version": 1, **fault})
