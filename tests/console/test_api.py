"""The public API: feedback, and reading and deleting an episode."""

import asyncio
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from urllib.parse import quote

import pytest

from terret.server.access import Access
from tests.support.chat import assistant, reply, step, system, user
from tests.support.desk import MANAGER, TOO_MUCH, api, desk, turn
from tests.support.rig import ADMIN_TOKEN

CLIENTS = Access({"ann": "key-of-ann", "bob": "key-of-bob"})
QUERIES = ("status", "overview", "episodes", "timeline", "policies", "skills", "proposals", "questions", "nothing")
ROUTES = [
    *("GET episodes/e", "DELETE episodes/e", "PUT episodes/e", "GET episodes", "GET feedback", "GET "),
    *(f"GET console/{name}" for name in QUERIES),
    *("POST console/test", "POST console/answer"),
]


async def test_every_route_is_closed_without_the_admin_token(tmp_path):
    async with desk(tmp_path, access=CLIENTS) as rig:
        for route in ROUTES:
            for token in (None, "wrong", ADMIN_TOKEN[:-1], "key-of-ann"):
                assert (await api(rig, route, token=token))[0] == 401, (route, token)
        assert (await api(rig, "POST feedback", {"episode": "e", "reward": 1}, token="wrong"))[0] == 401
        for path in ("/terret", "/terret/", "/terret/main.js", f"/terret/?token={ADMIN_TOKEN}"):
            async with rig.http.get(rig.url + path) as response:
                assert (response.status, response.headers["www-authenticate"]) == (401, "Bearer")
        async with rig.http.get(f"{rig.url}/terret/", headers={"authorization": f"Bearer {ADMIN_TOKEN}"}) as response:
            assert (response.status, response.content_type) == (200, "text/html")
        assert not rig.upstream.requests


async def test_an_episode_has_one_turn_for_each_request_as_soon_as_it_is_served(shop):
    opening = [system("Be brief."), user("Refund A4.")]
    await turn(shop, "e", opening, TOO_MUCH, MANAGER)
    await turn(shop, "e", [*opening, *step("ask_manager", {"order": "A4"}, "Asked.")])
    status, episode = await api(shop, "GET episodes/e")
    first, second = episode["turns"]
    assert (status, episode["id"], episode["reward"]) == (200, "e", None)
    assert [attempt["decision"]["action"] for attempt in first["attempts"]] == ["retry", "call"]
    assert first["released"]["calls"][0]["name"] == "ask_manager"
    assert ("guards", "refund-limit") in [(done["layer"], done["rule"]) for done in first["interventions"]]
    assert [[message["role"] for message in each["messages"]] for each in (first, second)] == [
        ["system", "user"],
        ["tool"],
    ]


async def test_a_history_that_the_client_rewrites_is_not_repeated_in_every_turn(shop):
    await turn(shop, "e", [system("It is noon."), user("Hello.")], reply("Hi."))
    await turn(shop, "e", [system("It is one."), user("Hello."), assistant("Hi."), user("More.")])
    _, episode = await api(shop, "GET episodes/e")
    assert episode["turns"][1]["messages"][-1]["text"] == "More."
    assert len(episode["turns"][1]["messages"]) == 1


async def test_feedback_may_come_first_and_twice_and_the_last_wins(shop):
    for reward in (1, 0.25, 0.25):
        assert (await api(shop, "POST feedback", {"episode": "e", "reward": reward, "task": "t"}))[0] == 200
    assert (await api(shop, "GET episodes/e"))[1]["turns"] == []
    await turn(shop, "e", "Hello.")
    _, episode = await api(shop, "GET episodes/e")
    assert (episode["reward"], episode["task"], len(episode["turns"])) == (0.25, "t", 1)


async def test_bad_feedback_is_refused_and_changes_nothing(shop):
    await api(shop, "POST feedback", {"episode": "e", "reward": 1})
    rewards = (b"NaN", b"Infinity", b"-Infinity", b"1e999", b'"1"', b"true", b"null", b"[1]", b"9" * 5000)
    bodies = [b'{"episode": "e", "reward": %b}' % reward for reward in rewards]
    for body in [*bodies, b"", b"[]", b"{", b"\xff\xfe\xfd", b'{"reward": 0}', b'{"episode": "e"}', b"[" * 100_000]:
        status, answer = await api(shop, "POST feedback", body)
        assert status == 400, body[:40]
        assert answer["error"]["message"]
    assert (await api(shop, "POST feedback", b" " * 2**20 + b"{}"))[0] == 413
    assert (await api(shop, "GET episodes/e"))[1]["reward"] == 1


async def test_a_client_rewards_its_own_episodes_only(tmp_path):
    async with desk(tmp_path, access=CLIENTS) as rig:
        for name in ("ann", "bob"):
            await turn(rig, "e", f"I am {name}.", headers={"authorization": f"Bearer key-of-{name}"})
        assert (await api(rig, "POST feedback", {"episode": "e", "reward": 1}, token="key-of-ann"))[0] == 200
        assert (await api(rig, "POST feedback", {"episode": "e", "reward": 1}, token="key-of-ann", owner="bob"))[
            0
        ] == 403
        rewards = [(await api(rig, "GET episodes/e", owner=name))[1]["reward"] for name in ("ann", "bob")]
        assert rewards == [1, None]
        assert (await api(rig, "POST feedback", {"episode": "e", "reward": 0}, owner="bob"))[0] == 200
        assert (await api(rig, "GET episodes/e", owner="bob"))[1]["reward"] == 0


async def test_an_operator_finds_an_episode_without_knowing_its_client(tmp_path):
    async with desk(tmp_path, access=CLIENTS) as rig:
        for name, client in (("shared", "ann"), ("shared", "bob"), ("own", "bob")):
            await turn(rig, name, "Hello.", headers={"authorization": f"Bearer key-of-{client}"})
        _, episode = await api(rig, "GET episodes/own")
        assert (episode["client"], episode["turns"][0]["revision"]) == ("bob", rig.proxy.loaded.snapshot.revision)
        status, refusal = await api(rig, "GET episodes/shared")
        assert (status, "ann, bob" in refusal["error"]["message"]) == (409, True)
        assert (await api(rig, "GET episodes/shared", client="ann"))[1]["client"] == "ann"
        assert [(await api(rig, route))[0] for route in ("GET episodes/none", "DELETE episodes/own")] == [404, 404]
        _, page = await api(rig, "GET episodes", client="bob")
        assert ([each["id"] for each in page["episodes"]], page["next"]) == (["own", "shared"], None)
        assert (await api(rig, "GET episodes", before="soon"))[0] == 400


@pytest.mark.parametrize("name", ["plain", "a/b c?d#e%2F", "zażółć", "{x}"])
async def test_any_name_can_be_read_and_deleted(shop, name):
    await turn(shop, "other", "Hello.")
    await api(shop, "POST feedback", {"episode": name, "reward": 1})
    path = f"episodes/{quote(name, safe='')}"
    assert (await api(shop, f"GET {path}"))[1]["id"] == name
    assert [(await api(shop, f"{method} {path}"))[0] for method in ("DELETE", "DELETE", "GET")] == [200, 404, 404]
    assert (await api(shop, "GET episodes/other"))[0] == 200


async def test_a_deleted_episode_does_not_come_back_from_the_queue(shop):
    await turn(shop, "e", "Hello.")
    assert (await api(shop, "DELETE episodes/e"))[0] == 200
    assert (await api(shop, "GET episodes/e"))[0] == 404


async def test_feedback_gets_a_503_while_the_store_is_locked(tmp_path, monkeypatch):
    monkeypatch.setattr("terret.store.database.LOCK_SECONDS", 0.05)
    async with desk(tmp_path) as rig:
        await api(rig, "GET episodes/e")
        with closing(sqlite3.connect(tmp_path / "store/terret.db", timeout=30)) as other:
            other.execute("BEGIN IMMEDIATE")
            assert (await api(rig, "POST feedback", {"episode": "e", "reward": 1}))[0] == 503
            assert (await turn(rig, "e", "Hello.")).status == 200


async def test_feedback_waits_for_a_store_that_is_still_opening(shop, monkeypatch):
    recorder, looks, kept_after = shop.proxy.recorder, [], []
    monkeypatch.setattr(type(recorder), "opened", property(lambda _: looks.append(1) or len(looks) > 2))
    monkeypatch.setattr(recorder, "feedback", lambda feedback: kept_after.append(len(looks)))
    assert (await api(shop, "POST feedback", {"episode": "e", "reward": 1}))[0] == 200
    assert kept_after == [3]


async def test_without_a_store_the_api_says_so_and_policies_are_still_shown(rig):
    for route, body in (("POST feedback", {"episode": "e", "reward": 1}), ("GET episodes/e", None)):
        status, answer = await api(rig, route, body)
        assert (status, answer["error"]["code"]) == (503, "no_store")
    assert (await api(rig, "GET console/policies"))[0] == 200


async def test_a_stuck_store_leaves_threads_for_model_requests(shop, monkeypatch):
    freed, threads = threading.Event(), set()

    def stuck(feedback):
        threads.add(threading.current_thread().name)
        freed.wait()

    monkeypatch.setattr(shop.proxy.recorder, "feedback", stuck)
    waiting = asyncio.gather(*(api(shop, "POST feedback", {"episode": "e", "reward": 1}) for _ in range(40)))
    try:
        assert (await turn(shop, "e", "Hello.")).status == 200
        assert (await api(shop, "GET episodes/e"))[0] == 200
        assert await asyncio.to_thread(lambda: not waiting.done())
    finally:
        freed.set()
    assert {status for status, _ in await waiting} == {200}
    assert all(name.startswith("terret-") for name in threads)


def test_the_api_imports_neither_the_console_nor_the_database():
    code = (
        "import sys, terret.server.api; print([m for m in ('sqlalchemy', 'terret.server.console') if m in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
