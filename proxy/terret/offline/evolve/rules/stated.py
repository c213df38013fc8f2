"""Conditions that a tool's own error spells out. These need no call that worked."""

import re
from collections.abc import Callable, Iterator, Sequence
from operator import ge, le
from typing import Any

from terret.offline.evolve.error_clusters import GAP, ErrorCluster
from terret.offline.evolve.policy_text import as_template
from terret.offline.evolve.rules.columns import Column, Condition, Mask
from terret.offline.evolve.rules.order import called_first
from terret.offline.evolve.rules.terms import NUMBER, literal
from terret.offline.trajectories import Site

_OPTIONS = re.compile(
    r"(?i)\b(?:one of|either|(?:allowed|valid|accepted|supported|known|expected|available)[\w ]{0,20}?(?::| are)|"
    r"(?:must be|use|try|choose(?: from)?|expected)(?! one of| either)):?\s*[\[({]?(.{3,300}?)[\])}]?"
    r"(?:\.\s|\.?$|;| \(|</|, (?:not|got) )"
)
_BEFOREHAND = re.compile(r"(?i)\b(?:first|before|again|retry|then|until|yet|prior|requires?|required|needs?)\b")
_FIGURES: dict[str, tuple[str, str, Callable[[Any, float], Mask]]] = {
    r"at most|no more than|not exceed|up to|max(?:imum)?(?: is| of)?|between \S+ and": ("at most", "<= {}", le),
    "at least|no less than|min(?:imum)?(?: is| of)?|between": ("at least", ">= {}", ge),
    "(?:multiples?|steps|increments) of": ("a multiple of", "% {} == 0", lambda numbers, step: numbers % step == 0),
}
_PREFIX = re.compile(
    r"(?i)\b(?:(?:starts?|begins?|prefixed) with|prefix) (?:['\"`]([^'\"`\s]{1,12})['\"`]|(\w{0,10}[-_#/:+@]))"
)


def stated_order(sites: Sequence[Site], cluster: ErrorCluster) -> Condition | None:
    """That the tool which the error sends the model to has been called."""
    if not cluster.other_tool or not _BEFOREHAND.search(cluster.message) or "instead" in cluster.message.lower():
        return None
    return called_first(cluster.other_tool, cluster.tool, sites)


def stated_conditions(column: Column, cluster: ErrorCluster) -> Iterator[Condition]:
    term = column.term
    if term.origin == "argument" and term.field in cluster.arguments and column.kind in (str, float):
        yield from _of_text(column, cluster) if column.kind is str else _of_number(column, cluster)


def _of_number(column: Column, cluster: ErrorCluster) -> Iterator[Condition]:
    term, message = column.term, re.sub(r"(?<=\d),(?=\d{3}\b)", "", cluster.message)
    for cue, (words, form, test) in _FIGURES.items():
        for figure in re.findall(rf"(?i)\b(?:{cue})[ :=]+[$€£]?({NUMBER})\b(?! ?(?:%|char|digit))", message):
            if float(figure) or words == "at least":
                cel, holds = f"{term.cel} {form.format(figure)}", test(column.numbers, float(figure))
                yield Condition(
                    "limit", cel, holds, column.known, f"{term.words} must be {words} {figure}.", "", (column,)
                )


def _of_text(column: Column, cluster: ErrorCluster) -> Iterator[Condition]:
    term = column.term
    for listing in _OPTIONS.findall(cluster.message):
        options = [option.strip("'\"` ") for option in re.split(r",? or |,? and |, ?| ?\| ?", listing)]
        if len(options) > 1 and all(option and not re.search(rf"\s|{GAP}|\.\.\.|^etc", option) for option in options):
            cel, holds = f"{term.cel} in {literal(options)}", column.where(set(options).__contains__)
            demand = f"{term.words} must be one of: {', '.join(options)}."
            yield Condition("choice", cel, holds, column.known, demand, "", (column,), options=tuple(options))
    for prefix in map("".join, _PREFIX.findall(cluster.message)):
        cel, holds = f"{term.cel}.startsWith({literal(prefix)})", column.where(re.compile(re.escape(prefix)).match)
        demand = f'{term.words} must start with "{prefix}". Add that in front if it is missing.'
        hint = f'If nothing else is wrong, write "{as_template(prefix)}{{{{ {term.cel} }}}}".'
        yield Condition("format", cel, holds, column.known, demand, "", (column,), hint=hint)
