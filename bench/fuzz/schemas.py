"""What reads a client's schema, or a policy's pattern, to check a call or to fit it to a server."""

import json
import re
from contextlib import suppress
from random import Random

from bench.fuzz import mutation
from terret.core.wording import Wording
from terret.dialects.healing import Demand
from terret.layers.grammar_pattern import grammar_pattern
from terret.layers.grammar_schema import grammar_schema, narrowed
from terret.layers.realization.schema import schema_of
from terret.layers.realization.schema_errors import faults
from terret.policy.patterns import Pattern, SourceError
from terret.upstreams.healing.schemas import _SchemaFitter

_NODE = {"$ref": "#/$defs/node"}
_SCHEMA = {
    "type": "object",
    "properties": {
        "tree": _NODE,
        "when": {"type": ["string", "null"], "format": "date", "pattern": "^\\d+", "maxLength": 5000},
        "pair": {"type": "array", "prefixItems": [{"enum": [1, "a"]}], "items": False},
        "kind": {"oneOf": [{"const": "a"}, {"allOf": [{"type": "number", "exclusiveMinimum": 0}]}]},
    },
    "required": ["tree"],
    "unevaluatedProperties": False,
    "$defs": {"node": {"anyOf": [{"type": "integer"}, {"type": "object", "properties": {"left": _NODE}}]}},
}
_VALUE = {"tree": {"left": {"left": 1}}, "when": "2031", "pair": [1], "kind": "a"}
_PATTERNS = [r"(?i)^select [^;]*$", r"^(go to|take) \w+ \d{1,3}$", r"^[a-z\-é]+(?:\.json|\x41)?|^\pL\b.*?"]


def tool_schemas(random: Random) -> None:
    body, value = mutation.tree(random, _SCHEMA), mutation.tree(random, _VALUE)
    before, schema = json.dumps(body), schema_of(body)
    assert schema.accepts(value) != bool(faults(value, schema, Wording())), "whatever is refused is explained"
    json.dumps(narrowed(grammar_schema(body), ["when"], {"enum": ["1"]}))
    demands = Demand(random.getrandbits(len(Demand)))
    json.dumps(_SchemaFitter(body, demands, Wording()).fitted())
    assert json.dumps(body) == before, "the client's schema is shared, and is left as it was"


def grammar_patterns(random: Random) -> None:
    with suppress(SourceError):
        source = Pattern(mutation.text(random, _PATTERNS)).source
        if (converted := grammar_pattern(source)) is not None:
            re.compile(converted)
