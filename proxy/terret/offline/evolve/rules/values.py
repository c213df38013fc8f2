"""Conditions on one term: its form, its value, its size, and the words in it."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from math import ceil, floor
from typing import Any

import numpy as np

from terret.core.jsontext import dumps_text
from terret.offline.evolve.rules.columns import FEWEST_ROWS, Column, Condition, Mask, mask
from terret.offline.evolve.rules.shapes import Shape, escaped, inner_shape, shapes_of
from terret.offline.evolve.rules.terms import Term, literal
from terret.policy.library.stopwords import COMMON_WORDS

_MOST_VALUES, _MOST_CUTS, _MOST_ODD_CUTS, _MOST_SHAPES, _MOST_WORDS, _LONGEST = 12, 16, 64, 16, 80, 80
_STEPS = (1, 1000, 100, 60, 50, 30, 25, 15, 10, 5)
"""Of those that fit equally, the first is told. Multiples of 50 that worked are no evidence that 5 would."""
_WORD = re.compile(r"\w{2,30}", re.ASCII)
_QUOTED = re.compile(r"'[^'\n]{1,30}'")
_COMPARISONS = {
    "<=": ("is at most", np.less_equal, ">"),
    "<": ("is under", np.less, ">="),
    ">": ("is over", np.greater, "<="),
    ">=": ("is at least", np.greater_equal, "<"),
}


def value_conditions(tool: str, column: Column) -> Iterator[Condition]:
    if column.is_prose or column.term.origin == "user":
        yield from _on_words(tool, column)
    elif column.kind is not list and column.term.origin != "answer":
        yield from _on_equality(tool, column)
    elif column.kind is list:
        yield from _on_entries(tool, column)
    if column.lacking.sum() >= FEWEST_ROWS:
        yield from _on_presence(tool, column)
    if column.kind is float:
        yield from _on_size(tool, column)
    if column.term.origin == "answer":
        yield from (each for each in _on_form(column) if r"\d" in each.cel)
    elif column.term.origin == "argument":
        yield from _on_arguments(column)


def known_values(column: Column, good: Mask) -> Iterator[Condition]:
    """That it is one of the values that have worked, if those keep coming back and no new one is to be expected."""
    if column.term.origin != "argument" or column.kind is not str or column.is_prose:
        return
    counts = Counter(column.at(good & column.known))
    lone = sum(count == 1 for count in counts.values())
    if 2 <= len(counts) <= _MOST_VALUES and lone <= counts.total() / 20 and counts.total() >= 4 * len(counts):
        cel, holds = f"{column.term.cel} in {literal(sorted(counts))}", column.where(counts.__contains__)
        demand, subsets = (
            f"{column.term.words} must be one of: {', '.join(sorted(counts))}.",
            2.0 ** min(len(column.counts), 40),
        )
        yield Condition("choice", cel, holds, column.known, demand, "", (column,), choices=subsets)


def _on_arguments(column: Column) -> Iterator[Condition]:
    term = column.term
    if term.cel.isascii() and term.cel.replace(".", "_").isidentifier():
        everywhere = np.ones_like(column.known)
        yield Condition("value", f"has({term.cel})", column.known, everywhere, f"Give {term.words}.", "", (column,))
        demand = f"Leave {term.words} out."
        yield Condition("value", f"!has({term.cel})", ~column.known, everywhere, demand, "", (column,))
    if column.kind is float:
        for step in _STEPS:
            demand = f"{term.words} must be " + (
                "a whole number (an integer)." if step == 1 else f"a multiple of {step}."
            )
            whole = column.numbers % step == 0
            yield Condition("format", f"{term.cel} % {step} == 0", whole, column.known, demand, "", (column,))
    if column.kind is str:
        lengths = [None if text is None else len(text) for text in column.values]
        length = Term(term.origin, f"size({term.cel})", f"the length of {term.words} in characters", term.field)
        yield from _on_size("", replace(column, term=length, kind=float, values=lengths), "length")
    if column.kind in (str, list) and not column.is_prose:
        yield from _on_form(column)


def _on_form(column: Column) -> Iterator[Condition]:
    term, shapes = column.term, Counter[Shape]()
    for text, count in column.counts.most_common(500):
        shapes.update(dict.fromkeys(shapes_of(text) if len(text) <= _LONGEST else (), count))
    common = {shape for shape, count in shapes.most_common(3 * _MOST_SHAPES) if count >= 2}
    for shape in filter(common.__contains__, shapes):
        fits, matches = re.compile(shape.pattern, re.ASCII).search, f"matches({_raw(shape.pattern)})"
        if column.kind is list:
            cel, holds = (
                f"{term.cel}.all(v, v.{matches})",
                mask(v is not None and all(map(fits, v)) for v in column.values),
            )
        else:
            cel, holds = f"{term.cel}.{matches}", column.where(fits)
        demand = f"The format of {'each ' * (column.kind is list)}{term.words} must be: {shape.words}."
        yield Condition("format", cel, holds, column.known, demand, "", (column,))
    for kind in {text.rstrip("0123456789") for text in column.counts if column.kind is str and text[-1:].isdigit()}:
        if len(kind) > 3 and (barred := column.where(re.compile(escaped(kind)).match)).sum() >= FEWEST_ROWS:
            cel, demand = f"!{term.cel}.startsWith({literal(kind)})", f'{term.words} must not begin with "{kind}".'
            yield Condition("barred value", cel, column.known & ~barred, column.known, demand, "", (column,))


def _on_equality(tool: str, column: Column) -> Iterator[Condition]:
    term = column.term
    common = [value for value, count in column.counts.most_common(_MOST_VALUES) if count >= FEWEST_ROWS]
    if column.kind is float and len(column.counts) > _MOST_VALUES:
        return
    tests = {value: mask(given == value for given in column.values) for value in common if len(str(value)) <= _LONGEST}
    for value, equal in tests.items():
        cel, known, shown = f"{term.cel} == {literal(value)}", column.known, _shown(value)
        if term.origin == "argument" and not known.all():
            cel, known = f"has({term.cel}) && {cel}", np.ones_like(known)
        statement = _statement(tool, column, cel, equal, known, f"is {shown}", f"is not {shown}")
        # Of a fact with two values so far, only the bad one is known to be bad.
        # And of one with many, such as a name, no single value is what the tool needs.
        required = (term.origin == "argument" or len(column.counts) > 2) and len(column.counts) <= _MOST_VALUES
        yield statement if required else replace(statement, demand="")
    for value, equal in tests.items():
        cel, shown, other = f"{term.cel} != {literal(value)}", _shown(value), column.known & ~equal
        family = "barred value" if term.origin == "argument" else "value"
        yield _statement(tool, column, cel, other, column.known, f"is not {shown}", f"is {shown}", family)


def _on_entries(tool: str, column: Column) -> Iterator[Condition]:
    for entry in (entry for entry, count in column.counts.most_common(_MOST_VALUES) if count >= FEWEST_ROWS):
        cel, has = f"{literal(entry)} in {column.term.cel}", mask(entry in (each or ()) for each in column.values)
        yes, no = f"has {_shown(entry)}", f"does not have {_shown(entry)}"
        yield _statement(tool, column, cel, has, column.known, yes, no)
        yield _statement(tool, column, f"!({cel})", column.known & ~has, column.known, no, yes)


def _on_presence(tool: str, column: Column) -> Iterator[Condition]:
    cel, known = f"has({column.term.cel}) && {column.term.cel} != null", column.known | column.lacking
    yes, no = "is present", "is null or missing"
    yield _statement(tool, column, cel, column.known, known, yes, no)
    yield _statement(tool, column, f"!({cel})", column.lacking, known, no, yes)


def _on_size(tool: str, column: Column, family: str = "limit") -> Iterator[Condition]:
    """Limits that people set are round numbers, so those between two values come first."""
    gaps = pairwise(sorted(column.counts))
    cuts = sorted((*_roundest(low, high), high) for low, high in gaps)
    # In whole numbers, such as ages and days, 18 or 21 may be the limit too.
    odd = _MOST_ODD_CUTS if family == "limit" and all(value % 1 == 0 for value in column.counts) else 0
    for at, (_, cut, high) in enumerate(cuts[: _MOST_CUTS + odd]):
        for sign in ("<", ">=") if cut == high else ("<=", ">"):
            words, compare, opposite = _COMPARISONS[sign]
            holds, cel = compare(column.numbers, cut), f"{column.term.cel} {sign} {_shown(cut)}"
            yes, no = f"{words} {_shown(cut)}", f"{_COMPARISONS[opposite][0]} {_shown(cut)}"
            yield _statement(tool, column, cel, holds, column.known, yes, no, "odd " * (at >= _MOST_CUTS) + family)


def _roundest(low: float, high: float) -> tuple[int, float]:
    """A number between two, with a rank that is lower for a rounder one."""
    for power in range(15, -7, -1):
        for half, step in enumerate((10.0**power, 10.0**power / 2)):
            if (count := ceil(low / step)) <= floor(high / step):
                return 2 * len(str(abs(count // (half + 1))).rstrip("0")) + half, round(count * step, 8)
    return 99, low


def _on_words(tool: str, column: Column) -> Iterator[Condition]:
    if column.term.origin == "answer":
        return  # an apology goes with failure, and is not its cause
    rows = [_words_in(text) if text else {} for text in column.values]
    counts = Counter(word for row in rows for word in row.items())
    asked = column.term.origin == "user"
    varied = [word for word, count in counts.most_common() if FEWEST_ROWS <= count < column.known.sum()]
    telling = [word for word in varied if len(plain := word[1].strip('"')) > 2 and plain not in COMMON_WORDS]
    # Of words that go together, the first is the one that the model is told.
    for pattern, shown in list(dict.fromkeys(telling if asked else telling + varied))[:_MOST_WORDS]:
        cel, has = f"{column.term.cel}.matches({_raw(pattern)})", mask(pattern in row for row in rows)
        yes, no = f"has {shown}", f"does not have {shown}"
        yield _statement(tool, column, cel, has, column.known, yes, no, "words")
        yield _statement(tool, column, f"!{cel}", column.known & ~has, column.known, no, yes, "barred words")


def _words_in(text: str) -> dict[str, str]:
    """Patterns, each with its name: its words, and the forms of its quoted values."""
    words = {rf"(?i)\b{word}\b": f'"{word}"' for word in _WORD.findall(text[:4000].lower())}
    forms = (inner_shape(quoted) for quoted in _QUOTED.findall(text[:4000]))
    return words | {form: f"a value of the form {form}" for form in forms}


def forbidding(tool: str, clause: str, source: str) -> str:
    return f"Do not call {tool} when {clause}." + f" Check it with {source} first." * (source != tool)


def _statement(
    tool: str, column: Column, cel: str, holds: Mask, known: Mask, yes: str, no: str, family: str = "value"
) -> Condition:
    """The model can change an argument. Of a fact it can only take heed."""
    term, demand = column.term, ""
    if term.origin == "argument":
        must = re.sub(r"^is not|^is|^has|^does not have", lambda verb: _MUST[verb[0]], yes)
        demand = f"{term.words} {must}."
    elif term.origin == "fact" and tool and term.fact:
        demand = forbidding(tool, f"{term.words} {no}", term.fact.tool)
    says = "" if family == "length" else f"{term.words} {yes}"
    family = family if term.origin == "argument" else f"{term.origin} {family}"
    return Condition(family, cel, holds, known, demand, says, (column,))


_MUST = {"is": "must be", "is not": "must not be", "has": "must include", "does not have": "must not include"}


def _shown(value: Any) -> str:
    return f"{value:.15g}" if isinstance(value, float) else dumps_text(value)


def _raw(pattern: str) -> str:
    return literal(pattern) if "'" in pattern or pattern.endswith("\\") else f"r'{pattern}'"
