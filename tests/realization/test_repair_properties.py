import json

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from terret.core.findings import CUT_OFF
from terret.layers.realization.lenient_json import CutOffError, read_value, read_whole
from terret.layers.realization.realize import realize
from tests.support.chat import call, cases, context_of, draft_of, reply
from tests.support.realizing import holding, kinds, offering, realized

quick = settings(derandomize=True, deadline=None, max_examples=60, database=None)

TEXT = st.text("ab_ 1.,'\"\\{}[]/*\né😀\ud83d`", max_size=6)
FLOATS = st.floats(allow_nan=False, allow_infinity=False)
SCALARS = st.none() | st.booleans() | st.integers() | FLOATS | TEXT
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=4)
OBJECTS = st.dictionaries(TEXT, VALUES, max_size=3)


def leaf(schema, values, slips):
    return values.flatmap(lambda value: st.tuples(st.just(schema), st.just(value), st.sampled_from(slips(value))))


def grown(inner):
    """From a schema, a value that fits it and a slip of that value, the same one level up."""

    def ways(part):
        schema, value, slip = part
        closed = holding(schema, additionalProperties=False)
        return st.sampled_from(
            [
                ({"type": "array", "items": schema}, [value], [slip]),
                ({"type": "array", "items": schema}, [value], json.dumps([slip])),
                ({"anyOf": [schema, {"type": "null"}]}, value, slip),
                (closed, {"x": value}, {"X": slip}),
                (closed, {"x": value}, json.dumps({"x": slip})),
            ]
        )

    return inner.flatmap(ways)


SLIPS = st.recursive(
    leaf({"type": "integer"}, st.integers(), lambda value: [value, str(value)])
    | leaf({"type": "number"}, FLOATS, lambda value: [value, repr(value)])
    | leaf({"type": "boolean"}, st.booleans(), lambda value: [str(value), json.dumps(value)])
    | leaf({"enum": ["on_hold", "open"]}, st.just("on_hold"), lambda _: ["On Hold", "onHold"])
    | leaf({"type": "string"}, TEXT, lambda value: [value]),
    grown,
    max_leaves=4,
)


@settings(quick, max_examples=40)
@given(OBJECTS, st.sampled_from([None, 1]))
def test_every_proper_prefix_of_an_object_is_cut_off(value, indent):
    text, context = json.dumps(value, indent=indent), offering(None)
    for end in range(1, len(text)):
        assert kinds(realize(draft_of(reply(None, call("act", text[:end]))), context)) == [CUT_OFF]


@quick
@given(OBJECTS)
def test_json_and_python_are_read_as_their_own_parsers_read_them(value):
    for text in (json.dumps(value), repr(value)):
        assert json.dumps(read_whole(text)) == json.dumps(value)
        assert read_value(f"x {text}}}", 1)[1] == len(text) + 2
        with pytest.raises(CutOffError):
            read_value(text[:-1])


@quick
@given(SLIPS)
def test_a_valid_call_is_the_same_object(slip):
    schema, value, _ = slip
    draft = draft_of(reply(None, call("act", {"x": value})))
    result = realize(draft, offering(holding(schema)))
    assert result.draft is draft and not result.repairs and not result.findings


@quick
@given(SLIPS)
def test_a_slip_is_repaired_to_the_value_that_was_meant(slip):
    schema, value, written = slip
    result = realized({"x": written}, holding(schema))
    assert json.dumps(json.loads(result.draft.calls[0].arguments)) == json.dumps({"x": value})


@settings(quick, max_examples=150)
@given(SLIPS, VALUES, st.booleans())
def test_repair_is_idempotent_and_agrees_with_the_reference_validator(slip, other, fitting):
    schema = holding(slip[0])
    first = realized(repr({"x": slip[2] if fitting else other}), schema)
    valid = jsonschema.Draft202012Validator(schema).is_valid(json.loads(first.draft.calls[0].arguments))
    assert valid == (not first.findings)
    second = realize(first.draft, offering(schema))
    assert second.draft is first.draft and second.findings == first.findings


@pytest.mark.parametrize(
    "case", [case for case in cases("calls") if "message" in case["replies"][0]], ids=lambda case: case["id"]
)
def test_each_case_is_repaired_retried_or_left_alone(case):
    draft, expect = draft_of(case["replies"][0]), case["expect"]
    result = realize(draft, context_of(case["request"]))
    assert bool(result.findings) == (expect["outcome"] == "retry")
    assert (result.draft is draft and not result.repairs) or expect["outcome"] != "unchanged"
    if not result.findings:
        calls = [{"name": one.name, "arguments": json.loads(one.arguments)} for one in result.draft.calls]
        assert json.dumps(calls, sort_keys=True) == json.dumps(expect["calls"], sort_keys=True)
