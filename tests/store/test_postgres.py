"""What only a real PostgreSQL server shows. `.ci/postgres` starts one."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import urllib.request
import uuid
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlsplit

import pytest

from terret.core.errors import UserError
from terret.offline.opening import open_store
from terret.store.address import address_of
from terret.store.database import Database
from terret.store.feedback import Feedback
from terret.store.listing import Filter
from terret.store.options import StorageOptions
from terret.store.recorder import Recorder
from tests.store.waiting import until
from tests.support.chat import assistant, call, user
from tests.support.records import record

POSTGRES, PGBOUNCER = os.environ.get("TERRET_TEST_POSTGRES"), os.environ.get("TERRET_TEST_PGBOUNCER")
psycopg = pytest.importorskip("psycopg")
pytestmark = pytest.mark.skipif(not POSTGRES, reason="it needs a PostgreSQL server: see .ci/postgres")
on_postgres = pytest.mark.parametrize("url", ["postgresql"], indirect=True)


@contextmanager
def new_database(encoding="UTF8", server=POSTGRES):
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(POSTGRES, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name} ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0")
        try:
            yield urlsplit(server)._replace(path=f"/{name}").geturl()
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


def wordy(name):
    """A turn with more than a megabyte of different words to search."""
    calls = [call("f", {"text": f"{n:090d} {n:089d}x"}, f"c{n}") for n in range(7000)]
    return record(name, [user("xylophone")], assistant(None, *calls))


@on_postgres
def test_a_turn_with_too_many_words_to_index_is_stored_and_found(serve, store):
    serve([wordy("wordy"), record("later", [user("Hello.")], assistant("Hi."))])
    assert [episode.name for episode in store.episodes()] == ["wordy", "later"]
    assert [found.name for found in store.listing(Filter(text="xylophone")).episodes] == ["wordy"]


@on_postgres
def test_a_turn_past_a_limit_of_the_server_blocks_no_other(replica, store, monkeypatch):
    monkeypatch.setattr("terret.store.searched_text._LONGEST_COLUMN", None)
    recorder = replica()
    recorder.add(wordy("wordy"))
    recorder.add(record("later", [user("Hello.")], assistant("Hi.")))
    assert recorder.flush(30)
    assert ([episode.name for episode in store.episodes()], recorder.dropped) == (["later"], 1)


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_a_database_that_is_not_utf8_is_refused_at_the_start_and_left_empty(encoding):
    with new_database(encoding) as url:
        for start in Recorder(address_of(url), StorageOptions(), print).start, lambda: open_store(url):
            with pytest.raises(UserError, match=f"{encoding}.*createdb --encoding UTF8"):
                start()
        with psycopg.connect(url) as connection:
            assert connection.execute("SELECT count(*) FROM pg_stat_user_tables").fetchone() == (0,)


def test_episodes_that_are_in_such_a_database_can_still_be_exported(terret, tmp_path, monkeypatch):
    (log := tmp_path / "log.json").write_text(json.dumps([user("Café?"), assistant("Oui.")]))
    with new_database("LATIN1") as url:
        with monkeypatch.context() as earlier:
            earlier.setattr("terret.store.address.Address.check_encoding", lambda *_: None)
            terret("import", log, store=url)
        assert "Café?" in terret("export", store=url).stdout
        with open_store(url) as store, pytest.raises(UserError, match="LATIN1"):
            store.feedback(Feedback("e", 1))


@pytest.mark.skipif(not PGBOUNCER, reason="it needs PgBouncer: see .ci/postgres")
def test_no_setting_leaks_to_the_next_user_of_a_pooled_connection():
    asking = "SELECT pg_backend_pid(), current_setting('lock_timeout'), current_setting('jit'), "
    asking += "current_setting('idle_in_transaction_session_timeout')"
    with new_database(server=PGBOUNCER) as url, psycopg.connect(url, autocommit=True) as other:
        before, database = other.execute(asking).fetchone(), Database(address_of(url))
        for transaction in database.reading, database.writing:
            with transaction() as connection:
                assert tuple(connection.exec_driver_sql(asking).one()) == (before[0], "2s", "off", "30s")
            assert other.execute(asking).fetchone() == before
        database.close()


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": assistant("Hi."), "finish_reason": "stop"}]}).encode())


def test_sigterm_while_the_database_is_down_says_so_and_loses_nothing(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    http = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ready():
        with suppress(OSError), http.open(f"http://127.0.0.1:{port}/metrics") as metrics:
            return b"terret_store_up 1" in metrics.read()

    @contextmanager
    def serving(*flags):
        words = [sys.executable, "-m", "terret", "serve", "--port", str(port), *flags]
        environment = {**os.environ, "XDG_DATA_HOME": str(tmp_path)}
        with (
            (tmp_path / "log").open("w") as log,
            subprocess.Popen(words, cwd=tmp_path, env=environment, stdout=log) as process,
        ):
            try:
                until(ready)
                yield
            finally:
                process.send_signal(signal.SIGTERM)

    with (
        HTTPServer(("127.0.0.1", 0), Model) as model,
        new_database() as url,
        psycopg.connect(POSTGRES, autocommit=True) as admin,
        ExitStack() as stack,
    ):
        threading.Thread(target=model.serve_forever, daemon=True).start()
        stack.callback(model.shutdown)
        name, flags = url.rpartition("/")[2], ["--upstream", f"http://127.0.0.1:{model.server_port}", "--store", url]
        with serving(*flags):
            admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
            admin.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [name])
            body = json.dumps({"model": "m", "messages": [user("Hello.")]}).encode()
            asked = urllib.request.Request(f"http://127.0.0.1:{port}/e/e/v1/chat/completions", body)
            asked.add_header("content-type", "application/json")
            http.open(asked, timeout=30).close()
        assert "wait for the next start" in (tmp_path / "log").read_text()
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        with serving(*flags):
            until(lambda: not list(tmp_path.glob("terret/unwritten-*")))
        with open_store(url) as store:
            assert [message.text for message in store.episode("e").messages] == ["Hello.", "Hi."]
