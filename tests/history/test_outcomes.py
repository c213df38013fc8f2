import pytest

from terret.core.messages import Call, Result
from terret.layers.history.outcomes import outcome_of

LONG = "some ordinary line\n" * 500
RESULTS = {
    "error": [
        "Error: no such user",
        "ERROR 1064 (42000): syntax",
        "fatal: not a git repository",
        "KeyError: 'id'",
        "<tool_use_error>File has not been read yet.</tool_use_error>",
        "An error occurred while running the tool.",
        "cat: a: No such file or directory",
        "User not found",
        "Exit code 2\n" + LONG,
        LONG + "ValueError: bad",
        "<returncode>1</returncode>\n<output>\nboom</output>",
        '{"returncode": 127, "output": "x: not found"}',
        '{"output": "boom", "metadata": {"exit_code": 1}}',
        '{"returncode": 1, "output": "' + "x" * 5000 + '"}',
        '{"error": {"message": "' + "x" * 5000 + '"}}',
        '{"success": false}',
        '{"status_code": 500}',
        '"Error: quoted"',
        "Ошибка: нет доступа",
    ],
    "empty": [
        "",
        " \n",
        "[]",
        "{}",
        "None",
        "No files found",
        "Exit code 1",
        '{"returncode": 0, "output": ""}',
        '{"rows": []}',
    ],
    "pending": ['{"status": "queued"}', "Job is still running", '{"ready": false}'],
    "good": [
        "0",
        "false",
        "0.0",
        "12 passed, 0 failed",
        "No errors found.",
        "Error handling is described in chapter 3",
        "errors.py\nmain.py",
        'a.py:3:    raise Error("not found")',
        "Exit code: 0\nOutput:\nerror: just a word",
        'import sys\nprint("exit code 1")\nsys.exit(main())\n' + LONG,
        '{"error": null, "value": 3}',
        '{"errors": [], "data": {"a": 1}}',
        '{"name": "Bo", "orders": []}',
        '{"order_id": 7, "total": 30, "coupons": []}',
        '{"ok": true, "tags": []}',
        '{"code": 404, "city": "Atlanta"}',
        LONG + "not found\n" + LONG,
    ],
}


def verdict(text, **details):
    return outcome_of(Call("c", "tool", "{}"), Result("c", text, **details))


@pytest.mark.parametrize("outcome", RESULTS)
def test_results_are_told_apart(outcome):
    assert {text[:60]: got for text in RESULTS[outcome] if (got := verdict(text)[1]) != outcome} == {}


def test_the_clients_own_error_flag_counts():
    assert verdict("all well", flagged=True) == ("failed", "error")


def test_a_picture_with_no_text_is_not_empty():
    assert verdict("")[1] == "empty"
    assert verdict("", media="digest")[1] != "empty"


EVIDENCE = {
    "failed": [
        *["Error: declined", "Order A1 not found.", "Permission denied", "cat: a: No such file or directory"],
        *["bash: foo: command not found", "Exit code 2\nboom", '{"success": false}', '{"status": "error"}'],
        *["The message could not be sent: recipient not found", LONG + "ValueError: bad"],
    ],
    "succeeded": ['{"success": true}', '{"status": "sent"}', "Exit code 0", '{"returncode": 0, "output": "error: x"}'],
    "unclear": [
        *["{}", "3 rows", "", "Job is still running", "Sent to B1: Parcel not found", "Exit code 1"],
        *['Mail "Payment failed" is on its way', "Order A1: the first delivery failed to arrive"],
        *["Posted: the build ended with exit code 2", '{"ok": true, "message": "Parcel not found"}'],
    ],
}


@pytest.mark.parametrize(("outcome", "text"), [(key, text) for key, texts in EVIDENCE.items() for text in texts])
def test_a_step_fails_or_succeeds_only_on_explicit_evidence(outcome, text):
    assert verdict(text)[0] == outcome
