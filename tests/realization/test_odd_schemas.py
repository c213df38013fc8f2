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


def doubling(levels, around):
    """Each level offers the next one twice, so there are 2 ** levels ways to the string at the bottom."""
    defs = {f"d{at}": {"anyOf": [around({"$ref": f"#/$defs/d{at + 1}"})] * 2} for at in range(levels)}
    return holding({"$ref": "#/$defs/d0"}) | {"$defs": defs | {f"d{levels}": {"type": "string"}}}


@pytest.mark.parametrize("around", [lambda ref: ref, lambda ref: {"allOf": [ref, ref]}], ids=["anyOf", "allOf"])
@pytest.mark.parametrize("more", [{}, {"unevaluatedProperties": False}], ids=["plain", "unevaluated"])
def test_a_schema_with_a_trillion_ways_through_it_still_judges(around, more):
    schema = doubling(40, around) | more
    assert not realized({"x": "text"}, schema).findings
    [found] = realized({"x": {"no": 1}}, schema).findings
    assert "`x`" in found.say


def test_so_does_a_wide_union_that_holds_itself():
    schema = {"type": "object", "anyOf": [holding({"$ref": "#"})] * 60}
    assert kinds(realized({"x": {"x": {"x": {"x": 1}}}}, schema))


def test_and_one_whose_unevaluated_keywords_multiply():
    schema = holding({"type": "integer"})
    for _ in range(30):
        schema = {"anyOf": [schema], "unevaluatedProperties": False}
    assert (kinds(realized({"x": 1}, schema)), bool(kinds(realized({"x": []}, schema)))) == ([], True)
    assert kinds(realized({"x": 1, "y": 2}, holding({}) | {"unevaluatedProperties": False})) == ["unknown-field"]
