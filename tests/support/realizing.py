"""One call to one tool, put through realization."""

from terret.layers.realization.realize import realize
from tests.support.chat import call, context_of, draft_of, reply, user


def offering(schema, name="act", **request):
    tools = [{"type": "function", "function": {"name": name, "parameters": schema}}]
    return context_of({"messages": [user("Go.")], "tools": tools, **request})


def realized(arguments, schema=None, finish=None):
    return realize(draft_of(reply(None, call("act", arguments), finish=finish)), offering(schema))


def holding(field, required=True, **schema):
    """A schema with the one field `x`."""
    return {"type": "object", "properties": {"x": field}, "required": ["x"] * required, **schema}


def kinds(result):
    return [finding.kind for finding in result.findings]
