"""What stays, what goes, and what a store of the first revision becomes."""

import json
import time

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import create_engine, insert, inspect, select, sql

from terret.core.record import Episode, Pin
from terret.offline.opening import open_store
from terret.store import migrations, tables
from terret.store.address import address_of, prepare_file
from terret.store.database import Database
from terret.store.feedback import Feedback
from terret.store.options import StorageOptions
from terret.store.retention import sweep
from tests.support.chat import assistant, user
from tests.support.records import record

DAY = 86400


def aged(name, days):
    return record(name, [user(f"About {name}.")], assistant("Yes."), time=time.time() - days * DAY)


def swept(database, store, later=0, **limits):
    list(sweep(database, StorageOptions(**limits), time.time() + later * DAY))
    return sorted(episode.name for episode in store.episodes())


@pytest.mark.parametrize(
    ("told", "kept"), [(None, ["new"]), (0, ["new", "old", "older"]), (90, ["new", "old"]), (1, [])]
)
def test_a_start_with_no_flags_keeps_to_the_limit_that_the_store_was_given(serve, database, store, told, kept):
    serve([aged("new", 2), aged("old", 60), aged("older", 100)], days=told)
    serve([], days=None, size=10**12)
    assert swept(database, store) == kept


def test_a_limit_of_size_is_remembered_too(serve, database, store, monkeypatch):
    monkeypatch.setattr("terret.store.retention.DEFAULT_SIZE", 1)
    serve([aged("e", 1)], size=0)
    assert swept(database, store) == ["e"]
    assert swept(database, store, size=1) == []


def test_a_deleted_episode_leaves_no_pin_or_run(replica, store, everything):
    recorder, name = replica(), 'xylophone "é" ' * 30
    helper = Episode("xylophone helper", parent=name, segment_kind="subagent")
    store.add_run(b"from before")
    for episode in Episode(name, task="xylophone"), helper, Episode("xylo"):
        recorder.add(record(episode, [user("Hello.")], assistant("Hi.")))
        recorder.put_pin(episode.name, episode, Pin("s"), lambda: b"{}")
    assert recorder.flush()
    store.add_run(b"quotes the xylophone")
    assert store.delete(name)
    assert not store.add_run(b"read the xylophone before it was deleted")
    assert b"xylophone" not in everything()
    assert store.runs() == [b"from before"] and recorder.find_pin(["xylo"])


def test_a_run_outlives_an_expired_episode_by_a_day(serve, database, store):
    serve([aged("old", 20)])
    store.add_run(b"quotes it")
    assert (swept(database, store, days=14), store.runs()) == ([], [b"quotes it"])
    assert (swept(database, store, later=1.1), store.runs()) == ([], [])


@pytest.mark.parametrize("url", ["sqlite"], indirect=True)
def test_a_deleted_episodes_words_leave_a_large_search_index(serve, store):
    def words(n):
        return " ".join(f"{n:x}q{at}" for at in range(60))

    serve([record("e", [user("zzxylophone")], assistant("Hi."))])
    with store._database.writing() as connection:
        rows = [{"episode": 9, "number": n, "detail": b"", "words": words(n)} for n in range(6000)]
        connection.execute(insert(tables.turns), rows)
    assert store.delete("e")
    files = list(store.address.path.parent.iterdir())
    assert not any(b"xylophone" in file.read_bytes() for file in files)


def test_a_store_of_the_first_revision_opens_whole_and_only_a_given_limit_expires_it(url, tmp_path, terret):
    """Later revisions only added columns, so rows are written by today's code and copied into the old tables."""
    source = f"sqlite:///{tmp_path}/source.db"
    (log := tmp_path / "log.json").write_text(json.dumps([[user(text), assistant("Yes.")] for text in "ab"]))
    terret("import", log, store=source)
    with open_store(source) as store:
        store.feedback(Feedback(next(store.episodes()).name, 1, outcome="won"))
    address = address_of(url)
    prepare_file(address)
    old = create_engine(url.replace("postgresql", "postgresql+psycopg", 1))
    with old.begin() as connection, (new := create_engine(source)).connect() as reading:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", migrations.__path__[0])
        command.upgrade(config, "0001")
        for table in tables.episodes, tables.turns, tables.pieces, tables.uses:
            rows = [
                {**row, "words": ""} if table is tables.turns else row
                for row in reading.execute(select(table)).mappings()
            ]
            names = {column["name"] for column in inspect(connection).get_columns(table.name)} - {"id"}
            into = sql.table(table.name, *(sql.column(name, table.c[name].type) for name in names))
            connection.execute(insert(into), [{name: row[name] for name in names} for row in rows])
        connection.exec_driver_sql("UPDATE episodes SET imported = false")
        connection.exec_driver_sql(f"INSERT INTO runs (data) VALUES ({blob(address, b'run')})")
        connection.exec_driver_sql(f"INSERT INTO snapshots VALUES ('s', {blob(address, b'{}')})")
        connection.exec_driver_sql("INSERT INTO totals (span, start, model, turns) VALUES (86400, 0, 'm', 7)")
        connection.exec_driver_sql("INSERT INTO tallies VALUES (86400, 0, 'm', 'guards', 'guard', 'cap', 't', 3, 2)")
    old.dispose()
    new.dispose()

    assert terret("export").stdout == terret("export", store=source).stdout != ""
    database = Database(address)
    with open_store(url) as store:
        assert (store.runs(), store.snapshot("s")) == ([b"run"], b"{}")
        assert {name: counted.turns for name, counted in store.overview().clients.items()} == {"": 7}
        assert [(each.rule, each.acted, each.shadowed) for each in store.interventions(["rule"])] == [("cap", 3, 2)]
        inherited = swept(database, store, later=60)
        assert len(inherited) == 2 and swept(database, store, later=60, size=10**9) == inherited
        assert len(swept(database, store, later=60, days=14)) == 1
    database.close()


def blob(address, data):
    return f"x'{data.hex()}'" if address.path else f"'\\x{data.hex()}'"
