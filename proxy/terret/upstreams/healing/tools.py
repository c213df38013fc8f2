"""Finding the schemas in a request's tools, in any dialect, and fitting each to the server."""

from typing import Any

from msgspec import Raw

from terret.core.jsontext import JsonObject, dumps, loads
from terret.core.lru import Lru
from terret.core.request import Document
from terret.dialects.loose import mapping, mappings
from terret.upstreams.healing.mending import Mending
from terret.upstreams.healing.profiles import SCHEMA_DEMANDS, Demand
from terret.upstreams.healing.schemas import SchemaFitter

_FITTED: Lru[tuple[bytes, Demand, str], bytes] = Lru(8_000_000)
"""Every turn sends the same tools again. Empty for a list that needs no change."""


def with_fitting_schemas(document: Document, mending: Mending) -> bytes | None:
    """The request's body with other schemas, or None if the server takes them as they are."""
    name = "tools" if "tools" in document.fields else "functions"
    if name not in document.fields or not mending.demands & SCHEMA_DEMANDS:
        return None
    listed = bytes(document.fields[name])
    key = listed, mending.demands, mending.wording.say("healing.schema")
    if (fitted := _FITTED.get(key)) is None:
        tools = loads(listed, exact=True)
        fitted = dumps(tools) if _fit_each(tools, mending) else b""
        _FITTED.put(key, fitted, len(listed) + len(fitted) + 200)
    if not fitted:
        return None
    mending.did("schema")
    return dumps({**document.fields, name: Raw(fitted)})


def _fit_each(tools: Any, mending: Mending) -> int:
    """Change the tools in place, those in a namespace too, and count the changes."""
    return sum(
        _fit(mapping(tool.get("function")) or tool, mending) + _fit_each(tool.get("tools"), mending)
        for tool in mappings(tools)
    )


def _fit(definition: JsonObject, mending: Mending) -> bool:
    key = "input_schema" if "input_schema" in definition else "parameters"
    schema = definition.get(key)
    if not isinstance(schema, dict) or (not schema and key == "parameters"):  # it stands for no parameters
        return False
    fitted = SchemaFitter(schema, mending.demands, mending.wording).fitted()
    if fitted == schema:
        return False
    definition[key] = fitted
    if definition.get("strict"):  # a loosened schema does not meet the rules of strict mode
        definition["strict"] = False
    return True
