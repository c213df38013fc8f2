"""Clients, keys and routes change with no restart, and a broken config leaves the last good one."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from terret.core.errors import UserError
from terret.server import logs
from terret.server.config_file import ConfigFile
from tests.support.chat import reply
from tests.support.desk import api, desk, turn
from tests.support.shop import ASK, guard
from tests.support.upstream import chunks, open_stream

KEYS = {name: f"Zq7-key-of-{name}" for name in ("ann", "bob", "model")}


class Team:
    def __init__(self, folder):
        self.folder, self.url = folder, "http://127.0.0.1:1"
        for name, key in KEYS.items():
            (folder / f"{name}.key").write_text(f"{key}\n")

    def write(self, *clients, more=""):
        listed = ", ".join(f"{name}: {{key_file: {name}.key}}" for name in clients)
        upstream = f"upstreams: {{local: {{url: '{self.url}', key_file: model.key}}}}"
        (self.folder / "terret.yaml").write_text(f"version: 1\n{upstream}\nclients: {{{listed}}}\n{more}")

    def reload(self):
        assert self.rig.proxy.loaded.config.has_changed()
        self.rig.proxy.loaded.reload_config()
        assert not self.rig.proxy.loaded.config.has_changed()

    async def status(self, key):
        self.rig.upstream.script(reply("Hi."))
        return (await self.rig.ask(ASK, headers={"authorization": f"Bearer {KEYS.get(key, key)}"})).status


@asynccontextmanager
async def serving_ann(folder):
    team = Team(folder)
    team.write("ann")
    config = ConfigFile(folder / "terret.yaml", None)
    routes, access = config.read()
    async with desk(folder, routes=routes, access=access, config=config) as team.rig:
        team.url = team.rig.upstream.url
        team.write("ann")
        team.reload()
        yield team


@pytest.fixture
async def team(tmp_path):
    async with serving_ann(tmp_path) as started:
        yield started


async def test_a_client_is_added_and_keys_are_changed_and_revoked(team):
    assert [await team.status(name) for name in ("ann", "bob")] == [200, 401]
    team.write("ann", "bob")
    team.reload()
    assert [await team.status(name) for name in ("ann", "bob")] == [200, 200]
    for name in ("ann", "model"):
        (team.folder / f"{name}.key").write_text(f"another-for-{name}")
    team.reload()
    assert [await team.status(key) for key in ("ann", "another-for-ann")] == [401, 200]
    assert team.rig.upstream.requests[-1].headers["authorization"] == "Bearer another-for-model"
    team.write("ann")
    team.reload()
    assert await team.status("bob") == 401


async def test_revoking_the_last_key_lets_nobody_in_and_what_needs_a_restart_is_named(team, capsys):
    team.write(more="origins: ['https://app.example.com']\n")
    team.reload()
    assert [await team.status(key) for key in ("ann", "")] == [401, 401]
    waiting = (await api(team.rig, "GET status"))[1]["needs_restart"]
    assert ([name.split()[0] for name in waiting], await team.rig.metric("restart_needed")) == (
        ["origins", "clients"],
        1,
    )
    assert "origins" in capsys.readouterr().out
    team.write("ann")
    team.reload()
    assert (await team.status("ann"), await team.rig.metric("restart_needed")) == (200, 0)


async def test_a_stream_outlives_the_key_and_the_route_that_it_began_with(team):
    resume = asyncio.Event()

    async def slowly(request):
        response, (first, *rest) = await open_stream(request), chunks(reply("All of it."))
        await response.write(first)
        await resume.wait()
        await response.write(b"".join(rest))
        return response

    team.rig.upstream.script(handler=slowly)
    async with team.rig.post({**ASK, "stream": True}, headers={"x-terret-key": KEYS["ann"]}) as response:
        team.url = "http://127.0.0.1:1"
        team.write("bob")
        team.reload()
        resume.set()
        assert (await response.read()).endswith(b"data: [DONE]\n\n")


async def test_a_broken_config_keeps_the_last_good_one_until_the_missing_file_comes(team, capsys):
    team.write("ann", "cat")
    team.reload()
    assert (await team.status("ann"), await team.rig.metric("reload_failing")) == (200, 1)
    (problem,) = (await api(team.rig, "GET status"))[1]["problems"]
    assert "terret.yaml:3: The key file of `cat` cannot be read" in problem
    assert "`cat`" in capsys.readouterr().out
    (team.folder / "cat.key").write_text("key-of-cat")
    team.reload()
    assert (await team.status("key-of-cat"), await team.rig.metric("reload_failing")) == (200, 0)


async def test_new_keys_and_revoked_ones_stay_out_of_the_store_and_the_log(team):
    await turn(team.rig, "first", "Hello.", headers={"x-terret-key": KEYS["ann"]})
    await api(team.rig, "GET episodes/first")
    team.write("bob")
    team.reload()
    await turn(team.rig, "e", " ".join(KEYS.values()), headers={"x-terret-key": KEYS["bob"]})
    _, episode = await api(team.rig, "GET episodes/e")
    assert episode["turns"][0]["messages"][0]["text"] == "[redacted] [redacted] [redacted]"
    assert logs._redacted(None, "info", f"episode={KEYS['bob']}") == "episode=[redacted]"


async def test_the_status_gives_each_clients_policies_and_warns_of_an_unknown_client(team):
    team.rig.save("policies/cap.yaml", guard(more="match: {clients: [bob]}\n"))
    _, status = await api(team.rig, "GET status")
    assert (status["revision"], status["clients"]) == (team.rig.proxy.loaded.snapshot.revision, {"ann": ["shop"]})
    assert "no client `bob`" in status["warnings"][0]
    team.write("ann", "bob")
    team.reload()
    _, status = await api(team.rig, "GET status")
    assert (status["clients"]["bob"], status["warnings"]) == (["cap", "shop"], [])
    assert (await api(team.rig, "GET status", token=KEYS["ann"]))[0] == 401


@pytest.mark.parametrize(
    ("saved", "fault"),
    [
        (b"\xef\xbb\xbf Zq7 \r\n\r\n", ""),
        (b"\n", "is empty"),
        (b"Zq7\nZq8\n", "not one line"),
        ("Zq7".encode("utf-16"), "UTF-8"),
        ("Zq7".encode("utf-16-le"), "UTF-8"),
        (b"Zq7" * 6000, "16 KB"),
    ],
    ids=["bom", "empty", "lines", "utf-16", "utf-16-le", "large"],
)
def test_a_key_file_is_read_as_people_save_it_or_refused_without_quoting_it(tmp_path, saved, fault):
    Team(tmp_path).write("ann")
    (tmp_path / "ann.key").write_bytes(saved)
    config = ConfigFile(tmp_path / "terret.yaml", None)
    if not fault:
        assert config.read()[1].clients == {"ann": "Zq7"}
        return
    with pytest.raises(UserError, match=fault) as raised:
        config.read()
    assert "Zq7" not in str(raised.value)
