"""The store behind the real proxy."""

import asyncio
import json
from types import SimpleNamespace

from terret.policy.snapshot import Snapshot
from terret.server.pins import Pins
from terret.store.address import address_of
from terret.store.options import StorageOptions
from terret.store.recorder import Recorder
from tests.support.chat import assistant, reply, system, user
from tests.support.rig import ADMIN_TOKEN, running

NAMED = {"x-terret-episode": "e", "authorization": "Bearer upstream-secret"}
OPENING = [system("Be brief."), user("Hello.")]
LATER = [*OPENING, assistant("Hi."), user("More.")]


def policy(note):
    return json.dumps({"version": 1, "contract": {"system": [note]}})


async def sent(rig, messages, headers=None):
    rig.upstream.script(reply("Hi."))
    assert (await rig.ask({"messages": messages}, headers=headers)).status == 200
    return rig.upstream.seen[-1]["messages"]


async def test_a_restart_with_changed_policies_keeps_a_conversations_prefix(replica, store, everything, tmp_path):
    first = replica()
    async with running(tmp_path, recorder=first) as rig:
        rig.save("policies/desk.yaml", policy("Old rule."))
        before = [await sent(rig, OPENING, headers) for headers in (NAMED, None)]
    first.close()
    second = replica()
    await asyncio.to_thread(second.find_pin, [])  # so that the lookup's time limit plays no part
    async with running(tmp_path, recorder=second) as rig:
        rig.save("policies/desk.yaml", policy("New rule."))
        after = [await sent(rig, LATER, headers) for headers in (NAMED, None)]
        assert "New rule." in (await sent(rig, OPENING))[0]["content"]
    second.close()
    assert "Old rule." in before[0][0]["content"]
    assert [messages[:2] for messages in after] == before
    assert [len(episode.turns) for episode in store.episodes()] == [2, 2, 1]
    assert b"upstream-secret" not in everything()


async def test_a_prefix_is_kept_before_the_file_is_opened_and_while_it_cannot_be_written(tmp_path, monkeypatch):
    monkeypatch.setattr("terret.server.pins._READ_SECONDS", 30)
    address = address_of(f"sqlite:///{tmp_path}/terret.db")

    async def prompts(recorder, note, messages):
        async with running(tmp_path, recorder=recorder) as rig:
            rig.save("policies/desk.yaml", policy(note))
            return [(await sent(rig, messages, headers))[0] for headers in (NAMED, None)]

    first, unopened, stuck = (Recorder(address, StorageOptions(), lambda _: None) for _ in range(3))
    first.start()
    before = await prompts(first, "Old rule.", OPENING)
    first.close()
    assert await prompts(unopened, "New rule.", LATER) == before
    unopened.close()
    stuck._open()
    stuck._report(address.unavailable("database or disk is full"))
    assert await prompts(stuck, "New rule.", LATER) == before
    stuck.close()


async def test_a_locked_store_fails_feedback_and_no_model_request(replica, database, tmp_path, monkeypatch):
    monkeypatch.setattr("terret.store.database.LOCK_SECONDS", 0.05)
    async with running(tmp_path, recorder=replica()) as rig:

        async def reward(value):
            admin = {"authorization": f"Bearer {ADMIN_TOKEN}"}
            body = json.dumps({"episode": "e", "reward": value}).encode()
            async with rig.post(body, "/terret/api/feedback", admin) as response:
                return response.status

        with database.writing(alone=True):
            await sent(rig, OPENING, NAMED)
            assert await reward(1) == 503
        assert (await reward(float("nan")), await reward(1)) == (400, 200)


async def test_conversations_that_ask_for_one_snapshot_together_read_it_once():
    old, reads = Snapshot.of({"desk": policy("Old rule.")}), []
    pins = Pins(SimpleNamespace(readable=True, opened=True, snapshot=lambda digest: reads.append(digest) or old.dump()))
    restored = await asyncio.gather(*(pins.snapshot(old.digest, Snapshot()) for _ in range(20)))
    assert ({snapshot.digest for snapshot in restored}, reads) == ({old.digest}, [old.digest])
