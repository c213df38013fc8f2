"""A server gets a schema that it takes, and every call that the client's schema allows still fits it."""

import json

import jsonschema_rs
import pytest

from terret.core.wording import Wording
from terret.dialects.healing import HealingContext
from terret.dialects.parsing import document_of
from terret.dialects.registry import DIALECTS
from terret.upstreams.healing.profiles import PROFILES
from terret.upstreams.healing.schemas import with_fitting_schemas
from tests.support.chat import tool

TEXT = {"type": "string"}
SHAPES = {
    "chat": lambda schema: {"type": "function", "function": {"name": "f", "parameters": schema}},
    "messages": lambda schema: {"name": "f", "input_schema": schema},
    "responses": lambda schema: {"type": "namespace", "tools": [{"name": "f", "parameters": schema}]},
}


def taking(**properties):
    return {"type": "object", "properties": properties}


def sent(profile, tools, dialect="chat"):
    document = document_of(DIALECTS[dialect], json.dumps({"tools": tools}).encode())
    body = with_fitting_schemas(document, HealingContext(PROFILES[profile], Wording()))
    return body and json.loads(body)["tools"]


def fitted(profile, schema):
    return sent(profile, [SHAPES["chat"](schema)])[0]["function"]["parameters"]


def undescribed(value):
    if isinstance(value, dict):
        return {key: undescribed(inner) for key, inner in value.items() if key != "description"}
    return list(map(undescribed, value)) if isinstance(value, list) else value


@pytest.mark.parametrize("dialect", SHAPES)
def test_an_array_gets_items_in_every_dialect(dialect):
    given, wanted = ({"anyOf": [{"type": ["array", "null"], **items}]} for items in ({}, {"items": {}}))
    assert sent("openai", [SHAPES[dialect](taking(a=given))], dialect) == [SHAPES[dialect](taking(a=wanted))]


@pytest.mark.parametrize("profile", ["openai", "anthropic", "gemini"])
def test_alternatives_at_the_top_become_one_object_that_takes_each(profile):
    move = taking(do={"const": "move"}, to=TEXT) | {"required": ["do", "to"], "additionalProperties": False}
    stop = taking(do={"const": "stop"}) | {"required": ["do"]}
    schema = fitted(profile, {"oneOf": [{"$ref": "#/$defs/move"}, stop], "$defs": {"move": move}})
    assert ("oneOf" in schema, schema["type"], schema["required"]) == (False, "object", ["do"])
    assert list(schema["properties"]) == ["do", "to"] and "oneOf" in schema["description"]
    assert all(jsonschema_rs.is_valid(schema, good) for good in ({"do": "stop"}, {"do": "move", "to": "a"}))


@pytest.mark.parametrize(
    ("profile", "given", "wanted"),
    [
        ("anthropic", {"type": "array", "items": [TEXT]}, {"type": "array", "prefixItems": [TEXT]}),
        ("anthropic", {"minimum": 0, "exclusiveMinimum": True}, {"exclusiveMinimum": 0}),
        ("ollama", TEXT | {"required": True}, TEXT),
        ("ollama", True, {}),
        ("llamacpp", TEXT | {"pattern": r"\S"}, TEXT),
        ("llamacpp", TEXT | {"pattern": r"^\d+$", "minLength": 1, "maxLength": 65536}, TEXT | {"minLength": 1}),
        ("gemini", {"type": ["string", "null"], "format": "uri"}, TEXT | {"nullable": True}),
        ("gemini", {"type": "integer", "enum": [1, 2], "exclusiveMinimum": 0}, {"type": "integer"}),
        ("gemini", {"const": "a"}, TEXT | {"enum": ["a"]}),
        ("gemini", TEXT | {"enum": ["", "a"]}, TEXT),
        ("gemini", {"$ref": "#"}, taking(a={"type": "object"})),
    ],
)
def test_what_a_server_refuses_is_taken_out(profile, given, wanted):
    assert undescribed(fitted(profile, taking(a=given))) == taking(a=wanted)


@pytest.mark.parametrize("profile", PROFILES)
def test_a_sound_schema_is_left_alone_though_its_names_are_keywords(profile):
    properties = {"anyOf": TEXT, "pattern": TEXT | {"pattern": "^[a-z]+$"}, "items": {"default": {"type": "array"}}}
    assert sent(profile, [tool("f", properties, ["anyOf"]), {"type": "web_search"}, 7]) is None


def test_references_cannot_blow_a_schema_up():
    levels = {f"d{at}": taking(**{key: {"$ref": f"#/$defs/d{at + 1}"} for key in "ab"}) for at in range(60)}
    assert len(json.dumps(fitted("gemini", taking(a={"$ref": "#/$defs/d0"}) | {"$defs": levels}))) < 50_000
