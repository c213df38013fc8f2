"""`terret check`: what can be found wrong with policies and skills without running them."""

from collections.abc import Collection, Iterator

from msgspec import Struct

from terret.core.tools import Toolset
from terret.layers.guards.verdicts import VERDICT
from terret.offline.authoring.dead_rules import dead_rules
from terret.offline.authoring.misspellings import Diagnostic, misspellings, near_misses
from terret.offline.authoring.skill_lookup import Near, rivals_of
from terret.offline.authoring.sources import Sources
from terret.offline.authoring.suite import line_with, retrievals
from terret.policy.document import Policy
from terret.policy.loading import read_example_file, read_examples
from terret.policy.patterns import Glob
from terret.policy.plugins.functions import PLUGINS
from terret.policy.problems import PolicyError, Problem, suggestion
from terret.policy.sections.regulation import Thresholds
from terret.policy.snapshot import Snapshot


class CheckResult(Struct, frozen=True):
    errors: list[Problem]
    warnings: list[Problem]
    snapshot: Snapshot | None
    """None if the files do not load."""


def check(
    sources: Sources, tools: Toolset | None = None, clients: Collection[str] | None = None, near: Near | None = None
) -> CheckResult:
    """`clients` are those of the config file, if one was given."""
    errors: list[Problem] = []
    for path in sources.example_files():
        try:
            read_example_file(path)
        except PolicyError as error:
            errors += error.problems
    try:
        snapshot = sources.load()
    except PolicyError as error:
        return CheckResult([*error.problems, *errors], [], None)
    diagnostics = [(False, warning) for warning in snapshot.warnings]
    diagnostics += _of_clients(snapshot, clients)
    for policy in snapshot.policies:
        diagnostics += _of_contract(policy)
        diagnostics += ((False, problem) for problem in dead_rules(policy))
        diagnostics += () if errors else _of_tests(policy, snapshot)
        diagnostics += misspellings(policy, tools) if tools else ()
    diagnostics += ((False, problem) for problem in _of_search(snapshot, near))
    diagnostics += _of_skills(snapshot, tools) if tools else ()
    diagnostics = sorted(dict.fromkeys(diagnostics), key=lambda each: (each[1].file, each[1].line))
    errors += (problem for error, problem in diagnostics if error)
    return CheckResult(errors, [problem for error, problem in diagnostics if not error], snapshot)


def _of_clients(snapshot: Snapshot, clients: Collection[str] | None) -> Iterator[Diagnostic]:
    if clients is not None:
        yield from ((True, problem) for problem in snapshot.unknown_clients(clients))
        return
    for policy in snapshot.policies:
        if names := ", ".join(policy.sections.match.clients or ()):
            line, fix = policy.tree.line_of("match", "clients"), "Give --config FILE."
            yield False, Problem(policy.file, line, f"No config was given that has the clients {names}.", fix)


def _of_contract(policy: Policy) -> Iterator[Diagnostic]:
    for name in policy.sections.contract.tools:
        if not Glob(name).literal:
            line = policy.tree.line_of("contract", "tools", name)
            yield True, Problem(policy.file, line, f"A contract is for one tool, not for `{name}`.", "Name each one.")


def _of_tests(policy: Policy, snapshot: Snapshot) -> Iterator[Diagnostic]:
    guards = {name for each in snapshot.policies for name in each.sections.rule_names()}
    detectors = {name.replace("_", "-") for name in Thresholds.__struct_fields__}
    awaited = {name for name, function in PLUGINS.items() if function.is_async} | {VERDICT}
    for file, line, example in read_examples(policy):
        if example.guard and example.guard not in guards | detectors:
            fix = suggestion(example.guard, guards)
            yield True, Problem(file, line, f"This test names the guard `{example.guard}`, and there is none.", fix)
        for name in {each.function for each in example.answers} - awaited:
            message = f"This test answers for `{name}`, and no plug-in has an async function of that name."
            yield True, Problem(file, line, message, suggestion(name, awaited))


def _of_search(snapshot: Snapshot, near: Near | None) -> Iterator[Problem]:
    """Skills that their own examples do not find, and pairs that answer the same requests."""
    pairs: set[frozenset[str]] = set()
    for path, file in snapshot.library.files.items():
        if file.profile is None:
            continue
        skill = file.profile.skill
        for result in retrievals(snapshot, skill, path, near):
            if result.failures:
                message = f"This example fails: {result.name}. {' '.join(result.failures)}"
                yield Problem(path, result.line, message, "Word the description as people will ask.")
        for rival, text in rivals_of(snapshot, skill, near):
            if (pair := frozenset((skill.name, rival.name))) not in pairs:
                pairs.add(pair)
                message = f'{skill.name} and {rival.name} answer the same requests, such as "{text[:80]}".'
                yield Problem(path, 0, message, "Merge them, or tell them apart with `requires` or `vetoes`.")


def _of_skills(snapshot: Snapshot, tools: Toolset) -> Iterator[Diagnostic]:
    """A skill may be meant for another agent's tools, so only a likely misspelling is reported."""
    for path, file in snapshot.library.files.items():
        listed = tuple(map(Glob, file.profile.skill.tools)) if file.profile else ()
        for _, message, fix in near_misses(listed, tools):
            yield True, Problem(path, line_with(path, "tools:"), message, fix)
