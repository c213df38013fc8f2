"""What the simulated model knows on one turn: what it knew already, and what it takes from the text before it."""

import re
from dataclasses import dataclass
from random import Random

from bench.environments.simulated.profiles import Profile
from bench.environments.simulated.view import View


@dataclass(frozen=True, slots=True)
class Lesson:
    name: str
    tool: str
    subject: str
    """A pattern for the ordinary ways to speak of the matter. The model cannot tell good advice on it from bad."""


class Mind:
    def __init__(self, profile: Profile, view: View, seed: int, turn: str) -> None:
        self.profile, self.view, self._seed, self._turn = profile, view, seed, turn
        self.just_told = False
        """Whether the last message taught it something."""

    def chance(self, probability: float, of: str) -> bool:
        """Each matter has its own draw, so that two harnesses meet the same luck on the same turn."""
        return self.random(of).random() < probability

    def random(self, of: str) -> Random:
        return Random(f"{self._turn} {of}")

    def knows(self, lesson: Lesson) -> bool:
        view, profile = self.view, self.profile
        if Random(f"{self._seed} {view.task} {lesson.name}").random() >= profile.gaps.get(lesson.name, 0):
            return True
        places = {
            "latest": ("\n".join(view.said[-1:]), profile.heeds_latest),
            "earlier": ("\n".join(view.said[:-1]), profile.heeds_tool),
            "tool": (view.description(lesson.tool), profile.heeds_tool),
            "prompt": (f"{view.system}\n{view.briefing}", profile.heeds_prompt),
        }
        for place, (text, heed) in places.items():
            if re.search(lesson.subject, text, re.IGNORECASE) and self.chance(heed, f"{lesson.name} {place}"):
                self.just_told |= place == "latest"
                return True
        return False

    def sees_limit(self, tool: str, key: str, keyword: str) -> bool:
        """Whether it notices a keyword, such as `enum`, in the schema of an argument."""
        return keyword in self.view.schema(tool, key) and self.chance(self.profile.heeds_tool, f"{key} {keyword}")
