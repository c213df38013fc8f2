"""The skills layer: a procedure goes on the user message or the failed step that calls for it, once."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from terret.core.client_text import split_message
from terret.core.edits import Note
from terret.layers.context import LayerContext
from terret.layers.history import Event
from terret.policy.library import Library
from terret.policy.library.skill import Skill, cut
from terret.policy.rules import Rules

if TYPE_CHECKING:
    from terret.policy.library.search import SkillMatch

HEAD, TAIL = 1000, 400
"""The characters of a long text that are searched. People put the request before or after what they paste."""
SMALLEST_PART = 500
"""With less room than this, a skill is given whole or not at all."""


def skill_notes(context: LayerContext, library: Library, joined: int = 0) -> Sequence[Note]:
    """`joined` is the first entry that Terret could add to. Earlier ones get no skill, and use up no budget."""
    if not library.skills:
        return ()
    rules, tools, history = context.rules, context.tools, context.history
    version = (library.digest, rules, tools.digest, joined)
    return tuple(history.follow("skills", version, lambda: _SkillSelector(library, rules, tuple(tools), joined)).notes)


def explain_lookup(text: str, library: Library, rules: Rules, tools: Sequence[str] | None = None) -> list["SkillMatch"]:
    """The candidates for a user message, best first. One with no `refusal` is given, if it is new and there is room.

    With `tools` None, every skill's tools are taken to be on offer.
    """
    if not library.skills:
        return []
    text, _ = split_message(text, rules.history.client_tags)
    offered = None if tools is None else tuple(tools)
    return library.search.for_message(_ends(text), offered, rules.skills, explain=True)


def _ends(text: str) -> str:
    return text if len(text) <= HEAD + TAIL else f"{text[:HEAD]}\n{text[-TAIL:]}"


class _SkillSelector:
    def __init__(self, library: Library, rules: Rules, tools: tuple[str, ...], joined: int) -> None:
        self.notes: list[Note] = []
        self._search, self._rules, self._tools, self._joined = library.search, rules, tools, joined
        self._given: set[str] = set()
        self._budget = rules.skills.budget

    def feed(self, event: Event) -> None:
        if event.at < self._joined:
            return
        search, settings = self._search, self._rules.skills
        for step in event.steps:
            if search.knows_errors and step.appearance == "error":
                self._give(search.for_error(_ends(step.result.text), self._tools, settings), event.at, step.index)
        if event.said:
            self._give(search.for_message(_ends(event.said), self._tools, settings), event.at, None)

    def _give(self, matches: list["SkillMatch"], at: int, result: int | None) -> None:
        room = min(self._rules.skills.size, self._budget)
        least = min(self._rules.skills.size, SMALLEST_PART)
        for skill in (match.skill for match in matches if not match.refusal):
            if skill.name not in self._given and room >= min(len(skill.body), least):
                body = cut(skill.body, room)
                self.notes.append(Note(at, self._framed(skill, body), "skills", "skill", skill.name, result))
                self._given.add(skill.name)
                self._budget -= len(body)
                room -= len(body)

    def _framed(self, skill: Skill, body: str) -> str:
        say = self._rules.wording.say
        return say("skill.given", name=skill.name, body=body if body == skill.body else f"{body}\n\n{say('skill.cut')}")
