"""Everything that can be known to be wrong with policies and skills without running them."""

from collections.abc import Iterator

from msgspec import Struct

from terret.core.tools import Toolset
from terret.offline.authoring.folders import Sources
from terret.offline.authoring.spelling import Remark, misspellings, near_misses
from terret.offline.authoring.testing import line_with
from terret.policy.document import Policy
from terret.policy.loading import read_example_file, read_examples
from terret.policy.patterns import Glob
from terret.policy.problems import PolicyError, Problem, suggestion
from terret.policy.sections.regulation import Thresholds
from terret.policy.snapshot import Snapshot


class Report(Struct, frozen=True):
    errors: list[Problem]
    warnings: list[Problem]
    snapshot: Snapshot | None
    """None if the files do not load."""


def check(sources: Sources, tools: Toolset | None = None) -> Report:
    errors: list[Problem] = []
    for path in sources.example_files():
        try:
            read_example_file(path)
        except PolicyError as error:
            errors += error.problems
    try:
        snapshot = sources.load()
    except PolicyError as error:
        return Report([*error.problems, *errors], [], None)
    remarks = [(False, warning) for warning in snapshot.warnings]
    for policy in snapshot.policies:
        remarks += _of_contract(policy)
        remarks += () if errors else _of_tests(policy, snapshot)
        remarks += misspellings(policy, tools) if tools else ()
    remarks += _of_skills(snapshot, tools) if tools else ()
    remarks = sorted(dict.fromkeys(remarks), key=lambda remark: (remark[1].file, remark[1].line))
    errors += (problem for error, problem in remarks if error)
    return Report(errors, [problem for error, problem in remarks if not error], snapshot)


def _of_contract(policy: Policy) -> Iterator[Remark]:
    for name in policy.sections.contract.tools:
        if not Glob(name).literal:
            line = policy.tree.line_of("contract", "tools", name)
            yield True, Problem(policy.file, line, f"A contract is for one tool, not for `{name}`.", "Name each one.")


def _of_tests(policy: Policy, snapshot: Snapshot) -> Iterator[Remark]:
    guards = {guard.name for each in snapshot.policies for guard in each.sections.guards}
    detectors = {name.replace("_", "-") for name in Thresholds.__struct_fields__}
    for file, line, example in read_examples(policy):
        if example.guard and example.guard not in guards | detectors:
            fix = suggestion(example.guard, guards)
            yield True, Problem(file, line, f"This test names the guard `{example.guard}`, and there is none.", fix)


def _of_skills(snapshot: Snapshot, tools: Toolset) -> Iterator[Remark]:
    """A skill for another agent's tools is no fault, so only a likely slip is reported."""
    for path, file in snapshot.library.files.items():
        listed = tuple(map(Glob, file.profile.skill.tools)) if file.profile else ()
        for _, message, fix in near_misses(listed, tools):
            yield True, Problem(path, line_with(path, "tools:"), message, fix)
