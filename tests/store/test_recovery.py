"""The store is deleted, replaced, restored or damaged, or cannot be written when the server stops."""

import json
import sqlite3
from contextlib import closing

import pytest

from terret.core.record import Episode, Pin
from terret.offline.opening import open_store
from terret.store import database as connecting
from terret.store import recorder as recording
from terret.store.errors import StoreUnavailable
from terret.store.feedback import Feedback
from tests.store.waiting import until
from tests.support.chat import assistant, user
from tests.support.records import records

TALK = [message for n in range(6) for message in (user(f"Ask {n}."), assistant(f"Answer {n}."))]
TEXTS = [message["content"] for message in TALK]
on_sqlite = pytest.mark.parametrize("url", ["sqlite"], indirect=True)


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(recording, "_RETRY_SECONDS", 0.02)


def write(recorder, turns):
    for turn in turns:
        recorder.add(turn)
    recorder.flush()
    until(lambda: not recorder.queued and recorder.healthy)


def texts(url, name="e"):
    with open_store(url) as store:
        return [message.text for message in store.episode(name).messages]


@on_sqlite
@pytest.mark.parametrize("deleted", ["terret.db*", "terret.db", "terret.db-wal"])
def test_nothing_is_acknowledged_into_a_deleted_file(url, replica, deleted):
    recorder, turns = replica(), records("e", TALK)
    write(recorder, turns[:3])
    for file in recorder.address.path.parent.glob(deleted):
        file.unlink()

    def acknowledged():
        try:
            recorder.feedback(Feedback("e", 1))
        except StoreUnavailable:
            return False
        return True

    until(acknowledged)
    write(recorder, turns[3:])
    assert "deleted or replaced" in str(recorder.troubles[0])
    assert texts(url) == TEXTS
    with open_store(url) as store:
        assert store.episode("e").reward == 1


@on_sqlite
def test_a_backup_that_is_moved_into_place_is_taken_up_and_the_old_file_stays_whole(url, replica, tmp_path):
    recorder, turns = replica(), records("e", TALK)
    path = recorder.address.path
    write(recorder, turns[:2])
    with closing(sqlite3.connect(path)) as live, closing(sqlite3.connect(tmp_path / "backup.db")) as backup:
        live.backup(backup)
    write(recorder, turns[2:4])
    (tmp_path / "old.db").hardlink_to(path)
    (tmp_path / "backup.db").replace(path)
    write(recorder, turns[4:])
    with open_store(url) as store:
        assert [turn.position for turn in store.episode("e").turns] == [1, 3, 9, 11]
    assert (texts(url), texts(f"sqlite:///{tmp_path}/old.db")) == (TEXTS, TEXTS[:8])


@pytest.mark.parametrize("others", [0, 2], ids=["gone", "another replica took their numbers"])
def test_a_turn_never_builds_on_one_that_a_restore_took_away(url, replica, database, others):
    recorder, turns = replica(), records("e", TALK)
    write(recorder, turns[:4])
    with database.writing() as connection:
        connection.exec_driver_sql("DELETE FROM turns WHERE number >= 2")
        connection.exec_driver_sql("UPDATE episodes SET turns = 2")
    write(replica(), records("e", [user("Other."), assistant("Yes.")] * others))
    write(recorder, turns[4:])
    assert texts(url) == TEXTS


def test_tables_that_were_dropped_are_made_again(url, replica, database):
    if database.sqlite:
        pytest.skip("a SQLite store is deleted as a file")
    recorder, turns = replica(), records("e", TALK)
    write(recorder, turns[:3])
    with database.writing(alone=True) as connection:
        schema = connection.exec_driver_sql("SELECT current_schema()").scalar()
        connection.exec_driver_sql(f"DROP SCHEMA {schema} CASCADE; CREATE SCHEMA {schema}")
    write(recorder, turns[3:])
    assert texts(url) == TEXTS


@pytest.mark.parametrize(
    ("damage", "left"),
    [
        ("DELETE FROM turns WHERE episode = 1 AND number = 2", 2),
        ("UPDATE turns SET base = number WHERE episode = 1 AND number = 4", 4),
        ("UPDATE turns SET detail = 'nonsense' WHERE episode = 1", 0),
        ("DELETE FROM pieces WHERE digest NOT IN (SELECT digest FROM uses WHERE episode = 2)", 0),
        ("UPDATE episodes SET verdict = '[' WHERE id = 1", 6),
    ],
)
def test_a_damaged_episode_is_named_and_stops_nothing(serve, database, terret, damage, left):
    serve(records("broken", [user("Its own."), *TALK[1:]]))
    serve(records("sound", TALK))
    with database.writing() as connection:
        connection.exec_driver_sql(damage)
    exported, reported = terret("export"), terret("report")
    counts = {line["id"]: len(line["turns"]) for line in map(json.loads, exported.stdout.splitlines())}
    assert (counts.get("broken", 0), counts["sound"]) == (left, 6)
    for outcome in exported, reported:
        assert outcome.exit_code == 0 and "'broken' is damaged" in outcome.stderr


def test_turns_that_the_store_refused_at_the_end_are_written_once_at_the_next_start(
    replica, database, store, tmp_path, monkeypatch
):
    monkeypatch.setattr(connecting, "LOCK_SECONDS", 0.05)
    first, turns = replica(tmp_path), records("e", [user("password: hunter2"), *TALK[1:]])
    write(first, turns[:2])
    with database.writing(alone=True):
        for turn in turns[2:]:
            first.add(turn)
        first.put_pin("k", Episode("e"), Pin("s"), lambda: b"{}")
        count, spool = first.close()
    kept = spool.read_bytes()
    assert (count, first.dropped, b"hunter2" in kept, spool.stat().st_mode & 0o77) == (4, 0, False, 0)
    for _ in range(2):  # as if it had been killed before it could delete the spool
        spool.write_bytes(kept)
        later = replica(tmp_path)
        until(lambda: not spool.exists())
    assert [message.text for message in store.episode("e").messages] == ["password: [redacted]", *TEXTS[1:]]
    assert len(store.episode("e").turns) == store.overview().served.turns == 6
    assert later.find_pin(["k"]).pin == Pin("s") and later.snapshot("s") == b"{}"

    spool.write_text("Not a store. " * 20)
    write(last := replica(tmp_path), records("new", TALK))
    assert spool.exists() and "cannot be read" in str(last.troubles[0])
