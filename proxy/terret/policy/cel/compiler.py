"""From a syntax tree to a closure.

`&&`, `||`, `all` and `exists` are three-valued: one operand that settles the answer outweighs any that has no value.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from terret.policy.cel.functions import FUNCTIONS, TAKE_PATTERNS, Function
from terret.policy.cel.syntax import Node
from terret.policy.cel.values import OPERATORS, EvaluationError, MissingError, UnknownError, kind, mismatch, truth
from terret.policy.patterns import Pattern, SourceError
from terret.policy.problems import suggestion

MAX_STEPS = 200_000
MAX_LOOPS = 4
"""Loops inside one another."""

_LOOPS = ("all", "exists", "exists_one", "filter", "map", "sortBy")
_GUARDED = {"has": MissingError, "known": UnknownError}
_TYPES = {"int": "number", "double": "number", **{name: name for name in ("number", "string", "bool", "list", "map")}}


class RunawayError(Exception):
    """Not an `EvaluationError`, so that no operator passes over it."""


@dataclass(slots=True)
class Frame:
    """One evaluation."""

    scope: Mapping[str, Any]
    steps: int = MAX_STEPS
    bound: dict[int, Any] = field(default_factory=dict)

    def spend(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise RunawayError


Code = Callable[[Frame], Any]


class Compiler:
    def __init__(self, functions: Mapping[str, Function]) -> None:
        self._scoped = functions
        """Functions that are given the scope before their arguments."""
        self.reads: set[tuple[str, str]] = set()
        """Each variable that is read, with the field taken from it or "" for the whole."""
        self._bound: list[str] = []
        self._loops = 0

    def compile(self, node: Node) -> Code:
        if node.kind == "constant":
            value = node.value
            return lambda _: value
        if node.kind == "name":
            return self._name(node.value, "")
        if node.kind == "operator":
            return self._operator(node.value, node.children)
        if node.kind in ("function", "method"):
            return self._macro(node.value, node.children) or self._call(node.value, node.children)
        items = [self.compile(child) for child in node.children]
        if node.kind == "list":
            return lambda frame: [item(frame) for item in items]
        return lambda frame: _map([item(frame) for item in items])

    def _name(self, name: str, member: str) -> Code:
        if name in self._bound:
            slot = len(self._bound) - 1 - self._bound[::-1].index(name)
            return lambda frame: frame.bound[slot]
        if name in _TYPES:
            return lambda _: _TYPES[name]
        self.reads.add((name, member))
        return lambda frame: frame.scope[name]

    def _operator(self, sign: str, operands: tuple[Node, ...]) -> Code:
        apply = OPERATORS.get(sign, bool)
        if len(operands) == 2 and operands[1].kind == "constant" and sign in OPERATORS and sign != "+":
            first, constant = operands[0], operands[1].value
            named = sign == "[]" and first.kind == "name"
            subject = self._name(first.value, str(constant)) if named else self.compile(first)
            return lambda frame: apply(subject(frame), constant)
        codes = [self.compile(operand) for operand in operands]
        left, right = codes[0], codes[-1]
        if sign in ("&&", "||"):
            return lambda frame: _settled(sign == "||", codes, lambda code: code(frame))
        if sign == "?:":
            return lambda frame: codes[1](frame) if truth(left(frame)) else right(frame)
        if sign in ("+", "in"):
            return lambda frame: apply(_charged(left(frame), frame), _charged(right(frame), frame))
        if len(codes) == 1:
            return lambda frame: apply(left(frame))
        return lambda frame: apply(left(frame), right(frame))

    def _call(self, name: str, arguments: tuple[Node, ...]) -> Code:
        function = self._scoped.get(name) or FUNCTIONS.get(name)
        if function is None:
            choices = [*self._scoped, *FUNCTIONS, *_LOOPS, *_GUARDED, "orValue"]
            raise SourceError(f"There is no function `{name}`.", suggestion(name, choices))
        if len(arguments) not in function.arity:
            raise SourceError(f"`{name}` has the wrong number of arguments.", f"It takes ({function.takes}).")
        if name in TAKE_PATTERNS and arguments[-1].kind == "constant":
            Pattern(str(arguments[-1].value))
        codes = [self.compile(argument) for argument in arguments]
        if name in self._scoped:
            return lambda frame: function(name, [code(frame) for code in codes], frame.scope)
        if name in ("size", "type", "first", "last"):
            return lambda frame: function(name, [codes[0](frame)])
        return lambda frame: function(name, [_charged(code(frame), frame) for code in codes])

    def _macro(self, name: str, arguments: tuple[Node, ...]) -> Code | None:
        if name in _LOOPS:
            return self._loop(name, arguments)
        if name == "bind" and len(arguments) == 4 and arguments[0] == Node("name", "cel"):
            slot, value, (body,) = len(self._bound), self.compile(arguments[2]), self._within(*arguments[1::2])
            return lambda frame: _with(frame, slot, body)(value(frame))
        if name in _GUARDED and len(arguments) == 1:
            code = self.compile(arguments[0])
            return lambda frame: _has_value(code, frame, _GUARDED[name])
        if name == "orValue" and len(arguments) == 2:
            value, default = map(self.compile, arguments)
            return lambda frame: _or_value(value, default, frame)
        return None

    def _within(self, variable: Node, *bodies: Node) -> list[Code]:
        if variable.kind != "name":
            raise SourceError("A loop or `cel.bind` begins with a name.", "Write it like `items.all(x, x > 0)`.")
        self._bound.append(variable.value)
        codes = [self.compile(body) for body in bodies]
        self._bound.pop()
        return codes

    def _loop(self, name: str, arguments: tuple[Node, ...]) -> Code:
        if len(arguments) != 3 and (name, len(arguments)) != ("map", 4):
            raise SourceError(f"`{name}` takes a name and an expression.", f"Write it like `items.{name}(x, ...)`.")
        source, slot = self.compile(arguments[0]), len(self._bound)
        self._loops += 1
        if self._loops > MAX_LOOPS:
            raise SourceError(f"This expression has more than {MAX_LOOPS} loops inside one another.", "Simplify it.")
        bodies = self._within(*arguments[1:])
        self._loops -= 1

        def loop(frame: Frame) -> Any:
            items = source(frame)
            if not isinstance(items, list | dict):
                raise mismatch(f"{name}()", items)
            frame.spend(len(items))
            return _looped(name, items, [_with(frame, slot, body) for body in bodies])

        return loop


def _with(frame: Frame, slot: int, body: Code) -> Callable[[Any], Any]:
    def applied(value: Any) -> Any:
        frame.bound[slot] = value
        return body(frame)

    return applied


def _looped(name: str, items: Iterable[Any], bodies: list[Callable[[Any], Any]]) -> Any:
    first, last = bodies[0], bodies[-1]
    if name in ("all", "exists"):
        return _settled(name == "exists", items, first)
    if name == "map":
        return [last(item) for item in items if first is last or truth(first(item))]
    if name == "sortBy":
        try:
            return sorted(items, key=first)
        except TypeError:
            raise EvaluationError("sortBy() cannot put its keys in order") from None
    kept = [item for item in items if truth(first(item))]
    return kept if name == "filter" else len(kept) == 1


def _settled(decisive: bool, items: Iterable[Any], value_of: Callable[[Any], Any]) -> bool:
    failure: EvaluationError | None = None
    for item in items:
        try:
            if truth(value_of(item)) is decisive:
                return decisive
        except EvaluationError as error:
            # A fault outranks an unknown, which a guard may have been told to let pass.
            if failure is None or (isinstance(failure, UnknownError) and not isinstance(error, UnknownError)):
                failure = error
    if failure:
        raise failure
    return not decisive


def _has_value(code: Code, frame: Frame, absence: type[EvaluationError]) -> bool:
    try:
        code(frame)
    except absence:
        return False
    return True


def _or_value(value: Code, default: Code, frame: Frame) -> Any:
    try:
        found = value(frame)
    except (MissingError, UnknownError):
        found = None
    return default(frame) if found is None else found


def _charged(value: Any, frame: Frame) -> Any:
    if isinstance(value, str | list | dict):
        frame.spend(len(value) >> (10 if isinstance(value, str) else 3))
    return value


def _map(entries: list[Any]) -> dict[Any, Any]:
    if odd := [key for key in entries[::2] if kind(key) in ("list", "map")]:
        raise EvaluationError(f"a {kind(odd[0])} cannot be a key")
    return dict(zip(entries[::2], entries[1::2], strict=True))
