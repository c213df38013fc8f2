"""Memory and space follow the work."""

import base64
import json
import random
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from terret.core.record import Episode, Pin
from terret.offline.opening import open_store
from terret.store import recorder as recording
from terret.store.address import address_of
from terret.store.history import SharedHistory, shared_length
from terret.store.options import StorageOptions
from tests.support.chat import assistant, user
from tests.support.records import record, records


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 140), st.integers(0, 140)), max_size=6), st.slices(300))
def test_a_history_reads_as_a_tuple_would(steps, some):
    history, plain = SharedHistory(), ()
    for number, (dropped, added) in enumerate(steps):
        kept, new = max(0, len(plain) - dropped), [(number, at) for at in range(added)]
        earlier, history, plain = history, history.continued(kept, new), (*plain[:kept], *new)
        assert (history, tuple(history), history[some], hash(history)) == (plain, plain, plain[some], hash(plain))
        assert [history[at] for at in range(-len(plain), 0)] == list(plain)
        assert shared_length(earlier, history) == shared_length(list(earlier), history) == kept


@pytest.mark.parametrize("url", ["sqlite"], indirect=True)
def test_an_episode_is_imported_read_and_exported_in_memory_linear_in_its_length(terret, tmp_path):
    def peaks(steps):
        talk = [message for n in range(steps) for message in (user(f"{n}?"), assistant(f"{n}."))]
        (log := tmp_path / "log.json").write_text(json.dumps(talk))
        first, second, out = f"sqlite:///{tmp_path}/a{steps}", f"sqlite:///{tmp_path}/b{steps}", tmp_path / str(steps)
        for words, store in (["import", log], first), (["export", "--out", out], first), (["import", out], second):
            tracemalloc.start()
            assert terret(*words, store=store).exit_code == 0
            yield tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        with open_store(second) as copy:
            assert [message.text for message in next(copy.episodes()).messages] == [m["content"] for m in talk]

    list(peaks(1))  # so that nothing is imported while it is measured
    assert all(long < 5 * short for short, long in zip(list(peaks(250)), list(peaks(1000)), strict=True))


def test_a_saved_policy_stores_no_skill_again(replica, everything):
    chance, recorder = random.Random(0), replica()
    skills = [{"name": f"s{n}", "body": chance.randbytes(1000).hex()} for n in range(100)]

    def saved(digest, policy):
        dumped = json.dumps({"policies": {"p": policy * 50}, "skills": skills}, separators=(",", ":")).encode()
        before = len(everything())
        recorder.put_pin(digest, Episode("e"), Pin(digest), lambda: dumped)
        assert recorder.flush() and recorder.snapshot(digest) == dumped
        return len(everything()) - before

    assert saved("first", "limit: 1\n") > 200_000
    assert saved("another policy", "limit: 2\n") < 2_000
    skills.insert(50, {"name": "new", "body": "Look first."})
    assert saved("another skill", "limit: 2\n") < 6_000


def screenshot(seed):
    data = base64.b64encode(random.Random(seed).randbytes(15_000)).decode()
    return user([{"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}])


def test_screenshots_that_a_history_repeats_do_not_fill_the_queue(url, store, monkeypatch):
    monkeypatch.setattr(recording, "MOST_BYTES", 1_000_000)
    monkeypatch.setattr(recording, "MOST_HELD_BYTES", 1_000_000)
    recorder = recording.Recorder(address_of(url), StorageOptions(), print)
    talks = {name: [each for n in range(20) for each in (screenshot(f"{name}{n}"), assistant("ok"))] for name in "ab"}
    sent = {name: records(name, talk)[-8:] for name, talk in talks.items()}
    for turn in (*sent["a"], *sent["b"]):
        recorder.add(turn)
    assert (recorder.queued, recorder.dropped) == (16, 0)
    recorder.add(record("c", [*map(screenshot, range(20)), assistant("ok"), user("And?")], assistant("ok")))
    assert recorder.dropped == 1  # what is held is bounded all the same
    recorder.start()
    recorder.close()
    for name, turns in sent.items():
        assert [json.loads(t.body()) for t in store.episode(name).turns] == [json.loads(t.document.body) for t in turns]
    assert recorder._queue._held_bytes == 0
