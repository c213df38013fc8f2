import socket
import sqlite3
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import create_engine, inspect

from terret.core.errors import UserError
from terret.core.record import Episode
from terret.offline.opening import open_store
from terret.store import database as connecting
from terret.store import recorder as recording
from terret.store import tables
from terret.store.address import REVISIONS, address_of
from terret.store.errors import StoreUnavailable
from terret.store.feedback import Feedback, read_feedback
from terret.store.migrations import upgrade
from terret.store.options import StorageOptions
from terret.store.turn_conversion import stored
from terret.store.writing import Writer
from tests.store.waiting import until
from tests.support.chat import assistant, user
from tests.support.records import record

ROOT = Path(__file__).parents[2]


def turn(name="e", text="Hello.", **settings):
    return record(name, [user(text)], assistant("Hi."), **settings)


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(connecting, "LOCK_SECONDS", 0.05)
    monkeypatch.setattr(recording, "_RETRY_SECONDS", 0.02)


def test_a_locked_store_drops_only_what_overflows_and_then_resumes(replica, database, store, monkeypatch):
    monkeypatch.setattr(recording, "MOST_TURNS", 5)
    with database.writing(alone=True):
        recorder = replica()
        for n in range(8):
            recorder.add(turn(f"e{n}"))
        assert not recorder.flush()
        with pytest.raises(StoreUnavailable):
            recorder.feedback(Feedback("e0", 1))
        assert (recorder.healthy, recorder.queued, recorder.dropped) == (False, 5, 3)
    until(lambda: recorder.troubles[-1] is None)
    assert [episode.name for episode in store.episodes()] == ["e0", "e1", "e2", "e3", "e4"]
    assert (recorder.written, recorder.queued) == (5, 0)


def test_the_queue_is_bounded_by_bytes_too(url, monkeypatch):
    monkeypatch.setattr(recording, "MOST_BYTES", 50_000)
    unstarted = recording.Recorder(address_of(url), StorageOptions(), print)
    for _ in range(5):
        unstarted.add(turn(text="x" * 20_000))
    assert (unstarted.queued, unstarted.dropped) == (2, 3)


def test_writing_resumes_after_a_full_disk(tmp_path, monkeypatch):
    connect, full = connecting.Database._connect_file, []

    def limited(database):
        full.append(connection := connect(database))
        connection.execute("PRAGMA max_page_count = 60")
        return connection

    monkeypatch.setattr(connecting.Database, "_connect_file", limited)
    troubles = []
    recorder = recording.Recorder(address_of(f"sqlite:///{tmp_path}/s.db"), StorageOptions(), troubles.append)
    recorder.start()
    recorder.add(turn(text="much " * 100_000))
    assert not recorder.flush()
    assert "full" in str(troubles[0])
    for connection in full:
        connection.execute("PRAGMA max_page_count = 100000")
    until(lambda: recorder.written == 1)
    recorder.close()
    assert (recorder.dropped, troubles[-1]) == (0, None)


def test_writing_resumes_after_the_server_drops_its_connections(replica, database, store):
    if database.sqlite:
        pytest.skip("SQLite has no connections to lose")
    recorder = replica()
    recorder.add(turn())
    assert recorder.flush()
    with database.reading() as connection:
        connection.exec_driver_sql(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE application_name = current_setting('application_name') AND pid <> pg_backend_pid()"
        )
    recorder.add(turn())
    until(lambda: recorder.written == 2)
    assert len(store.episode("e").turns) == 2


def test_a_server_that_is_down_is_reported_without_its_password():
    pytest.importorskip("psycopg")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        troubles, address = [], address_of(f"postgresql://ann:hunter2@127.0.0.1:{deaf.getsockname()[1]}/terret")
        recorder = recording.Recorder(address, StorageOptions(), troubles.append)
        recorder.start()
        recorder.add(turn())
        until(lambda: troubles)
        for blocking in (lambda: recorder.feedback(Feedback("e", 1)), lambda: recorder.find_pin(["k"])):
            with pytest.raises(StoreUnavailable):
                blocking()
        assert recorder.close() == (1, None)
    assert "refused" in str(troubles[0]) and "hunter2" not in str(troubles[0])
    assert recorder.dropped == 1


def test_a_batch_whose_commit_was_not_confirmed_is_written_once(database, store, monkeypatch):
    writer, batch, writing = Writer(database, StorageOptions()), [(Episode("e"), stored(turn()))], database.writing

    @contextmanager
    def unconfirmed(**how):
        with writing(**how) as connection:
            yield connection
        raise StoreUnavailable("the connection broke")

    with monkeypatch.context() as patch, pytest.raises(StoreUnavailable):
        patch.setattr(database, "writing", unconfirmed)
        writer.write(batch)
    writer.write(batch)
    assert len(store.episode("e").turns) == store.overview().served.turns == 1


def test_a_turn_that_cannot_be_written_is_dropped_alone(replica, store):
    recorder = replica()
    for name in "abcde":
        recorder.add(turn(name, **({"time": float("nan")} if name == "c" else {})))
    assert recorder.flush()
    assert sorted(episode.name for episode in store.episodes()) == list("abde")
    assert (recorder.written, recorder.dropped, recorder.healthy) == (4, 1, True)


LOAD = """
import itertools, sys
from terret.store.address import address_of
from terret.store.feedback import Feedback
from terret.store.options import StorageOptions
from terret.store.recorder import Recorder
assert "sqlalchemy" not in sys.modules
from tests.support.chat import assistant, user
from tests.support.records import record
recorder = Recorder(address_of(sys.argv[1]), StorageOptions(), print)
recorder.start()
for n in itertools.count():
    recorder.add(record(f"e{n}", [user("Hello.")], assistant("Hi.")))
    recorder.feedback(Feedback(f"e{n}", 1))
    print(n + 1, recorder.written, "alembic" in sys.modules, flush=True)
"""


def test_what_was_acknowledged_or_written_outlives_a_kill(url):
    with subprocess.Popen([sys.executable, "-c", LOAD, url], stdout=subprocess.PIPE, text=True, cwd=ROOT) as process:
        rewarded, written, alembic = next(line for line in map(str.split, process.stdout) if int(line[1]) > 5)
        process.kill()
    with open_store(url) as store:
        assert store.overview().rewarded >= int(rewarded)
        assert len(list(store.episodes())) >= int(written)
    assert alembic == "False"


def test_a_store_from_a_newer_version_is_refused_untouched(url, database, everything, replica):
    with database.writing() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    database.close()
    path = database.address.path
    before = path.read_bytes() if path else everything()
    with pytest.raises(UserError, match="newer version"):
        open_store(url)
    with pytest.raises(UserError, match="newer version"):
        recorder = replica()
        recorder.add(turn())
        until(lambda: recorder.troubles)
        raise recorder.troubles[0]
    assert (path.read_bytes() if path else everything()) == before


def test_the_migrations_give_the_declared_tables(url):
    address = address_of(url)
    engine = create_engine("sqlite://" if address.path else url.replace("postgresql", "postgresql+psycopg", 1))
    with engine.begin() as connection:
        upgrade(connection)
        undeclared = {"include_name": lambda name, *_: not (name or "").startswith("search"), "compare_type": True}
        context = MigrationContext.configure(connection, opts=undeclared)
        assert compare_metadata(context, tables.metadata) == []
        assert context.get_current_revision() == REVISIONS[-1]
        for name, table in tables.metadata.tables.items():
            key = inspect(connection).get_pk_constraint(name)["constrained_columns"]
            assert key == table.primary_key.columns.keys()
    engine.dispose()


@pytest.mark.parametrize(
    "given", ["terret.db", "sqlite://x.db", "sqlite:///", "mysql://u:hunter2@h/d", "postgresql://u:hun@ter2@h/d"]
)
def test_a_bad_url_is_refused_without_being_repeated(given):
    with pytest.raises(UserError) as refusal:
        address_of(given)
    assert "ter2" not in str(refusal.value)


def test_an_address_shows_no_password():
    pytest.importorskip("psycopg")
    address = address_of("postgres://ann:hunter2@db:5432/terret?password=hunter3")
    assert str(address) == "postgresql://db:5432/terret"
    assert "hunter" not in f"{address!r} {address.unavailable('bad token hunter2 hunter3')}"


def test_a_file_that_is_no_store_is_refused_untouched(tmp_path):
    (notes := tmp_path / "notes.txt").write_text("Dear diary, " * 50)
    with pytest.raises(UserError, match="not a database"):
        open_store(f"sqlite:///{notes}")
    assert notes.read_text() == "Dear diary, " * 50
    with pytest.raises(UserError, match="no store at"):
        open_store(f"sqlite:///{tmp_path}/typo.db")
    assert not (tmp_path / "typo.db").exists()


def test_another_programs_table_of_the_same_name_is_left_alone(tmp_path):
    with sqlite3.connect(tmp_path / "tv.db") as theirs:
        theirs.execute("CREATE TABLE episodes (title)")
    with pytest.raises(UserError, match="episodes already exists"):
        open_store(f"sqlite:///{tmp_path}/tv.db")
    assert theirs.execute("SELECT name FROM sqlite_master").fetchall() == [("episodes",)]
    theirs.close()


@pytest.mark.parametrize("reward", [float("nan"), float("inf"), "1", True, None, [1], 10**400])
def test_a_reward_must_be_a_finite_number(reward):
    with pytest.raises(UserError, match="`reward` must"):
        read_feedback({"episode": "e", "reward": reward})


def test_feedback_is_read_in_the_forms_that_clients_send():
    posted = {"episode": "e", "reward": 1, "task": 7, "outcome": {"b": 1, "a": 2}, "progress": [0.2, 1]}
    assert read_feedback(posted, "ann") == Feedback("e", 1.0, "ann", "7", '{"a":2,"b":1}', (0.2, 1.0))
    for bad in ([], {"reward": 1}, {"episode": "e", "reward": 1, "progress": "half"}):
        with pytest.raises(UserError):
            read_feedback(bad)
