"""The demo runs the real proxy, and says what is scripted."""

import json
import socket
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest
from click.testing import CliRunner
from rich.console import Console

from terret.cli.demonstration.agent import AgentRun
from terret.cli.demonstration.client import chat_url
from terret.cli.demonstration.display import side_by_side
from terret.cli.main import main


def test_the_demo_shows_both_runs_keeps_its_console_open_and_leaves_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setenv("TERRET_STORE", f"sqlite:///{tmp_path}/mine.db")
    command = [sys.executable, "-m", "terret", "demo", "--console"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8", cwd=tmp_path) as demo:
        try:
            shown = []
            for line in demo.stdout:
                shown.append(line)
                if "Ctrl-C" in line:
                    break
            text = "".join(shown)
            url = text.split("The console is at ")[1].split()[0]
            token = Path(text.split("the token is in ")[1].split(")\n")[0]).read_text().strip()
            asked = urllib.request.Request(f"{url}api/episodes/refund", headers={"authorization": f"Bearer {token}"})
            with urllib.request.urlopen(asked) as answer:
                episode = json.load(answer)
        finally:
            demo.terminate()
    assert "scripted" in text
    assert "1 of 7 without Terret, 7 of 7 with it" in text
    assert token not in text
    assert (episode["reward"], len(episode["turns"])) == (1, 2)
    assert not list(tmp_path.iterdir())
    with pytest.raises(OSError, match="refused"):
        urllib.request.urlopen(url)


def test_a_real_model_needs_a_name():
    result = CliRunner().invoke(main, ["demo", "--upstream", "http://127.0.0.1:1"])
    assert result.exit_code == 1
    assert "--model" in result.output


def test_a_server_that_does_not_answer_is_reported_without_its_password():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        upstream = f"http://me:hunter2@127.0.0.1:{closed.getsockname()[1]}"
        result = CliRunner().invoke(main, ["demo", "--upstream", upstream, "--model", "any"])
    assert result.exit_code == 1
    assert "does not answer" in result.output
    assert "hunter2" not in result.output


@pytest.mark.parametrize(
    ("base", "path"),
    [("", "/v1"), ("/", "/v1"), ("/v1", "/v1"), ("/v1/", "/v1"), ("/v1beta/openai/", "/v1beta/openai")],
)
def test_a_base_url_works_with_or_without_its_version(base, path):
    assert chat_url(f"http://model:8000{base}") == f"http://model:8000{path}/chat/completions"


def test_what_a_model_writes_stays_text_on_the_terminal():
    run, console = AgentRun([("reply", "\x1b[2J[bold]hello")], False), Console(width=100)
    with console.capture() as capture:
        console.print(side_by_side("", "Hi", run, run))
    assert "[2J[bold]hello" in capture.get()
    assert "\x1b[2J" not in capture.get()
