"""Looking skills up as a server would, for the commands that authors run."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from terret.core.request import Request
from terret.core.tools import Tool, Toolset
from terret.layers.skills import explain_lookup, searched
from terret.policy.library import Library, Skill
from terret.policy.snapshot import Snapshot

if TYPE_CHECKING:
    from terret.policy.library.search import Nearness, SkillMatch

Near = Callable[[str, Library], "Nearness"]
"""Searches by meaning."""

_RIVAL_SHARE = 0.8


def matches_for(snapshot: Snapshot, skill: Skill, text: str, near: Near | None) -> list["SkillMatch"]:
    """The skill's own tools are on offer, so it competes with the skills that it would meet."""
    rules, library = snapshot.select(Request(tools=Toolset(map(Tool, skill.tools))), {}), snapshot.library
    return explain_lookup(text, library, rules, skill.tools, near(searched(text), library) if near else None)


def rivals_of(snapshot: Snapshot, skill: Skill, near: Near | None) -> Iterator[tuple[Skill, str]]:
    """Each skill that is given for one of this skill's examples or for its description, about as readily as itself."""
    seen = {skill.name}
    for text in (*skill.finds, skill.description):
        matches = matches_for(snapshot, skill, text, near)
        own = next((match.score for match in matches if match.skill is skill), 0.0)
        for match in matches:
            if not match.refusal and match.skill.name not in seen and match.score >= _RIVAL_SHARE * own:
                seen.add(match.skill.name)
                yield match.skill, text
