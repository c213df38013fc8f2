import pytest
from click.testing import CliRunner

from terret.cli.main import main
from terret.offline.opening import open_store


@pytest.fixture
def terret(tmp_path, monkeypatch):
    """Runs a command in an empty folder, on a store that `terret.fill(episodes)` fills."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TERRET_STORE", f"sqlite:///{tmp_path}/store.db")

    def run(*words, **settings):
        return CliRunner().invoke(main, words, catch_exceptions=False, **settings)

    def fill(episodes):
        with open_store(f"sqlite:///{tmp_path}/store.db", create=True) as store:
            store.save(episodes)

    run.fill = fill
    return run
