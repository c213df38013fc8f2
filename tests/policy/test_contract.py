import json
from functools import partial

import pytest

from terret.core.edits import Retool, SystemNote
from terret.core.messages import Call, Draft
from terret.layers.contract import adjust_call, contract_edits, contract_findings, contracted
from terret.layers.realization.realize import realize
from tests.support.chat import step, tool, user
from tests.support.policies import context_under

LEG = {"type": "object", "properties": {"date": {"type": "string"}}}
PROPERTIES = {
    "id": {"type": "string", "description": "The order.", "pattern": "^.{2,}$"},
    "amount": {"type": "integer", "maximum": 50},
    "cabin": {"type": "string", "enum": ["economy", "business", "first"]},
    "tags": {"type": "array", "items": {"type": "string"}},
    "legs": {"type": "array", "items": LEG},
    "back": {"$ref": "#/$defs/leg"},
    "seat": {"type": ["string", "null"]},
}
BOOK = tool("book", PROPERTIES, description="Book it.", **{"$defs": {"leg": LEG}})
STRICT = {"type": "function", "function": {**BOOK["function"], "strict": True}}
POLICY = """
facts:
  order: {from: list_orders, each: result, key: item}
contract:
  system: Be exact.
  hide: admin_*
  tools:
    book:
      note: Ask first.
      aliases: [reserve, search]
      parameters:
        id: {note: As listed., pattern: '^\\S+$', aliases: [ref, number], snap: facts.order}
        amount: {minimum: 1, maximum: 100, required: true}
        cabin: {enum: [economy, business, cargo], values: {economy: [coach, main cabin]}}
        tags: {max_items: 2, max_length: 3}
        legs.date: {format: date, aliases: day}
        back.date: {min_length: 10}
        seat: {enum: [aisle, window]}
"""


def context(book=BOOK, *history):
    return context_under(POLICY, [user("Book it."), *history], [book, tool("admin_wipe"), tool("search")])


def realized(under, arguments, name="book"):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    draft = Draft(calls=(Call("call_1", name, text, origin=0),), finish="calls")
    return realize(draft, under, partial(adjust_call, context=under))


def test_the_model_is_told_the_notes_and_the_tighter_schema():
    under = context()
    assert contract_edits(under) == [SystemNote("Be exact.", "contract"), Retool(under.tools, "contract")]
    book, told = under.tools["book"], under.tools["book"].schema["properties"]
    assert list(under.tools) == ["book", "search"]
    assert book.description == 'Book it.\n\nAsk first.\n\nback.date: Must fit {"minLength":10}.'
    assert told["id"]["description"] == 'The order.\n\nAs listed.\n\nMust fit {"pattern":"^\\\\S+$"}.'
    assert (told["amount"], book.schema["required"]) == ({"type": "integer", "maximum": 50, "minimum": 1}, ["amount"])
    assert told["cabin"]["enum"] == ["economy", "business"]
    assert told["tags"] == {"type": "array", "items": {"type": "string", "maxLength": 3}, "maxItems": 2}
    assert under.request.tools["book"].schema == BOOK["function"]["parameters"]


def test_a_strict_schema_gains_no_keyword_that_a_server_might_refuse():
    schema = context(STRICT).tools["book"].schema
    assert schema["required"] == []
    assert schema["properties"]["amount"] == {
        **PROPERTIES["amount"],
        "description": 'Must fit {"minimum":1,"maximum":100}.',
    }
    assert schema["properties"]["back"] == PROPERTIES["back"]


@pytest.mark.parametrize("book", [BOOK, STRICT], ids=["loose", "strict"])
@pytest.mark.parametrize(
    ("key", "good", "bad"),
    [
        ("amount", 1, 0),
        ("id", "A1", "A 1"),
        ("cabin", "business", "first"),
        ("tags", ["a", "b"], ["a", "b", "c"]),
        ("tags", ["abc"], ["abcd"]),
        ("legs", [{"date": "2024-02-29"}], [{"date": "2024-02-29"}, {"date": "2023-02-29"}]),
        ("back", {"date": "2024-02-29"}, {"date": "soon"}),
        ("seat", None, "roof"),
    ],
)
def test_every_limit_is_enforced_and_the_fault_is_named(book, key, good, bad):
    under = context(book)
    assert not realized(under, {"amount": 5, key: good}).findings
    (finding,) = realized(under, {"amount": 5, key: bad}).findings
    assert key in finding.say


@pytest.mark.parametrize("book", [BOOK, STRICT], ids=["loose", "strict"])
def test_a_parameter_can_be_made_required(book):
    assert "amount" in realized(context(book), {}).findings[0].say


def test_tools_that_the_contract_does_not_touch_are_the_same_object():
    untouched, touched = context_under(POLICY, tools=[tool("search")]), context()
    assert untouched.tools is untouched.request.tools
    assert contracted(touched.request.tools, touched.rules) is touched.tools


def test_a_hidden_tool_is_not_called_unless_the_client_demands_it():
    under, draft = context(), Draft(calls=(Call("call_1", "admin_wipe", "{}"),))
    assert realized(under, {}, "admin_wipe").findings
    assert [finding.kind for finding in contract_findings(draft, context_under(POLICY))] == ["hidden-tool"]
    assert "admin_wipe" in contracted(under.request.tools, under.rules, frozenset({"admin_wipe"}))


def test_aliases_change_their_own_name_or_value_and_nothing_else():
    written = '{"ref":"A1","amount":5,"cabin":"Main Cabin","legs":[{"day":"2024-05-01"}],"n":0.10000000000000000001}'
    call, repairs = adjust_call(Call("c", "reserve", written), context())
    meant = written.replace("ref", "id").replace("Main Cabin", "economy").replace("day", "date")
    assert (call, [repair.kind for repair in repairs]) == (Call("c", "book", meant), ["alias"] * 4)
    assert adjust_call(call, context()) == (call, [])


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("search", '{"ref": "A1"}'),
        ("book", '{"id": "A1", "ref": "A2"}'),
        ("book", '{"number": "A1", "ref": "A2"}'),
        ("book", '{"ref": "A1", "amount": 1, "amount": 2}'),
    ],
)
def test_an_alias_with_two_readings_is_left_alone(name, arguments):
    assert adjust_call(Call("c", name, arguments), context()) == (Call("c", name, arguments), [])


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        *[("w123", "#W123"), (" W-123 ", "#W123"), ("gift card 7", "gift_card_7"), ("1 23", "1-23")],
        *[(value, value) for value in ("W124", "W12", "12-3", "123", "ab", "Ab", "-5", "")],
    ],
)
def test_a_value_snaps_only_to_the_one_known_value_that_it_spells(written, meant):
    under = context(BOOK, *step("list_orders", {}, ["#W123", "gift_card_7", "1-23", "Ab", "aB", "5"]))
    call, _ = adjust_call(Call("c", "book", json.dumps({"id": written})), under)
    assert call.parsed() == {"id": meant}
