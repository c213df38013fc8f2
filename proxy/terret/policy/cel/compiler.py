"""From a syntax tree to a closure."""

from collections.abc import Mapping
from typing import Any

from terret.policy.cel.evaluation import (
    LOOPS,
    Code,
    binding,
    call,
    charged,
    fallback,
    junction,
    loop,
    presence,
    run,
)
from terret.policy.cel.functions import FUNCTIONS, TAKE_PATTERNS, Function
from terret.policy.cel.syntax import Node
from terret.policy.cel.values import OPERATORS, EvaluationError, MissingError, UnknownError, kind, select, truth
from terret.policy.patterns import Pattern, SourceError
from terret.policy.plugins.functions import PLUGINS, PluginError, PluginFunction
from terret.policy.problems import suggestion

MAX_LOOPS = 4
"""Loops inside one another."""

_ABSENCES = {"has": MissingError, "known": UnknownError}
BUILT_IN_NAMES = frozenset({*FUNCTIONS, *LOOPS, *_ABSENCES, "orValue"})
_NOT_STEPS = (Node("name", "args"), Node("name", "facts"))
_TYPES = {"int": "number", "double": "number", **{name: name for name in ("number", "string", "bool", "list", "map")}}


class Compiler:
    def __init__(self, functions: Mapping[str, Function]) -> None:
        self._scoped = functions
        """Functions that are given the scope before their arguments."""
        self.reads: set[tuple[str, str]] = set()
        """Each variable that is read, with the field taken from it or "" for the whole."""
        self.consults: set[str] = set()
        """The async plug-in functions that are called."""
        self.queries = False
        """A function is called that is given the scope."""
        self.calls_plugins = False
        self._bound: list[str] = []
        self._loops = 0

    def compile(self, tree: Node) -> Code:
        return self._code(self._folded(tree))

    def _folded(self, node: Node) -> Node:
        """With its constant parts, such as `duration('24h')`, worked out once."""
        node = Node(node.kind, node.value, tuple(map(self._folded, node.children)))
        if node.kind in ("constant", "name") or any(child.kind != "constant" for child in node.children):
            return node
        if node.kind in ("function", "method") and node.value not in FUNCTIONS:
            return node
        try:
            return Node("constant", run(self._code(node), {}))
        except EvaluationError as error:
            if node.kind in ("function", "method"):
                raise SourceError(f"This can never be evaluated: {error}.") from None
            return node

    def _code(self, node: Node) -> Code:
        if node.kind == "constant":
            value = node.value
            return lambda _: value
        if node.kind == "name" or _selects(node):
            return self._selection(node)
        if node.kind == "operator":
            return self._operator(node.value, node.children)
        if node.kind in ("function", "method"):
            return self._macro(node.value, node.children) or self._call(node.value, node.children)
        items = [self._code(child) for child in node.children]
        if node.kind == "list":
            return lambda frame: [item(frame) for item in items]
        return lambda frame: _map([item(frame) for item in items])

    def _selection(self, node: Node) -> Code:
        keys: tuple[str, ...] = ()
        while _selects(node):
            node, keys = node.children[0], (node.children[1].value, *keys)
        name = node.value
        if node.kind != "name":
            holder = self._code(node)
            return lambda frame: select(holder(frame), keys)
        if name in self._bound:
            slot = len(self._bound) - 1 - self._bound[::-1].index(name)
            return lambda frame: select(frame[slot], keys)
        if name in _TYPES:
            return lambda _: select(_TYPES[name], keys)
        self.reads.add((name, keys[0] if keys else ""))
        return lambda frame: select(frame.scope[name], keys)

    def _operator(self, sign: str, operands: tuple[Node, ...]) -> Code:
        codes = [self._code(operand) for operand in operands]
        left, right = codes[0], codes[-1]
        if sign in ("&&", "||"):
            return junction(sign == "||", left, right)
        if sign == "?:":
            return lambda frame: codes[1](frame) if truth(left(frame)) else right(frame)
        apply, constant = OPERATORS[sign], operands[-1].value
        if len(codes) == 1:
            return lambda frame: apply(left(frame))
        if sign == "+":
            return lambda frame: charged(apply(left(frame), right(frame)), frame)
        if operands[1].kind == "constant":
            return lambda frame: apply(left(frame), constant)
        if sign == "in":
            return lambda frame: apply(left(frame), charged(right(frame), frame))
        return lambda frame: apply(left(frame), right(frame))

    def _call(self, name: str, arguments: tuple[Node, ...]) -> Code:
        function = self._scoped.get(name) or FUNCTIONS.get(name)
        if function is None and name in PLUGINS:
            return self._plugin_call(PLUGINS[name], arguments)
        if function is None:
            fix = suggestion(name, [*self._scoped, *BUILT_IN_NAMES, *PLUGINS])
            if not (PLUGINS or name in BUILT_IN_NAMES):
                fix = f"{fix} If it is a plug-in's, name the folder with --plugins.".lstrip()
            raise SourceError(f"There is no function `{name}` with these arguments.", fix)
        if len(arguments) not in function.arity:
            raise SourceError(f"`{name}` has the wrong number of arguments.", f"It takes ({function.takes}).")
        if name in TAKE_PATTERNS and arguments and (pattern := arguments[TAKE_PATTERNS[name]]).kind == "constant":
            Pattern(str(pattern.value))
        self.queries |= name in self._scoped
        kinds = zip(arguments, function.takes.split(), strict=False)
        codes = [self._text(argument) if takes == "string" else self._code(argument) for argument, takes in kinds]
        if function.consults:
            self.consults.add(name)
        code = call(name, function, codes, scoped=name in self._scoped)
        # Other functions are charged for what they are given, but this one makes a long list from a number.
        return (lambda frame: charged(code(frame), frame)) if name == "range" else code

    def _text(self, node: Node) -> Code:
        """An argument that must be text. A step's `result` then stands for its `text`, if it was read as data."""
        code = self._code(node)
        if node == Node("name", "result") and "result" not in self._bound:
            return lambda frame: _as_written(code(frame), frame.scope)
        if _selects(node) and node.children[1].value == "result" and node.children[0] not in _NOT_STEPS:
            holder = self._code(node.children[0])
            return lambda frame: _as_written(select(step := holder(frame), ("result",)), step)
        return code

    def _plugin_call(self, plugin: PluginFunction, arguments: tuple[Node, ...]) -> Code:
        name, fix = plugin.name, f"It is {plugin.signature}."
        if len(arguments) not in plugin.in_expressions.arity:
            raise SourceError(f"`{name}` has the wrong number of arguments.", fix)
        try:
            for at, argument in enumerate(arguments):
                if argument.kind == "constant":
                    plugin.argument(at, argument.value)
        except PluginError as error:
            raise SourceError(f"`{name}` {error}.", fix) from None
        self.calls_plugins = True
        if plugin.is_async:
            self.consults.add(name)
        return call(name, plugin.in_expressions, [self._code(argument) for argument in arguments], scoped=False)

    def _macro(self, name: str, arguments: tuple[Node, ...]) -> Code | None:
        if name in LOOPS:
            return self._loop(name, arguments)
        if name == "bind" and len(arguments) == 4 and arguments[0] == Node("name", "cel"):
            return binding(len(self._bound), self._code(arguments[2]), *self._within(*arguments[1::2]))
        if name in _ABSENCES and len(arguments) == 1:
            return presence(self._code(arguments[0]), _ABSENCES[name])
        if name == "orValue" and len(arguments) == 2:
            return fallback(*map(self._code, arguments))
        return None

    def _within(self, variable: Node, *bodies: Node) -> list[Code]:
        if variable.kind != "name":
            raise SourceError("A loop or `cel.bind` begins with a name.", "Write it like `items.all(x, x > 0)`.")
        self._bound.append(variable.value)
        codes = [self._code(body) for body in bodies]
        self._bound.pop()
        return codes

    def _loop(self, name: str, arguments: tuple[Node, ...]) -> Code:
        if len(arguments) != 3 and (name, len(arguments)) != ("map", 4):
            raise SourceError(f"`{name}` takes a name and an expression.", f"Write it like `items.{name}(x, ...)`.")
        source = self._code(arguments[0])
        self._loops += 1
        if self._loops > MAX_LOOPS:
            raise SourceError(f"This expression has more than {MAX_LOOPS} loops inside one another.", "Simplify it.")
        bodies = self._within(*arguments[1:])
        self._loops -= 1
        return loop(name, source, len(self._bound), bodies[0], bodies[-1])


def _selects(node: Node) -> bool:
    if node.kind != "operator" or node.value != "[]":
        return False
    return node.children[1].kind == "constant" and isinstance(node.children[1].value, str)


def _as_written(result: Any, step: Mapping[str, Any]) -> Any:
    return step["text"] if isinstance(result, list | dict) and step.keys() >= {"tool", "args", "text"} else result


def _map(entries: list[Any]) -> dict[Any, Any]:
    if odd := [key for key in entries[::2] if kind(key) in ("list", "map")]:
        raise EvaluationError(f"a {kind(odd[0])} cannot be a key")
    return dict(zip(entries[::2], entries[1::2], strict=True))
