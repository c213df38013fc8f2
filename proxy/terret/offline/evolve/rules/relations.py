"""Conditions between an argument and something else: another argument, an earlier result, or the user's words."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, combinations, groupby, permutations
from operator import gt, ne
from typing import Any

import numpy as np

from terret.layers.facts.history import has_word
from terret.offline.evolve.rules.columns import FEWEST_ROWS, Column, Condition, Mask, mask
from terret.offline.evolve.rules.values import forbidding
from terret.offline.trajectories import Site
from terret.policy.cel.values import as_text

_MOST_OPERANDS, _MOST_COMPARED = 6, 10
_CLOSE = 0.005
_FIGURE = r"\d+(?:\.\d+)?"
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
UNITS: dict[str, tuple[float, str]] = {
    "* 100": (100, "times 100: in minor units, such as cents, not dollars or euros"),
    "/ 100": (1 / 100, "divided by 100: in whole units, such as dollars, not cents, or a fraction, not a percentage"),
    "* 1000": (1000, "times 1000: in the smaller unit, such as grams, not kilograms, or milliseconds, not seconds"),
    "/ 1000": (1 / 1000, "divided by 1000: in the larger unit, such as kilograms, not grams"),
    "* 60": (60, "times 60: in minutes, not hours, or in seconds, not minutes"),
    "/ 60": (1 / 60, "divided by 60: in hours, not minutes, or in minutes, not seconds"),
    "* 3600": (3600, "times 3600: in seconds, not hours"),
    "* 24": (24, "times 24: in hours, not days"),
    "* 7": (7, "times 7: in days, not weeks"),
    "* 12": (12, "times 12: in months, not years, or in inches, not feet"),
    "* 1024": (1024, "times 1024: in the smaller unit, such as megabytes, not gigabytes"),
}
_FORMULAS: dict[str, tuple[int, Callable[..., Any]]] = {
    "{0} - {1}": (2, lambda a, b: a - b),
    "{0} + {1}": (2, lambda a, b: a + b),
    "{0} * {1}": (2, lambda a, b: a * b),
    "{0} * {1} - {2}": (3, lambda a, b, c: a * b - c),
    "{0} * {1} + {2}": (3, lambda a, b, c: a * b + c),
    "({0} - {1}) * {2}": (3, lambda a, b, c: (a - b) * c),
    "{0} - {1} - {2}": (3, lambda a, b, c: a - b - c),
}
_ORDERS = {
    "<=": ("must not exceed", "must not be after", np.less_equal),
    ">=": ("must be at least", "must not be before", np.greater_equal),
    "<": ("must be less than", "must be before", np.less),
    ">": ("must be more than", "must be after", np.greater),
}


def relations(tool: str, sites: Sequence[Site], columns: Sequence[Column]) -> Iterator[Condition]:
    """Only those that often hold: the rest could be no rule, and would cost the others their significance."""
    found = chain((each for column in columns for each in _of(column, sites, columns)), _between_facts(tool, columns))
    return (each for each in found if each.holds.sum() >= max(FEWEST_ROWS, each.known.sum() / 6))


def _of(column: Column, sites: Sequence[Site], columns: Sequence[Column]) -> Iterator[Condition]:
    others = [other for other in columns if other is not column and other.term.origin in ("argument", "fact")]
    if column.term.origin == "answer":
        yield from (_quoted(column, other) for other in others if other.kind in (str, float) and not other.is_prose)
    if column.term.origin != "argument" or column.kind is bool:
        return
    if column.kind is float:
        numeric = [other for other in others if other.kind is float]
        yield from (each for other in numeric for each in _between_numbers(column, other))
        yield from _formulas(column, numeric)
        yield from _converted(column, next(other for other in columns if other.term.origin == "user"))
    elif column.is_prose:
        yield from (_quoted(column, other) for other in others if other.kind is str and not other.is_prose)
    else:
        yield from (each for other in others if not other.is_prose for each in _between_texts(column, other))
    if (not column.is_prose and not column.term.cel.endswith(")")) or column.kind is list:
        yield _copied(column, sites)


def _related(family: str, cel: str, holds: Mask, demand: str, wanted: str, *columns: Column) -> Condition:
    known = np.logical_and.reduce([column.known for column in columns])
    hint = f"Here that is {{{{ {wanted} }}}}." if wanted else ""
    return Condition(family, cel, holds & known, known, demand, "", columns, hint=hint)


def _pairwise(one: Column, other: Column, test: Callable[[Any, Any], object]) -> Mask:
    return mask(a is not None and b is not None and test(a, b) for a, b in zip(one.values, other.values, strict=True))


def _between_numbers(column: Column, other: Column) -> Iterator[Condition]:
    ours, theirs = column.term, other.term
    for scaling, (factor, unit) in {"": (1, ""), **UNITS}.items():
        wanted = f"{theirs.cel} {scaling}".strip()
        equal = abs(column.numbers - other.numbers * factor) < _CLOSE
        if scaling and (equal & (column.numbers != 0)).sum() < FEWEST_ROWS:
            continue
        demand = f"{ours.words} must equal {theirs.words} {unit}".strip() + "."
        yield _related("copy", f"abs({ours.cel} - {wanted}) < {_CLOSE}", equal, demand, wanted, column, other)
    for sign, (words, _, compare) in _ORDERS.items():
        holds, demand = compare(column.numbers, other.numbers), f"{ours.words} {words} {theirs.words}."
        bound = _related("bound", f"{ours.cel} {sign} {theirs.cel}", holds, demand, theirs.cel, column, other)
        yield replace(bound, says=f"{ours.words} is over {theirs.words}") if sign == ">" else bound


def _between_facts(tool: str, columns: Sequence[Column]) -> Iterator[Condition]:
    """Such as a total over a limit, a date after a deadline, or an owner who is not the caller."""
    facts = (column for column in columns if column.term.fact and len(column.counts) > 1 and not column.is_prose)
    distinct: dict[tuple[Any, ...], Column] = {}
    for column in (column for column in facts if column.kind in (float, str)):
        distinct.setdefault(tuple(column.values), column)
    numbers = [column for column in distinct.values() if column.kind is float]
    texts = [column for column in distinct.values() if column.kind is str]
    dates = [column for column in texts if all(map(_DATE.match, column.counts))]
    for kin, more, less in ((numbers, "over", "at most"), (dates, "after", "no later than")):
        for one, other in permutations(kin[:_MOST_COMPARED], 2):
            yield from _compared(tool, one, ">", other, _pairwise(one, other, gt), f"is {more}", f"is {less}")
    for one, other in combinations(texts[: 2 * _MOST_COMPARED], 2):
        if not one.counts.keys().isdisjoint(other.counts):
            yield from _compared(tool, one, "!=", other, _pairwise(one, other, ne), "differs from", "is the same as")


def _compared(tool: str, one: Column, sign: str, other: Column, holds: Mask, yes: str, no: str) -> Iterator[Condition]:
    assert one.term.fact
    cel, known = f"{one.term.cel} {sign} {other.term.cel}", one.known & other.known
    yes, no = (f"{one.term.words} {verb} {other.term.words}" for verb in (yes, no))
    for test, where, says, barred in ((cel, holds, yes, no), (f"!({cel})", known & ~holds, no, yes)):
        demand = forbidding(tool, barred, one.term.fact.tool) if tool else ""
        yield Condition("fact bound", test, where, known, demand, says, (one, other))


def _formulas(column: Column, numeric: list[Column]) -> Iterator[Condition]:
    """From the figures of one result, and the call's other arguments."""
    arguments = [other for other in numeric if other.term.origin == "argument"][:2]
    facts = (other for other in numeric if other.term.fact and len(other.counts) > 1)
    for fact, figures in groupby(facts, key=lambda other: other.term.fact):
        assert fact
        operands = [*figures, *arguments][:_MOST_OPERANDS]
        for form, (arity, compute) in _FORMULAS.items():
            for used in permutations(operands, arity):
                value = compute(*(operand.numbers for operand in used))
                wanted, ours = form.format(*(operand.term.cel for operand in used)), column.term
                named = form.format(*(f"`{operand.term.field}`" for operand in used))
                spelt = named.replace(" - ", " minus ").replace(" + ", " plus ").replace(" * ", " times ")
                if (equal := abs(column.numbers - value) < _CLOSE).sum() >= FEWEST_ROWS:
                    demand = f"{ours.words} must equal {spelt}, from the result of {fact.tool}."
                    cel = f"abs({ours.cel} - ({wanted})) < {_CLOSE}"
                    yield _related("formula", cel, equal, demand, wanted, column, *used)
                if arity == 2 and form == "{0} - {1}" and (value >= 0).sum() == (used[0].known & used[1].known).sum():
                    demand = f"{ours.words} must not exceed {spelt}, from the result of {fact.tool}."
                    within = column.numbers <= value
                    yield _related("formula", f"{ours.cel} <= {wanted}", within, demand, wanted, column, *used)


def _converted(column: Column, said: Column) -> Iterator[Condition]:
    ours = column.term
    figures = [[float(figure) for figure in re.findall(_FIGURE, text.replace(",", ""))] for text in said.values]
    for scaling, (factor, unit) in UNITS.items():
        rows = zip(column.numbers, figures, strict=True)
        holds = mask(any(abs(given - figure * factor) < _CLOSE for figure in row) for given, row in rows)
        listed = f"{said.term.cel}.replace(',', '').captures(r'{_FIGURE}')"
        cel = f"{listed}.exists(n, abs({ours.cel} - double(n) {scaling}) < {_CLOSE})"
        yield _related("copy", cel, holds, f"{ours.words} must be the user's figure {unit}.", "", column)


def _between_texts(column: Column, other: Column) -> Iterator[Condition]:
    ours, theirs = column.term, other.term
    if other.kind is list and not column.counts.keys().isdisjoint(other.counts):
        several = column.kind is list
        cel = f"{ours.cel}.all(v, v in {theirs.cel})" if several else f"{ours.cel} in {theirs.cel}"
        holds = _pairwise(column, other, lambda given, listed: set(given if several else [given]) <= set(listed))
        yield _related(
            "copy", cel, holds, f"{ours.words} must be taken from {theirs.words}.", theirs.cel, column, other
        )
        if not several:
            demand = f"{ours.words} must not be among {theirs.words}."
            yield _related("bound", f"!({cel})", ~holds, demand, theirs.cel, column, other)
    if not (column.kind is other.kind is str):
        return
    if (equal := _pairwise(column, other, str.__eq__)).any():
        demand = f"{ours.words} must be {theirs.words}, copied exactly."
        yield _related("copy", f"{ours.cel} == {theirs.cel}", equal, demand, theirs.cel, column, other)
        demand = f"{ours.words} must differ from {theirs.words}."
        yield _related("bound", f"{ours.cel} != {theirs.cel}", ~equal, demand, "", column, other)
    if all(_DATE.match(text) for text in (*column.counts, *other.counts)):
        for sign, (_, words, compare) in _ORDERS.items():
            holds, demand = _pairwise(column, other, compare), f"{ours.words} {words} {theirs.words}."
            yield _related("bound", f"{ours.cel} {sign} {theirs.cel}", holds, demand, theirs.cel, column, other)


def _quoted(column: Column, other: Column) -> Condition:
    ours, theirs = column.term, other.term
    holds = _pairwise(column, other, lambda text, value: as_text(value) in text)
    cel, demand = f"{ours.cel}.contains(string({theirs.cel}))", f"{ours.words} must include {theirs.words}."
    return _related("quote", cel, holds, demand, theirs.cel, column, other)


def _copied(column: Column, sites: Sequence[Site]) -> Condition:
    """It says where the values that were not made up came from."""
    sources = [_source(site, value) for site, value in zip(sites, column.values, strict=True)]
    tools = [source for source in sources if source]
    tool = max(dict.fromkeys(tools), key=tools.count) if len(tools) > sources.count("") else ""
    origin = f"from the result of {tool}: call {tool} first to look it up" if tool else "from the user or a tool result"
    demand = f"Copy {column.term.words} exactly {origin}. Never guess it or make it up."
    holds, cel = mask(source is not None for source in sources), f"seen({column.term.cel})"
    return Condition("source", cel, holds, column.known, demand, "", (column,), (tool,) if tool else ())


def _source(site: Site, value: Any) -> str | None:
    """The first tool that showed a value; "" if a prompt did; None if nothing did."""
    if value is None:
        return None
    texts = [("", message.text) for message in site.history if message.role != "assistant" and message.text]
    texts += [(done.tool, done.text) for done in site.before if done.ok]
    spellings = [{as_text(entry).lower()} for entry in (value if isinstance(value, list) else [value]) if entry != ""]
    found = [next((tool for tool, text in texts if has_word(text, spelling)), None) for spelling in spellings]
    return None if None in found else max(filter(None, found), default="")
