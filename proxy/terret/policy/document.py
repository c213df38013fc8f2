"""One policy file, read and checked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta, field

from terret.core.wording import BUILT_IN, PLACEHOLDER
from terret.policy.binding import bind
from terret.policy.expressions import OF_A_STEP, Expression, Template, check_variables
from terret.policy.patterns import Glob, SourceError
from terret.policy.problems import PolicyError, Problem, suggestion
from terret.policy.sections.actions import Actions
from terret.policy.sections.contract import Contract
from terret.policy.sections.expert import Expert
from terret.policy.sections.facts import FactSource
from terret.policy.sections.guards import OF_A_CALL, REPLACEABLE, VARIABLES, Guard, GuardExpression
from terret.policy.sections.headers import HeaderName
from terret.policy.sections.layers import LayerModes
from terret.policy.sections.match import Match
from terret.policy.sections.realization import Realization
from terret.policy.sections.regulation import Regulation
from terret.policy.sections.rewrites import Rewrite
from terret.policy.sections.section import Section
from terret.policy.sections.skills import Skills
from terret.policy.sections.steering import UNSEEN, SteeringRule
from terret.policy.sections.tests import Example
from terret.policy.sections.withdrawal import Withdrawal
from terret.policy.yamltree import Item, read_yaml

ToolClass = Literal["evidence", "test", "submit"]

Fault = tuple[tuple[str | int, ...], str, str]
"""A path in the file, a message and a fix."""


class SharedSections(Section, frozen=True, kw_only=True):
    """The sections that combine with those of other policies."""

    layers: LayerModes = field(default_factory=LayerModes)
    """Puts a layer on, in shadow or off."""
    contract: Contract = field(default_factory=Contract)
    """Notes, tighter schemas, aliases and hidden tools."""
    realization: Realization = field(default_factory=Realization)
    """Settings of repair and tool emulation."""
    regulation: Regulation = field(default_factory=Regulation)
    """Loop thresholds, remedies for errors, computed notes and budgets."""
    skills: Skills = field(default_factory=Skills)
    """How many skills are given, and how readily."""
    wording: dict[str, str] = field(default_factory=dict)
    """Replaces sentences that Terret says to the model, by their keys."""
    hold_prose: bool = False
    """Holds each reply whole, so that prose before a rejected call is never read."""
    extra_calls: Annotated[int, Meta(ge=0, le=10)] = 2
    """The most model calls that Terret adds to a turn."""
    expert: Expert = field(default_factory=Expert)
    """Which second looks go to the stronger model, if the server has one."""
    tool_classes: dict[str, ToolClass] = field(default_factory=dict)
    """What tools are for, in an episode's maturity score."""


class Sections(SharedSections, frozen=True, kw_only=True):
    """Facts and `let` belong to their own file, so that no other policy can change what a guard means."""

    version: Literal[1]
    match: Match = field(default_factory=Match)
    """The requests that the policy applies to. Without it, all of them."""
    client_tags: tuple[Annotated[str, Meta(pattern=r"^[A-Za-z][\w.:-]{0,63}$")], ...] = ()
    """More tags whose content a client adds to messages. They hold for every request, whatever `match` says."""
    withdraw: Withdrawal = field(default_factory=Withdrawal)
    """Policies and skills whose earlier versions leave running conversations too, which costs their prompt caches."""
    actions: tuple[Actions, ...] = ()
    """How agents with no `tools` write their actions as text. The first that fits a request applies."""
    facts: dict[str, tuple[FactSource, ...]] = field(default_factory=dict)
    """Values to keep from tool results and from what was said, by name."""
    untrusted: tuple[Glob, ...] = ()
    """The tools whose results anyone may have written, for this file's `origin()`. `!NAME` makes an exception."""
    headers: tuple[HeaderName, ...] = ()
    """The request headers that this file's guards may read. They are stored with each turn."""
    let: dict[str, GuardExpression] = field(default_factory=dict)
    """Named expressions for this file's rules."""
    steering: tuple[SteeringRule, ...] = ()
    """Before the model is asked, the first rule that fits says what comes next, and narrows what may be called."""
    rewrites: tuple[Rewrite, ...] = ()
    """Changes to a call's arguments, made before guards judge it."""
    guards: tuple[Guard, ...] = ()
    """Rules on calls and answers."""
    tests: tuple[Example, ...] = ()
    """Examples that `terret test` runs."""

    def rule_names(self) -> set[str]:
        """Those that a test's `guard` may give."""
        return {rule.name for rules in (self.guards, self.steering, self.rewrites) for rule in rules}


@dataclass(frozen=True, eq=False)
class Policy:
    name: str
    """Its path in the folder, in lower case and without the ending."""
    file: str
    text: str
    sections: Sections
    tree: Item
    """For lines: `tree.line_of("guards", 0, "tool")`."""


def read_policy(name: str, text: str, file: str = "") -> Policy:
    file = file or f"{name}.yaml"
    tree = read_yaml(file, text)
    sections = bind(file, tree, Sections)
    checks = (
        _wording_faults,
        _fact_faults,
        _let_faults,
        _guard_faults,
        _rewrite_faults,
        _steering_faults,
        _remark_faults,
        _contract_faults,
    )
    problems = [Problem(file, tree.line_of(*path), *said) for check in checks for path, *said in check(sections)]
    if problems:
        raise PolicyError(sorted(problems, key=lambda problem: problem.line))
    return Policy(name, file, text, sections, tree)


def _wording_faults(sections: Sections) -> Iterator[Fault]:
    for key, sentence in sections.wording.items():
        if key not in BUILT_IN:
            yield ("wording", key), f"Terret has no sentence `{key}`.", suggestion(key, BUILT_IN)
            continue
        offered = set(PLACEHOLDER.findall(BUILT_IN[key]))
        for name in sorted(set(PLACEHOLDER.findall(sentence)) - offered):
            yield ("wording", key), f"`{key}` has no `{{{name}}}`.", suggestion(name, offered) or "Remove it."


def _fact_faults(sections: Sections) -> Iterator[Fault]:
    for name, sources in sections.facts.items():
        if len({source.key is None for source in sources}) > 1:
            yield ("facts", name), f"Some sources of `{name}` have a `key` and some do not.", "Give each a `key`."


def _let_faults(sections: Sections) -> Iterator[Fault]:
    defined = set(VARIABLES - (REPLACEABLE & sections.let.keys()))
    for name, expression in sections.let.items():
        if name in VARIABLES - REPLACEABLE or not _is_variable(name):
            yield ("let", name), f"`{name}` cannot name a value.", "Use a new name of letters, digits and `_`."
        if later := sorted({read for read, _ in expression.reads if read in sections.let} - defined):
            yield ("let", name), f"`{later[0]}` is used before it is defined.", "Define it above this line."
        else:
            yield from _unknown_names(("let", name), expression, defined, sections)
        defined.add(name)


def _is_variable(name: str) -> bool:
    return name.isascii() and name.isidentifier() and Expression(name).reads == {(name, "")}


def _guard_faults(sections: Sections) -> Iterator[Fault]:
    yield from _repeated_names("guards", "guards", sections.guards)
    for at, guard in enumerate(sections.guards):
        if guard.before and guard.effect == "check" and not sections.hold_prose:
            yield ("guards", at), "An answer that has been streamed cannot be checked.", "Add `hold_prose: true`."
        variables = (VARIABLES - OF_A_CALL if guard.before else VARIABLES) | sections.let.keys()
        for key in ("when", "require", "say", "reply"):
            yield from _unknown_names(("guards", at, key), getattr(guard, key), set(variables), sections)


def _rewrite_faults(sections: Sections) -> Iterator[Fault]:
    yield from _repeated_names("rewrites", "rewrites", sections.rewrites)
    variables = {*VARIABLES, *sections.let}
    for at, rule in enumerate(sections.rewrites):
        yield from _unknown_names(("rewrites", at, "when"), rule.when, variables, sections)
        for name, expression in rule.set.items():
            yield from _unknown_names(("rewrites", at, "set", name), expression, variables, sections)


def _steering_faults(sections: Sections) -> Iterator[Fault]:
    yield from _repeated_names("steering", "steering rules", sections.steering)
    fix = "It sees only the conversation so far. The latest result is `history.last().text`."
    for at, rule in enumerate(sections.steering):
        for path, expression in rule.expressions():
            yield from _unknown_names(("steering", at, *path), expression, {*VARIABLES, *sections.let}, sections)
            for lacking in _lacking(expression, UNSEEN, sections):
                yield ("steering", at, *path), f"Steering cannot use {lacking}.", fix


def _remark_faults(sections: Sections) -> Iterator[Fault]:
    fix = "It must be the same on every later turn, so it sees only the conversation up to its own step."
    for key in ("remedies", "notes"):
        for at, rule in enumerate(getattr(sections.regulation, key)):
            for part, compiled in (("when", rule.when), ("say", rule.say)):
                path = ("regulation", key, at, part)
                yield from _unknown_names(path, compiled, {*VARIABLES, *OF_A_STEP, *sections.let}, sections)
                for lacking in _lacking(compiled, UNSEEN - OF_A_STEP, sections) if compiled else ():
                    yield path, f"A note or a remedy cannot use {lacking}.", fix


def _lacking(compiled: Expression | Template, unseen: frozenset[str], sections: Sections) -> Iterator[str]:
    """The unseen variables and the async functions that it needs, by itself or through `let`."""
    causes = {name: name for name in unseen - sections.let.keys()}
    for name, value in sections.let.items():
        if needed := [*(causes[read] for read, _ in value.reads if read in causes), *value.consults]:
            causes[name] = min(needed)
    for name in sorted({read for read, _ in compiled.reads if read in causes}):
        yield f"`{causes[name]}`" + (f", which `{name}` needs" if name in sections.let else "")


def _repeated_names(key: str, plural: str, rules: Sequence[Guard | Rewrite | SteeringRule]) -> Iterator[Fault]:
    first: dict[str, int] = {}
    for at, rule in enumerate(rules):
        if first.setdefault(rule.name, at) != at:
            yield (key, at), f"Two {plural} are named `{rule.name}`.", "Rename one."


def _contract_faults(sections: Sections) -> Iterator[Fault]:
    meanings: dict[str, str] = {}
    for tool, terms in sections.contract.tools.items():
        for alias in terms.aliases:
            if meanings.setdefault(alias, tool) != tool:
                yield ("contract", "tools", tool, "aliases"), f"`{alias}` also stands for `{meanings[alias]}`.", ""
        for name, parameter in terms.parameters.items():
            path = ("contract", "tools", tool, "parameters", name)
            yield from _unknown_names((*path, "snap"), parameter.snap, {*VARIABLES, *sections.let}, sections)
            for low, high in (("minimum", "maximum"), ("min_length", "max_length"), ("min_items", "max_items")):
                least, most = getattr(parameter, low), getattr(parameter, high)
                if least is not None and most is not None and least > most:
                    yield (*path, low), f"`{low}` is above `{high}`, so no value fits.", "Swap them."


def _unknown_names(
    path: tuple[str | int, ...], compiled: Expression | Template | None, variables: set[str], sections: Sections
) -> Iterator[Fault]:
    reads = compiled.reads if compiled else frozenset()
    try:
        check_variables(reads, variables)
    except SourceError as error:
        yield path, str(error), error.fix
    for fact in sorted(member for name, member in reads if name == "facts" and member):
        if fact not in sections.facts:
            yield path, f"This file has no fact `{fact}`.", suggestion(fact, sections.facts) or "Add it under `facts`."
    listed = [name.source for name in sections.headers]
    for header in sorted(member for name, member in reads if name == "headers" and name not in sections.let):
        if not listed or header not in ("", *listed):
            yield path, f"This file does not list the header `{header or 'NAME'}`.", _header_fix(header, listed)


def _header_fix(header: str, listed: list[str]) -> str:
    return "Write it in lower case." if header.lower() in listed else "Add it under `headers`."
