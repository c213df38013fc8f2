"""What holds across commands."""

import click
import pytest
from click.testing import CliRunner

from terret.cli import output
from terret.cli.main import COMMANDS, main
from terret.offline.tables import table


def readers(variable):
    commands = (main.get_command(click.Context(main), name) for name in COMMANDS)
    return {command.name: option for command in commands for option in command.params if option.envvar == variable}


def test_a_long_step_reports_its_progress_to_a_pipe(monkeypatch, capsys):
    monkeypatch.setattr(output, "monotonic", lambda: now)
    now = 0
    with output.progress("Reading", 4) as advance:
        for _ in range(4):
            now += 3
            advance(1)
    assert capsys.readouterr() == ("", "Reading: 50%\nReading: 100%\n")


def test_a_variable_has_one_meaning():
    assert set(readers("TERRET_EXPERT")) == {"serve"}
    assert {option.type.name for option in readers("TERRET_OUT").values()} == {"directory"}


def test_a_missing_option_names_its_variable():
    assert "TERRET_TRAIN_OUT" in CliRunner().invoke(main, ["train"], env={"TERRET_OUT": "controller.json"}).output


@pytest.mark.parametrize("name", ["model.json", "model.svg"])
def test_train_replaces_no_file_but_its_own(tmp_path, name):
    (tmp_path / name).write_text("mine")
    result = CliRunner().invoke(
        main, ["train", "--store", f"sqlite:///{tmp_path}/s", "--out", f"{tmp_path}/model.json"]
    )
    assert "did not write it" in result.output and (tmp_path / name).read_text() == "mine"


def test_a_table_is_aligned_and_its_cells_stay_text():
    rows = [("[/bold] :smile:", "1"), ("日本\x1b", "1,000")]
    assert table(("[name]", "n"), rows, "<>") == [
        "  [name]               n",
        "  [/bold] :smile:      1",
        "  日本\\x1b         1,000",
    ]
