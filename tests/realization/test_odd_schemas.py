import socket

import pytest

from tests.support.realizing import holding, kinds, realized


@pytest.mark.parametrize(
    "odd",
    [
        {"type": "int"},
        {"$ref": "#/nowhere"},
        {"$ref": "#/properties/odd"},
        {"pattern": "("},
        {"pattern": "^(?=a)"},
        {"not": {"pattern": "(?=z)"}},
        {"oneOf": [{"pattern": "(?=a)"}, {"pattern": "(?=z)"}]},
        {"required": True, "properties": 3, "items": [1], "anyOf": {}},
        "string",
        None,
    ],
)
def test_what_cannot_be_compiled_is_passed_over_and_the_rest_still_holds(odd):
    schema = holding({}, properties={"x": {"type": "integer"}, "odd": odd})
    result = realized({"x": "1", "odd": "a"}, schema)
    assert (result.draft.calls[0].parsed(), result.findings) == ({"x": 1, "odd": "a"}, ())
    assert kinds(realized({"odd": "a"}, schema)) == ["missing"]


def test_nothing_is_fetched(tmp_path):
    (tmp_path / "x.json").write_text('{"type": "null"}')
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        link = f"http://127.0.0.1:{server.getsockname()[1]}/x.json"
        fields = {"x": {"type": "integer"}, "web": {"$ref": link}, "file": {"$ref": (tmp_path / "x.json").as_uri()}}
        for more in ({}, {"$schema": link}, {"$id": link}):
            assert not realized({"x": "1", "web": 1, "file": 1}, {"properties": fields, **more}).findings
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_pattern_that_backtracks_is_still_enforced():
    assert kinds(realized({"x": "a" * 5000 + "!"}, holding({"pattern": r"^(\w+\s?)*$"}))) == ["limit"]


def test_an_older_draft_is_read_by_its_own_rules():
    schema = holding({"items": [{"type": "integer"}]}) | {"$schema": "http://json-schema.org/draft-07/schema#"}
    assert realized({"x": ["1", "2"]}, schema).draft.calls[0].parsed() == {"x": [1, "2"]}


@pytest.mark.parametrize(("leaf", "found"), [("1", []), ("many", ["type"])])
def test_a_deep_tree_of_unions_is_repaired_or_told_of(leaf, found):
    branches = [holding({"$ref": "#"}, properties={"x": {"$ref": "#"}, "tag": {"const": tag}}) for tag in range(3)]
    value = leaf
    for _ in range(40):
        value = {"x": value, "tag": 2}
    assert kinds(realized(value, {"anyOf": [*branches, {"type": "integer"}]})) == found
