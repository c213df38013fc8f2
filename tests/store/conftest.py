import pytest
from click.testing import CliRunner
from sqlalchemy import func, select

from terret.cli.main import main
from terret.offline.opening import open_store, read_message
from terret.store import tables
from terret.store.address import address_of
from terret.store.database import Database
from terret.store.options import StorageOptions
from terret.store.recorder import Recorder, Spooling
from tests.support.stores import KINDS, scratch_store


@pytest.fixture(params=KINDS)
def url(request, tmp_path):
    with scratch_store(request.param, tmp_path) as address:
        yield address


@pytest.fixture
def store(url):
    with open_store(url, create=True) as opened:
        yield opened


@pytest.fixture
def database(url):
    opened = Database(address_of(url))
    yield opened
    opened.close()


@pytest.fixture
def replica(url):
    """Starts recorders on the one store. Each lists its `troubles`."""
    started = []

    def start(spool=None, **storage):
        troubles, spooling = [], spool and Spooling(spool, read_message)
        recorder = Recorder(address_of(url), StorageOptions(**{"days": 0, **storage}), troubles.append, spooling)
        started.append(recorder)
        recorder.troubles = troubles
        recorder.start()
        return recorder

    yield start
    for recorder in started:
        recorder.close()


@pytest.fixture
def serve(replica):
    """Writes records as a server would, from its start to its stop."""

    def write(records, **storage):
        recorder = replica(**storage)
        for record in records:
            recorder.add(record)
        recorder.close()
        assert (recorder.dropped, recorder.troubles) == (0, [])

    return write


@pytest.fixture
def rows(database):
    def count(table):
        with database.reading() as connection:
            return connection.scalar(select(func.count()).select_from(tables.metadata.tables[table]))

    return count


@pytest.fixture
def everything(database):
    """All that the tables hold, as bytes."""

    def dump():
        with database.reading() as connection:
            found = [row for table in tables.metadata.sorted_tables for row in connection.execute(select(table))]
        return b"\n".join(value if isinstance(value, bytes) else str(value).encode() for row in found for value in row)

    return dump


@pytest.fixture
def terret(url):
    def run(*arguments, store=url):
        return CliRunner().invoke(main, [*map(str, arguments), "--store", store], catch_exceptions=False)

    return run
