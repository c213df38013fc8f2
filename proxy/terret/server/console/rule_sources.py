"""The named rules of a snapshot, each with the lines that define it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from textwrap import dedent

from terret.policy.document import Policy
from terret.policy.patterns import Glob
from terret.policy.snapshot import Snapshot


@dataclass(frozen=True, slots=True)
class RuleSource:
    layer: str
    name: str
    about: str
    """A guard's effect, or what sort of rule it is."""
    tools: str
    """The tools that it applies to, if it names any."""
    policy: str
    file: str
    line: int
    text: str


def sources_of(policy: Policy) -> Iterator[RuleSource]:
    sections, lines = policy.sections, policy.text.splitlines()

    def source(layer: str, name: str, about: str, *path: str | int, tools: Sequence[Glob] = ()) -> RuleSource:
        line = policy.tree.line_of(*path)
        named = ", ".join(glob.source for glob in tools)
        return RuleSource(layer, name, about, named, policy.name, policy.file, line, _block(lines, line))

    for at, guard in enumerate(sections.guards):
        yield source("guards", guard.name, guard.effect + ", in shadow" * guard.shadow, "guards", at, tools=guard.tool)
    for at, rule in enumerate(sections.steering):
        yield source("steering", rule.name, "steering", "steering", at, tools=rule.only or ())
    for at, rewrite in enumerate(sections.rewrites):
        yield source("rewrites", rewrite.name, "rewrite", "rewrites", at, tools=rewrite.tool)
    for key, about in (("remedies", "remedy"), ("notes", "note")):
        for at, remark in enumerate(getattr(sections.regulation, key)):
            yield source("regulation", remark.name, about, "regulation", key, at, tools=remark.tool)
    if sections.contract.system:
        yield source("contract", "", "system note", "contract", "system")
    for tool in sections.contract.tools:
        yield source("contract", tool, "tool contract", "contract", "tools", tool)


def all_sources(snapshot: Snapshot) -> Iterator[RuleSource]:
    for policy in snapshot.policies:
        yield from sources_of(policy)
    for skill in snapshot.library.skills:
        yield RuleSource("skills", skill.name, "skill", "", "", skill.file, 0, skill.description)


def _block(lines: list[str], line: int) -> str:
    """A line of YAML, with the lines nested under it."""
    first, *rest = lines[max(line, 1) - 1 :] or [""]
    depth, opens = _depth(first), first.rstrip().endswith(":") and not first.lstrip().startswith("-")

    def hangs(text: str) -> bool:
        return not text.strip() or _depth(text) > depth or (opens and text.startswith(" " * depth + "- "))

    return dedent("\n".join([first, *takewhile(hangs, rest)])).rstrip()


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())
