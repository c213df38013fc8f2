"""The tool that a name means, once what the model's chat format added to it is taken off."""

import re
from collections.abc import Iterator

from terret.core.tools import Toolset
from terret.layers.realization.spelling import spelt_like

_LONGEST = 400
_OPENING = re.compile(
    r"(?:[\s\"'`]|(?:assistant)?<\|channel\|>(?:commentary|analysis)|<[^<>]*+>|\[TOOL_CALLS\]|<?function="
    r"|(?:assistant ?)?(?:commentary )?to=|name=|call:)*+"
)
# What follows a name may be dropped only if it can hold no argument.
_CLOSING = re.compile(
    r"(?:[\"'`>]|\s(?:json|code|commentary)?|\(\)|\[ARGS\]|\[CALL_ID\]\w*+"
    r"|<\|(?:channel|constrain|start)\|>[\w .=]*+|<[^<>=]*+>?)++\Z"
)
_NAMESPACE = re.compile(r"(?:functions?|tools?|default_api)(?:[./:]|__)|functions_|default_api_|mcp_++", re.IGNORECASE)
_COUNTER = re.compile(r":\d++\Z")
_GLUED_CHANNEL = re.compile(r"(?<=[a-z0-9])commentary(?:json)?\Z")
"""What is left of `<|channel|>commentary` where the server drops special tokens."""
_SERVER = re.compile(r"__|[./:]")


def resolve(name: str, tools: Toolset) -> str | None:
    """The one tool on offer that this name is a spelling of."""
    if name in tools:
        return name
    if len(name) > _LONGEST:
        return None
    for bare in _barer(name):
        if bare in tools:
            return bare
        if fits := spelt_like(bare, tools) or spelt_like(bare.replace(".", "_"), tools):
            return fits[0] if len(fits) == 1 else None
    fits = qualified(name, tools)
    return fits[0] if len(fits) == 1 else None


def qualified(name: str, tools: Toolset) -> list[str]:
    """The tools that have this very name behind the name of their server, as `mcp__wiki__search` has `search`."""
    bare = list(_barer(name[:_LONGEST]))[-1]
    return [tool for tool in tools if bare and any(tool[cut.end() :] == bare for cut in _SERVER.finditer(tool))]


def _barer(name: str) -> Iterator[str]:
    """The name, then the name with each layer of wrapping gone."""
    opening = _OPENING.match(name)
    name = _CLOSING.split(name[opening.end() if opening else 0 :], maxsplit=1)[0].strip()
    yield name
    yield (name := _COUNTER.sub("", name))
    while namespace := _NAMESPACE.match(name):
        yield (name := name[namespace.end() :])
    yield (name := _GLUED_CHANNEL.sub("", name))
    # A server that repeats the name in every delta leaves it doubled.
    if 2 < (period := (name + name).find(name, 1)) < len(name):
        yield name[:period]
