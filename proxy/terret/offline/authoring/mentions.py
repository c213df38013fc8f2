"""Where a policy names a tool or an argument."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from terret.policy.cel.syntax import Node, parse
from terret.policy.document import Sections
from terret.policy.expressions import Expression, Template
from terret.policy.patterns import Glob

Keys = tuple[str | int, ...]
Source = Expression | Template | None

_TAKE_TOOLS = {"called": 1, "called_since": 2, "since": 1, "count": 1}
"""How many of a function's first arguments are tools."""


class ToolMention(Struct, frozen=True):
    """A list of tools. One policy may serve several agents, so not all of a list need be on offer."""

    at: Keys
    tools: tuple[Glob, ...]


class ArgumentMention(Struct, frozen=True):
    at: Keys
    tools: tuple[Glob, ...]
    names: frozenset[str]
    """Dotted paths."""
    optional: frozenset[str] = frozenset()
    """Those that the expression can do without."""


Mention = ToolMention | ArgumentMention


def mentions(sections: Sections) -> Iterator[Mention]:
    yield from _in_contract(sections)
    yield from (ToolMention(("tool_classes", name), (Glob(name),)) for name in sections.tool_classes)
    yield ToolMention(("untrusted",), tuple(tool for tool in sections.untrusted if not tool.source.startswith("!")))
    yield ToolMention(("match", "any_tool"), sections.match.any_tool)
    yield ToolMention(("regulation", "polling"), sections.regulation.polling)
    for name, sources in sections.facts.items():
        for at, source in enumerate(sources):
            yield from _in_rule(("facts", name, at), source, "from", source.tools, ("each", "when", "key", "value"))
    for key in ("outcomes", "remedies", "notes"):
        for at, rule in enumerate(getattr(sections.regulation, key)):
            yield from _in_rule(("regulation", key, at), rule, "tool", rule.tool, ("when", "say"))
    for at, guard in enumerate(sections.guards):
        yield from _in_rule(("guards", at), guard, "tool", guard.tool, ("when", "require", "say", "reply"))
    yield from _in_rewrites(sections)
    yield from _in_steering(sections)
    guarded = tuple(tool for rules in (sections.guards, sections.rewrites) for rule in rules for tool in rule.tool)
    for name, expression in sections.let.items():
        yield from _in_source(("let", name), expression, guarded)


def _in_contract(sections: Sections) -> Iterator[Mention]:
    yield ToolMention(("contract", "hide"), sections.contract.hide)
    for name, terms in sections.contract.tools.items():
        at, tools = ("contract", "tools", name), (Glob(name),)
        yield ToolMention(at, tools)
        for path, parameter in terms.parameters.items():
            yield ArgumentMention((*at, "parameters", path), tools, frozenset([path]))
            yield from _in_source((*at, "parameters", path, "snap"), parameter.snap, tools)


def _in_rewrites(sections: Sections) -> Iterator[Mention]:
    for at, rule in enumerate(sections.rewrites):
        yield from _in_rule(("rewrites", at), rule, "tool", rule.tool, ("when",))
        for path, expression in rule.set.items():
            yield ArgumentMention(("rewrites", at, "set", path), rule.tool, frozenset([path]), frozenset([path]))
            yield from _in_source(("rewrites", at, "set", path), expression, rule.tool)


def _in_steering(sections: Sections) -> Iterator[Mention]:
    for at, rule in enumerate(sections.steering):
        yield ToolMention(("steering", at, "only"), rule.only or ())
        for tool, choices in rule.narrow.items():
            yield ToolMention(("steering", at, "narrow", tool), (Glob(tool),))
            yield ArgumentMention(("steering", at, "narrow", tool), (Glob(tool),), frozenset(choices))
        for path, expression in rule.expressions():
            yield from _in_source(("steering", at, *path), expression, ())


def _in_rule(at: Keys, rule: object, key: str, tools: tuple[Glob, ...], sources: Iterable[str]) -> Iterator[Mention]:
    yield ToolMention((*at, key), tools)
    for source in sources:
        yield from _in_source((*at, source), getattr(rule, source, None), tools or (Glob("*"),))


def _in_source(at: Keys, source: Source, tools: tuple[Glob, ...]) -> Iterator[Mention]:
    expressions = source.expressions if isinstance(source, Template) else [source] if source else []
    nodes = [node for expression in expressions for node in _nodes(parse(expression.source))]
    calls = [node for node in nodes if node.kind in ("function", "method")]
    optional = {_argument(call.children[0]) for call in calls if call.value in ("has", "orValue", "known")}
    yield ArgumentMention(at, tools, frozenset(filter(None, map(_argument, nodes))), frozenset(optional))
    for call in calls:
        named = [tuple(map(Glob, _texts(child))) for child in call.children[: _TAKE_TOOLS.get(call.value, 0)]]
        yield from (ToolMention(at, each) for each in named)
        if call.value == "called" and len(call.children) == 2:
            same = frozenset(_texts(call.children[1]))
            yield ArgumentMention(at, named[0], same)
            if call.children[1].kind != "map":
                yield ArgumentMention(at, tools, same)


def _nodes(node: Node) -> Iterator[Node]:
    yield node
    for child in node.children:
        yield from _nodes(child)


def _argument(node: Node) -> str:
    """`a.b` for `args.a.b`, and "" for anything else."""
    keys = []
    while node.kind == "operator" and node.value == "[]" and node.children[1].kind == "constant":
        node, key = node.children
        keys += _texts(key)
    return ".".join(reversed(keys)) if (node.kind, node.value) == ("name", "args") else ""


def _texts(node: Node) -> list[str]:
    """The strings of a constant or a list, or the keys of a map."""
    items = node.children[::2] if node.kind == "map" else node.children if node.kind == "list" else (node,)
    return [item.value for item in items if item.kind == "constant" and isinstance(item.value, str)]
