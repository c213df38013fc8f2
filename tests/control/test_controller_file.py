import json

import pytest

from terret.control.learned import load_controller
from terret.core.errors import UserError

CHECKS_REFUNDS = {
    "format": "terret-controller",
    "version": 1,
    "feature_version": 1,
    "departures": ["check"],
    "inputs": [{"feature": "tool:refund"}, {"feature": "turn", "at_least": 3}],
    "hidden_weights": [[1], [1]],
    "hidden_bias": [-1],
    "output_weights": [[0, 9, 2]],
    "output_bias": [1, 0, 0],
}


def changed(**fields):
    return json.dumps(CHECKS_REFUNDS | fields).encode()


def loaded(tmp_path, content):
    (tmp_path / "controller.json").write_bytes(content)
    return load_controller(tmp_path / "controller.json")


@pytest.mark.parametrize(
    ("features", "allowed", "action"),
    [
        ({"tool:refund": 1, "turn": 3}, ("call", "check"), "check"),
        ({"tool:refund": 1, "turn": 2}, ("call", "check"), "call"),
        ({"tool:never_seen": 1, "turn": 9}, ("call", "check"), "call"),
        ({"tool:refund": 1, "turn": 3, "checks": 1}, ("call", "check"), "call"),
        ({"tool:refund": 1, "turn": 3, "doubts": 1}, ("retry", "check"), "check"),
    ],
)
def test_it_takes_the_likeliest_allowed_action_and_leaves_other_choices_to_the_rules(
    tmp_path, features, allowed, action
):
    assert loaded(tmp_path, changed()).choose(features, allowed) == action


def test_a_file_saved_again_on_windows_is_the_same_controller(tmp_path):
    saved = json.dumps(CHECKS_REFUNDS, indent=2).replace("\n", "\r\n").encode("utf-8-sig")
    assert loaded(tmp_path, saved).name == loaded(tmp_path, changed()).name
    assert loaded(tmp_path, saved).name != loaded(tmp_path, changed(hidden_bias=[0])).name


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "not JSON"),
        (changed()[:-9], "cut short"),
        (b"\x80\x04\x95pickle", "not UTF-8"),
        (b"[" * 100_000, "not JSON"),
        (b"[]", "not a file that `terret train` wrote"),
        (b" " * 5_000_000, "larger than 4 MB"),
        (changed(version=3), "version is 3"),
        (changed(feature_version=0), "feature_version is 0"),
        (changed(hidden_weights=[[1]]), "`hidden_weights` has the wrong shape"),
        (changed(output_weights=[[1, 2]]), "`output_weights` has the wrong shape"),
        (changed(output_bias=[float("nan"), 0, 0]), "output_bias"),
        (changed(hidden_bias=[10**400]), "hidden_bias"),
        (changed(hidden_bias=["1"]), "hidden_bias"),
        (changed(departures=["skip-guards"]), "departures"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_corrupt_or_mismatched_file_is_refused_with_the_reason(tmp_path, content, reason):
    with pytest.raises(UserError, match=reason):
        loaded(tmp_path, content)


@pytest.mark.parametrize("name", ["missing.json", "."])
def test_a_path_that_is_no_file_is_refused(tmp_path, name):
    with pytest.raises(UserError, match="no such file"):
        load_controller(tmp_path / name)
