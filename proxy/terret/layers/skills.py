"""The skills layer: a procedure goes, whole and once, on the user message or the failed step that calls for it.

A search by words gives the same result on every turn. One by meaning needs a model and may fail, so whoever drives the
turn makes it, once for each message, and hands over the choice.
"""

from collections.abc import Iterable, Mapping, Sequence
from hashlib import blake2b
from typing import TYPE_CHECKING

from terret.core.client_text import split_message
from terret.core.consults import Consulted, Question
from terret.core.edits import WITHHELD, Note
from terret.core.jsontext import dumps_text, loads, utf8
from terret.layers.context import LayerContext
from terret.layers.history import Event
from terret.policy.library import Library
from terret.policy.library.skill import Skill
from terret.policy.rules import Rules

if TYPE_CHECKING:
    from terret.policy.library.search import Nearness, SkillMatch

HEAD, TAIL = 1000, 400
"""The characters of a long text that are searched. People put the request before or after what they paste."""

_CHOICE = "skills.by-meaning"


def skill_notes(context: LayerContext, library: Library, joined: int = 0) -> Sequence[Note]:
    """`joined` is the first entry that Terret could add to. Earlier ones get no skill, and use up no budget."""
    if not library.skills:
        return ()
    tools, choices = context.tools, context.skill_choices
    version = (library.digest, context.rules, tools.digest, context.arrivals, joined, *choices.items())
    return tuple(context.history.follow("skills", version, lambda: _SkillSelector(context, library, joined)).notes)


def explain_lookup(
    text: str, library: Library, rules: Rules, tools: Sequence[str] | None = None, near: "Nearness | None" = None
) -> list["SkillMatch"]:
    """The candidates for a user message, best first. One with no `refusal` is given, if it is new and there is room.

    With `tools` None, every skill's tools are taken to be on offer.
    """
    if not library.skills:
        return []
    text, _ = split_message(text, rules.history.client_tags)
    offered = None if tools is None else tuple(tools)
    return library.search.for_message(searched(text), offered, rules.skills, near, explain=True)


def searched(text: str) -> str:
    return text if len(text) <= HEAD + TAIL else f"{text[:HEAD]}\n{text[-TAIL:]}"


def user_queries(context: LayerContext) -> Mapping[str, tuple[int, str]]:
    """By its key, each text that the user has said since Terret joined, after the entry where it first stands."""
    return context.history.follow("skill-queries", context.joined, lambda: _Queries(context.joined)).by_key


def choose(context: LayerContext, text: str, near: "Nearness") -> str:
    """The skills for one of `user_queries`, by meaning and words, as a value for `LayerContext.skill_choices`."""
    matches = context.library.search.for_message(text, tuple(context.tools), context.rules.skills, near)
    return dumps_text([(match.skill.name, match.skill.file) for match in matches if not match.refusal])


def as_answer(library: Library, key: str, choice: str) -> Consulted:
    """A choice in the form in which it is stored with its turn."""
    return Consulted(Question(_CHOICE, dumps_text([library.digest, key])), choice)


def recorded_choices(library: Library, answers: Iterable[Consulted]) -> dict[str, str]:
    """The reverse. A choice among other skills says nothing of these."""
    kept = ((loads(a.question.arguments), a.value) for a in answers if a.question.function == _CHOICE and a.value)
    return {key: choice for (digest, key), choice in kept if digest == library.digest}


def _key(text: str) -> str:
    return blake2b(utf8(text), digest_size=8).hexdigest()


class _Queries:
    def __init__(self, joined: int) -> None:
        self.by_key: dict[str, tuple[int, str]] = {}
        self._joined = joined

    def feed(self, event: Event) -> None:
        if event.said and event.at >= self._joined:
            self.by_key.setdefault(_key(text := searched(event.said)), (event.at, text))


class _SkillSelector:
    def __init__(self, context: LayerContext, library: Library, joined: int) -> None:
        self.notes: list[Note] = []
        self._library, self._rules, self._joined = library, context.rules, joined
        self._choices, self._arrivals = dict(context.skill_choices), context.arrivals
        self._all_tools = self._tools = tuple(context.tools)
        self._settled: set[str] = set()
        """Given, or too long ever to be."""
        self._budget = context.rules.skills.budget

    def feed(self, event: Event) -> None:
        if event.at < self._joined:
            return
        search, settings = self._library.search, self._rules.skills
        if self._arrivals:
            self._tools = tuple(name for name in self._all_tools if self._arrivals.get(name, 0) <= event.at)
        for step in event.steps:
            if search.knows_errors and step.appearance == "error":
                matches = search.for_error(searched(step.result.text), self._tools, settings)
                self._give((match.skill for match in matches if not match.refusal), event.at, step.index)
        if event.said:
            self._give(self._for_message(searched(event.said)), event.at, None)

    def _for_message(self, text: str) -> list[Skill]:
        library = self._library
        if self._choices and (choice := self._choices.get(_key(text))):
            return [skill for name, file in loads(choice) if (skill := library.by_name_and_file.get((name, file)))]
        matches = library.search.for_message(text, self._tools, self._rules.skills)
        return [match.skill for match in matches if not match.refusal]

    def _give(self, skills: Iterable[Skill], at: int, result: int | None) -> None:
        size = self._rules.skills.size
        room = min(size, self._budget)
        for skill in (skill for skill in skills if skill.name not in self._settled):
            if len(skill.body) > room:
                self.notes.append(Note(at, "", "skills", WITHHELD, skill.name, result))
                if len(skill.body) > min(size, self._budget):
                    self._settled.add(skill.name)
                continue
            text, used = self._framed(skill, room)
            self.notes.append(Note(at, text, "skills", "skill", skill.name, result))
            self._settled.add(skill.name)
            self._budget, room = self._budget - used, room - used

    def _framed(self, skill: Skill, room: int) -> tuple[str, int]:
        """The skill with as many of its small files as fit, and how much of the room they take."""
        say, parts, used = self._rules.wording.say, [skill.body], len(skill.body)
        if skill.folder:
            parts.append(say("skill.folder", folder=skill.folder))
        for path, text in skill.files.items():
            if used + len(text) <= room:
                parts.append(say("skill.file", path=path, text=text))
                used += len(text)
        return say("skill.given", name=skill.name, body="\n\n".join(parts)), used
