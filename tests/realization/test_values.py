import json

import pytest

from terret.core.tools import Tool
from terret.layers.realization.schema import value_from_text
from tests.support.realizing import holding, kinds, realized

INTEGER, NUMBER, STRING, BOOLEAN, NULL = ({"type": name} for name in ("integer", "number", "string", "boolean", "null"))
STRINGS = {"type": "array", "items": STRING}
INTEGERS = {"type": "array", "items": INTEGER}
PET = {
    "oneOf": [
        holding(INTEGER, properties={"kind": {"const": kind}, kind: INTEGER}) | {"required": [kind]}
        for kind in ("cat", "dog")
    ]
}


@pytest.mark.parametrize(
    ("field", "given", "meant"),
    [
        (INTEGER, " -12 ", -12),
        (INTEGER, "5.0", 5),
        (INTEGER, [5], 5),
        (NUMBER, "0.5", 0.5),
        (BOOLEAN, "False", False),
        (STRING, 12345, "12345"),
        ({"enum": ["1", "2"]}, 2, "2"),
        ({"enum": [1, 2]}, "2", 2),
        ({"enum": ["ON_HOLD", "OPEN"]}, "on hold", "ON_HOLD"),
        ({"anyOf": [{"enum": ["none", "all"]}, NULL]}, "ALL", "all"),
        ({"anyOf": [INTEGER, NULL]}, "null", None),
        ({"anyOf": [INTEGER, INTEGERS]}, "5", 5),
        ({"allOf": [NUMBER, INTEGER]}, "5", 5),
        (STRINGS, "living room", ["living room"]),
        (STRINGS, "['a', 'b']", ["a", "b"]),
        (INTEGERS, '["1", 2]', [1, 2]),
        (INTEGERS, "7", [7]),
        ({"type": "array", "items": holding(INTEGER)}, '{"x": "1"}', [{"x": 1}]),
        ({"prefixItems": [INTEGER, BOOLEAN]}, ["1", "true"], [1, True]),
        ({"additionalProperties": INTEGER}, {"a b/~": "1"}, {"a b/~": 1}),
        ({"patternProperties": {"^n_": INTEGER}}, {"n_a": "1", "s": "1"}, {"n_a": 1, "s": "1"}),
        (PET, {"kind": "dog", "dog": "3"}, {"kind": "dog", "dog": 3}),
        (holding(STRING, required=False), {"x": None}, {}),
        (holding(STRING), {"X": "a"}, {"x": "a"}),
    ],
)
def test_a_value_with_one_reading_is_repaired(field, given, meant):
    result = realized({"x": given}, holding(field))
    assert result.draft.calls[0].arguments == json.dumps({"x": meant}, separators=(",", ":"))
    assert not result.findings


@pytest.mark.parametrize(
    ("field", "given"),
    [
        *(
            (INTEGER, text)
            for text in ("0.5", "007", "1,000", "1.000", "12px", "", "٣", "1_0", 2.5, True, None, [1, 2])
        ),
        *((NUMBER, text) for text in ("NaN", "1,5", "$5", "50%")),
        *((BOOLEAN, text) for text in ("yes", 2, "")),
        *((STRING, value) for value in (2.1, True, {"a": 1}, ["a", "b"])),
        *((STRINGS, text) for text in ("a, b", "a.py b.py", "ls -la", '["a", "b', "", None)),
        ({"pattern": "^A"}, "12"),
        ({"anyOf": [STRING | {"maxLength": 1}, STRINGS]}, "ab"),
        ({"enum": ["mb", "MB"]}, "Mb"),
        ({"enum": ["A", "B"]}, "A-"),
        ({"enum": ["12"]}, "1-2"),
        ({"enum": ["celsius"]}, "celcius"),
        ({"anyOf": [{"enum": ["none"]}, NULL]}, "None"),
        (holding(STRING, required=False, additionalProperties=False), {"x": "a", "X": "b"}),
    ],
)
def test_a_lossy_or_ambiguous_value_is_retried_unchanged(field, given):
    result = realized({"x": given}, holding(field))
    assert result.findings and not result.repairs
    assert result.draft.calls[0].arguments == json.dumps({"x": given})


def test_a_repair_changes_the_faulty_value_alone():
    rest = '"z":0.1000000000000000000001,"big":123456789012345678901234,"half":"\\ud83d"'
    schema = holding(INTEGER, properties={"x": INTEGER, "half": {"type": "string", "maxLength": 1}})
    assert realized(f'{{{rest},"x":"1","a":1}}', schema).draft.calls[0].arguments == f'{{{rest},"x":1,"a":1}}'


def test_types_are_found_through_recursive_references():
    node = {"type": "object", "properties": {"n": INTEGER, "next": {"anyOf": [{"$ref": "#/$defs/N"}, NULL]}}}
    schema = holding({"$ref": "#/$defs/N"}) | {"$defs": {"N": node}}
    assert realized({"x": {"next": {"next": {"n": "3"}}}}, schema).draft.calls[0].parsed() == {
        "x": {"next": {"next": {"n": 3}}}
    }


@pytest.mark.parametrize(
    "wrapped",
    [
        {"parameters": {"x": "1"}},
        {"arguments": '{"x": 1}'},
        {"name": "act", "arguments": {"arguments": {"x": 1}}},
        {"type": "function", "function": {"name": "act", "arguments": {"x": 1}}},
        {"act": {"x": 1}},
    ],
)
def test_a_wrapper_is_taken_off(wrapped):
    assert realized(wrapped, holding(INTEGER)).draft.calls[0].parsed() == {"x": 1}


@pytest.mark.parametrize("wrapped", [{"name": "other", "arguments": {"x": 1}}, {"args": {"x": 1}, "dry_run": True}])
def test_a_wrapper_that_says_more_stays(wrapped):
    assert kinds(realized(wrapped, holding(INTEGER))) == ["missing"]


def test_a_null_that_openapi_allows_is_kept():
    result = realized({"x": None}, holding({"type": "string", "nullable": True}, required=False))
    assert (result.repairs, result.findings) == ((), ())


@pytest.mark.parametrize(
    ("field", "text", "meant"),
    [
        (STRING, '  {"a": 1}\n', '  {"a": 1}\n'),
        (INTEGER, " 45 ", 45),
        (BOOLEAN, "True", True),
        (STRINGS, '["a"]', ["a"]),
        ({"type": ["string", "null"]}, "null", None),
        ({"type": ["string", "integer"]}, "007", "007"),
        ({}, "2.10", "2.10"),
        ({}, "[1]", [1]),
    ],
)
def test_the_schema_decides_the_type_of_bare_text(field, text, meant):
    assert repr(value_from_text(text, Tool("act", schema=holding(field)), "x")) == repr(meant)
