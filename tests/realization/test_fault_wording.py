import pytest
from msgspec.structs import replace

from terret.core.tools import Tool, Toolset
from terret.layers.realization.realize import realize
from tests.support.chat import call, draft_of, reply
from tests.support.realizing import holding, kinds, offering, realized

INTEGER = {"type": "integer", "minimum": 1}


@pytest.mark.parametrize(
    ("field", "arguments", "say"),
    [
        (INTEGER, {}, "`x` is required, and was not given. It must be a whole number, at least 1."),
        (INTEGER, {"x": "0.5"}, '`x` was "0.5", but must be a whole number, at least 1.'),
        (INTEGER, {"x": "-2"}, "`x` was -2, but must be at least 1."),
        (INTEGER, {"x": 1, "y": 2}, "There is no field `y`. The fields are: x."),
        ({"enum": ["low", "high"]}, {"x": "P3"}, '`x` was "P3", but must be one of "low", "high".'),
        ({"const": 3}, {"x": 4}, "`x` was 4, but must be exactly 3."),
        (
            {"anyOf": [INTEGER, {"type": "null"}]},
            {"x": "many"},
            '`x` was "many", but must be a whole number, at least 1 or null.',
        ),
        ({"anyOf": [INTEGER, {"type": "null"}]}, {"x": 0}, "`x` was 0, but must be at least 1."),
        (
            {"items": holding({"pattern": "^A"})},
            {"x": [{"x": "b"}]},
            '`x[0].x` was "b", but must be text that matches ^A.',
        ),
        (
            {"type": "array", "items": {"type": "string"}},
            {"x": "a, b"},
            '`x` was "a, b", but must be a list, each item a string.',
        ),
        ({"not": {"const": 1}}, {"x": 1}, '`x` was 1, but must be within the rule {"not":{"const":1}}.'),
        (
            {"oneOf": [{"minimum": 0}, {"maximum": 5}]},
            {"x": 1},
            '`x` was 1, but must be within the rule {"oneOf":[{"minimum":0},{"maximum":5}]}.',
        ),
    ],
)
def test_a_finding_names_the_field_what_was_given_and_what_is_allowed(field, arguments, say):
    (finding,) = realized(arguments, holding(field, additionalProperties=False)).findings
    assert (finding.say, finding.call, finding.effect) == (say, 0, "retry")


def test_findings_stay_short_however_much_is_wrong():
    findings = realized({"x": ["y" * 500] * 60}, holding({"items": INTEGER})).findings
    assert 0 < sum(len(finding.say) for finding in findings) < 1000


def test_a_format_binds_only_when_a_contract_demands_it():
    schema, draft = holding({"format": "email"}), draft_of(reply(None, call("act", {"x": "kim"})))
    assert realize(draft, offering(schema)).findings == ()
    contracted = replace(offering(schema), tools=Toolset([Tool("act", schema=schema, demands=schema)]))
    assert kinds(realize(draft, contracted)) == ["limit"]
