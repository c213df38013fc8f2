import time

from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, Table, create_engine, insert, select, text

from terret.core.edits import Note
from terret.core.findings import Finding
from terret.offline.opening import open_store
from terret.store import migrations
from terret.store.address import address_of, prepare_file
from terret.store.listing import Filter
from terret.store.options import StorageOptions
from terret.store.recorder import Recorder
from tests.support.chat import assistant, call, step, user
from tests.support.records import attempt, draft_from, record

FIND = assistant(None, call("find", {}))
DENIED = attempt(draft_from(FIND), "retry", [Finding("guards", "guard", "deny", "No.", 0, "limit")])
HINT = Note(2, "Stop.", "regulation", "loop-hint", "repeat", 0)


def test_turns_from_before_counts_by_episode_are_listed_and_found_as_new_ones_are(url, tmp_path):
    """Rows have the same form in both revisions, so they are written by today's code and copied into the old tables."""
    source, now = f"sqlite:///{tmp_path}/source.db", time.time()
    recorder = Recorder(address_of(source), StorageOptions(), print)
    recorder.start()
    recorder.add(record("e", [user("Go.")], FIND, attempts=(DENIED, attempt(draft_from(FIND))), time=now - 7200))
    recorder.add(record("e", [user("Go."), *step("find", {}, "none")], FIND, edits=(HINT,), time=now))
    recorder.close()
    prepare_file(address_of(url))
    old, new = create_engine(url.replace("postgresql", "postgresql+psycopg", 1)), create_engine(source)
    with old.begin() as connection, new.connect() as reading:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", migrations.__path__[0])
        command.upgrade(config, "0002")
        for name in ("episodes", "turns", "pieces", "uses", "totals", "tallies"):
            table = Table(name, MetaData(), autoload_with=connection)
            rows = reading.execute(select(Table(name, MetaData(), autoload_with=reading))).mappings()
            kept = [key for key in table.c.keys() if key != "id"]  # noqa: SIM118
            words = {"words": "请退款 plaît"} if name == "turns" else {}
            connection.execute(insert(table), [{key: row[key] for key in kept} | words for row in rows])
        connection.execute(text("INSERT INTO marks VALUES ('rule:limit', 1), ('question:q', 1)"))
    old.dispose()
    new.dispose()

    filters = [Filter(figure="blocked"), Filter(figure="turns", since=now - 3600), Filter(tool="find")]
    with open_store(url) as migrated, open_store(source) as fresh:
        assert [migrated.listing(each) for each in filters] == [fresh.listing(each) for each in filters]
        assert [migrated.listing(each).counted for each in filters] == [1, 1, 2]
        assert migrated.overview().served == fresh.overview().served
        assert [migrated.listing(Filter(text=typed)).total for typed in ("退款", "PLAÎT")] == [1, 1]
        assert migrated.delete("e") and migrated.listing(Filter(figure="turns")).gone == 2
