"""One evaluation, and the forms that choose which of their parts to evaluate.

`&&`, `||`, `all` and `exists` are three-valued: one operand that settles the answer outweighs any that has no value.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from terret.policy.cel.functions import Function
from terret.policy.cel.values import EvaluationError, MissingError, UnknownError, as_text, mismatch, truth

MAX_STEPS = 200_000

LOOPS = ("all", "exists", "exists_one", "filter", "map", "sortBy")
_CONSTANT_TIME = ("size", "type", "first", "last")


class RunawayError(Exception):
    """Not an `EvaluationError`, so that no operator passes over it."""


class LoopVariables(dict[int, Any]):
    """The values of loop variables, by how many others are bound around each."""

    __slots__ = ("scope", "steps")

    scope: Mapping[str, Any]
    steps: int

    def spend(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise RunawayError


Code = Callable[[LoopVariables], Any]


def run(code: Code, scope: Mapping[str, Any]) -> Any:
    frame = LoopVariables()
    frame.scope = scope
    frame.steps = MAX_STEPS
    try:
        return code(frame)
    except RunawayError:
        raise EvaluationError(f"it takes more than {MAX_STEPS:,} steps") from None
    except RecursionError:
        raise EvaluationError("a value is nested too deeply") from None


def charged(value: Any, frame: LoopVariables) -> Any:
    """Work on a long string or list counts as several steps."""
    if type(value) in (str, list) and len(value) > 64:
        frame.spend(len(value) >> (10 if type(value) is str else 3))
    return value


def call(name: str, function: Function, arguments: list[Code], *, scoped: bool) -> Code:
    """A `scoped` function is given the scope before its arguments."""
    apply, charges = function.apply, name not in _CONSTANT_TIME
    accepted: set[tuple[type, ...]] = set()

    def called(frame: LoopVariables) -> Any:
        values: tuple[Any, ...] = ()
        types: tuple[type, ...] = ()
        for argument in arguments:
            values += (value := argument(frame),)
            types += (type(value),)
        if types not in accepted:
            function.check(name, values)
            accepted.add(types)
        if charges and values:
            charged(values[0], frame)
        try:
            return apply(frame.scope, *values) if scoped else apply(*values)
        except (ValueError, ArithmeticError, LookupError, TypeError, OSError):
            shown = ", ".join(as_text(value)[:60] for value in values)
            raise EvaluationError(f"{name}() cannot use `{shown}`") from None

    return called


def junction(decisive: bool, left: Code, right: Code) -> Code:
    """`||` if true is decisive, else `&&`."""

    def joined(frame: LoopVariables) -> bool:
        failure = None
        for operand in (left, right):
            try:
                if truth(operand(frame)) is decisive:
                    return decisive
            except EvaluationError as error:
                failure = worse(failure, error)
        if failure:
            raise failure
        return not decisive

    return joined


def worse(earlier: EvaluationError | None, later: EvaluationError) -> EvaluationError:
    """A fault outranks an unknown, which a guard may have been told to let pass."""
    outranked = isinstance(earlier, UnknownError) and not isinstance(later, UnknownError)
    return later if earlier is None or outranked else earlier


def loop(name: str, source: Code, slot: int, first: Code, last: Code) -> Code:
    """Only `map` may have two bodies: a filter, then the value."""

    def looped(frame: LoopVariables) -> Any:
        items = source(frame)
        if not isinstance(items, (list, dict)):
            raise mismatch(f"{name}()", items)
        frame.spend(len(items))
        if name in ("all", "exists"):
            return _quantified(name == "exists", items, frame, slot, first)
        if name == "map":
            return [last(frame) for frame[slot] in items if first is last or truth(first(frame))]
        if name == "sortBy":
            return _sorted([(first(frame), frame[slot]) for frame[slot] in items])
        kept = [frame[slot] for frame[slot] in items if truth(first(frame))]
        return kept if name == "filter" else len(kept) == 1

    return looped


def _quantified(decisive: bool, items: Iterable[Any], frame: LoopVariables, slot: int, body: Code) -> bool:
    failure = None
    for frame[slot] in items:
        try:
            if truth(body(frame)) is decisive:
                return decisive
        except EvaluationError as error:
            failure = worse(failure, error)
    if failure:
        raise failure
    return not decisive


def _sorted(keyed: list[tuple[Any, Any]]) -> list[Any]:
    try:
        return [item for _, item in sorted(keyed, key=lambda pair: pair[0])]
    except TypeError:
        raise EvaluationError("sortBy() cannot put its keys in order") from None


def binding(slot: int, value: Code, body: Code) -> Code:
    def bound(frame: LoopVariables) -> Any:
        frame[slot] = value(frame)
        return body(frame)

    return bound


def presence(code: Code, absence: type[EvaluationError]) -> Code:
    def present(frame: LoopVariables) -> bool:
        try:
            code(frame)
        except absence:
            return False
        return True

    return present


def fallback(value: Code, default: Code) -> Code:
    def either(frame: LoopVariables) -> Any:
        try:
            found = value(frame)
        except (MissingError, UnknownError):
            found = None
        return default(frame) if found is None else found

    return either
