"""The example plug-in that asks an HTTP allow-list."""

import shutil

import pytest
from aiohttp import web

from terret.offline.authoring.suite import run_tests
from terret.policy.plugins.loading import load_plugins
from tests.support.chat import call, reply, tool, user
from tests.support.project import ROOT
from tests.support.rig import running, serving

EXAMPLE = ROOT / "examples" / "allow_list"
TO = "ann+a&b=/../c@example.com"


@pytest.mark.parametrize(
    ("status", "answer", "released"),
    [
        (200, {"allowed": True}, True),
        (200, {"allowed": False}, False),
        (200, {"allowed": "false"}, False),
        (200, {}, False),
        (500, {"allowed": True}, False),
        (307, {"allowed": True}, False),
    ],
)
async def test_only_the_services_plain_yes_lets_a_call_go(tmp_path, monkeypatch, request, status, answer, released):
    asked = []

    async def service(question):
        asked.append((question.path_qs, question.headers["authorization"], await question.json()))
        return web.json_response(answer, status=status, headers={"location": "/elsewhere"})

    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    request.addfinalizer(lambda: load_plugins(None))
    async with serving(service) as url:
        monkeypatch.setenv("ALLOW_LIST_URL", f"{url}/check")
        monkeypatch.setenv("ALLOW_LIST_TOKEN", "hush")
        load_plugins(tmp_path / "plugins")
        async with running(tmp_path) as rig:
            rig.upstream.script(reply(None, call("send_mail", {"to": TO})))
            told = await rig.ask({"messages": [user("Write to her.")], "tools": [tool("send_mail", {"to": {}})]})
            assert [verdict.failures for verdict in run_tests(rig.proxy.loaded.snapshot)] == [[], [], []]
    assert bool(told.calls) is released
    assert asked == [("/check", "Bearer hush", {"value": TO})]
