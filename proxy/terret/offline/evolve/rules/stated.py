"""Conditions that a tool's own error spells out. These need no call that worked."""

import re
from collections.abc import Iterator

from terret.offline.evolve.errors import GAP, Trouble
from terret.offline.evolve.rules.columns import Column, Condition
from terret.offline.evolve.rules.terms import literal
from terret.offline.evolve.writing import as_template

_OPTIONS = re.compile(
    r"(?i)\b(?:one of|either|(?:allowed|valid|accepted|supported|known|expected|available)[\w ]{0,20}?(?::| are)|"
    r"(?:must be|use|choose(?: from)?|expected)(?! one of| either)):?\s*[\[({]?(.{3,300}?)[\])}]?"
    r"(?:\.\s|\.?$|;| \(|, (?:not|got) )"
)
_PREFIX = re.compile(
    r"(?i)\b(?:(?:starts?|begins?|prefixed) with|prefix) (?:['\"`]([^'\"`\s]{1,12})['\"`]|(\w{0,10}[-_#/:+@]))"
)


def stated_conditions(column: Column, trouble: Trouble) -> Iterator[Condition]:
    term = column.term
    if term.origin != "argument" or column.kind is not str or term.field not in trouble.arguments:
        return
    for listing in _OPTIONS.findall(trouble.message):
        options = [option.strip("'\"` ") for option in re.split(r",? or |,? and |, ?| ?\| ?", listing)]
        if len(options) > 1 and all(option and not re.search(rf"\s|{GAP}|\.\.\.|^etc", option) for option in options):
            cel, holds = f"{term.cel} in {literal(options)}", column.where(set(options).__contains__)
            demand = f"{term.words} must be one of: {', '.join(options)}."
            yield Condition("choice", cel, holds, column.known, demand, "", (column,), options=tuple(options))
    for prefix in map("".join, _PREFIX.findall(trouble.message)):
        cel, holds = f"{term.cel}.startsWith({literal(prefix)})", column.where(re.compile(re.escape(prefix)).match)
        demand = f'{term.words} must start with "{prefix}". Add that in front if it is missing.'
        hint = f'If nothing else is wrong, write "{as_template(prefix)}{{{{ {term.cel} }}}}".'
        yield Condition("format", cel, holds, column.known, demand, "", (column,), hint=hint)
