"""The failed calls here are in the shapes that SmolLM3-3B wrote."""

import pytest

from tests.support.chat import reply, step, system, tool, user
from tests.support.engine import play

POLICY = "version: 1\nregulation: {name_hints: true}\n"
TASK = user("The table is Harbour Dues, with Ship name and Fee. Set the harbour dues of Blue Heron to 5. See my_notes.")


def hint(argument, error, prompt="You work on a database.", policy=POLICY):
    messages = [system(prompt), TASK, *step("run", {"text": argument}, error)]
    played = play({"messages": messages, "tools": [tool("run")]}, reply("Done."), policy=policy)
    return played.asked[0]["messages"][-1]["content"].removeprefix(error)


@pytest.mark.parametrize(
    ("argument", "error", "names"),
    [
        ("SELECT * FROM HarbourDues", "Error: no such table: HarbourDues", "`Harbour Dues`"),
        ("SELECT ship_name FROM Harbour_Dues", "Error: no such table: Harbour_Dues", "`Ship name`, `Harbour Dues`"),
        ("DELETE FROM Harbour Dues WHERE x = 'Blue Heron'", 'Error: syntax error near "Dues"', "`Harbour Dues`"),
        ("cat Harbour Dues", "cat: Dues: No such file or directory", "`Harbour Dues`"),
    ],
)
def test_a_name_that_lost_its_spaces_or_quotes_is_pointed_out(argument, error, names):
    said = hint(argument, error)
    assert f"with {names} as the user wrote it" in said and "backticks" not in said


def test_backticks_are_advised_only_where_they_are_the_quotes():
    assert "in backticks" in hint("SELECT * FROM HarbourDues", "1146: Table 'HarbourDues' doesn't exist", "Use MySQL.")


@pytest.mark.parametrize(
    ("argument", "result"),
    [
        ("SELECT * FROM HarbourDues", "[('HarbourDues', 5)]"),
        ("SELECT * FROM HarbourDues", "Error: the connection was refused"),
        ("cat my_notes", "cat: my_notes: No such file or directory"),
        ("SELECT * FROM PortFees", "Error: no such table: PortFees"),
        ('SELECT * FROM "Harbour Dues"', "Error: permission denied for Harbour Dues"),
        ("Blue Heron", "Error: Blue Heron was not found"),
    ],
)
def test_nothing_is_said_unless_the_error_blames_such_a_name(argument, result):
    assert hint(argument, result) == ""


def test_no_hint_is_given_unless_a_policy_asks():
    assert hint("SELECT * FROM HarbourDues", "Error: no such table: HarbourDues", policy=None) == ""
