"""Every policy, test file, skill and config file in the manual is loaded, and its tests are run."""

import json
import re
import ssl

import jsonschema
import pytest

from terret.offline.authoring.check import check
from terret.offline.authoring.editor_schema import FILE
from terret.offline.authoring.sources import sources_at
from terret.offline.authoring.suite import run_tests
from terret.policy.plugins.loading import load_plugins
from terret.policy.yamltree import read_yaml
from terret.server.config import Config, configured
from terret.upstreams.providers.registry import Provider
from terret.upstreams.upstream import plain_upstream
from tests.support.manual import PAGES, blocks_of
from tests.support.project import ROOT, Project

SCHEMA = jsonschema.Draft7Validator(json.loads((ROOT / "policies" / FILE).read_text(encoding="utf-8")))
OTHER_TOOLS = re.compile(r"^(apiVersion|services|scrape_configs|groups|jobs|model_list|receivers):", re.MULTILINE)
CONFIG_KEYS = set(Config.__struct_fields__) - {"version"}

BLOCKS = [block for page in PAGES for block in blocks_of(page)]
YAML = [block for block in BLOCKS if block.language in ("yaml", "yml") and not OTHER_TOOLS.search(block.text)]
SKILLS = [block for block in BLOCKS if block.language in ("markdown", "md") and block.text.startswith("---")]


def keys_of(block):
    return set(re.findall(r"^(\w+):", block.text, re.MULTILINE))


CONFIGS = [block for block in YAML if keys_of(block) & CONFIG_KEYS]
POLICIES = [block for block in YAML if block not in CONFIGS]


def passes(project):
    clients = [name for block in CONFIGS for name in read_yaml(block.page, block.text).plain().get("clients", ())]
    report = check(sources_at(project.folder), clients=clients)
    assert [str(problem) for problem in report.errors + report.warnings] == []
    assert [verdict for verdict in run_tests(report.snapshot) if verdict.failures] == []


def test_there_are_examples_of_each_kind():
    assert all((CONFIGS, POLICIES, SKILLS))


@pytest.mark.parametrize("block", POLICIES, ids=str)
def test_a_policy_passes_check_and_its_tests(block, tmp_path, request):
    """A block of tests alone belongs to the policy before it on its page. The page's plug-ins are loaded."""
    project = Project(tmp_path)
    request.addfinalizer(lambda: load_plugins(None))
    for plugin in (other for other in BLOCKS if other.page == block.page and "@function" in other.text):
        project.save(f"plugins/line{plugin.line}.py", plugin.text)
        load_plugins(tmp_path / "plugins")
    if keys_of(block) == {"version", "tests"}:
        earlier = [other for other in POLICIES if other.page == block.page and other.line < block.line]
        tested = [other.text for other in earlier if keys_of(other) != {"version", "tests"}]
        project.save("policies/example.yaml", tested[-1] if tested else "version: 1")
        project.save("policies/example.test.yaml", block.text)
    else:
        project.save("policies/example.yaml", block.text)
    passes(project)
    SCHEMA.validate(read_yaml(block.page, block.text).plain())


@pytest.mark.parametrize("block", SKILLS, ids=str)
def test_a_skill_passes_check_and_its_examples(block, tmp_path):
    project = Project(tmp_path)
    project.save("skills/example/SKILL.md", block.text)
    passes(project)


@pytest.mark.parametrize("block", CONFIGS, ids=str)
def test_a_config_file_is_accepted(block, tmp_path, monkeypatch):
    for variable in [*re.findall(r"key_env: *(\w+)", block.text), "ANTHROPIC_API_KEY", "GEMINI_API_KEY"]:
        monkeypatch.setenv(variable, f"key-of-{variable}")
    for name in re.findall(r"key_file: *([\w./-]+)", block.text):
        Project(tmp_path).save(name, f"key-in-{name}")
    monkeypatch.setattr(Provider, "is_installed", True)  # the README's test command installs no extra
    monkeypatch.setattr(ssl, "create_default_context", lambda cafile: ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    Project(tmp_path).save("terret.yaml", block.text)
    default = None if "upstreams" in keys_of(block) else plain_upstream("http://127.0.0.1:1")
    routes, _ = configured(tmp_path / "terret.yaml", default)
    assert routes.upstreams
