"""The loaded skills."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from hashlib import sha256
from typing import TYPE_CHECKING

from msgspec import Struct

from terret.policy.library.profile import Profile, profile_of
from terret.policy.library.skill import Skill
from terret.policy.problems import Problem

if TYPE_CHECKING:
    from terret.policy.library.search import Search


class SkillFile(Struct, frozen=True):
    stamp: tuple[object, ...]
    """It changes whenever the file does, or another in its skill's folder."""
    profile: Profile | None
    warnings: tuple[Problem, ...]


class Library:
    """`Library(library.skills)` is the same library, so a snapshot stores `skills` alone."""

    def __init__(
        self,
        skills: Iterable[Skill | Profile] = (),
        warnings: Iterable[Problem] = (),
        files: Mapping[str, SkillFile] | None = None,
    ) -> None:
        self._profiles = [profile_of(skill) if isinstance(skill, Skill) else skill for skill in skills]
        self.skills = tuple(profile.skill for profile in self._profiles)
        self.digest = sha256(b"".join(profile.digest for profile in self._profiles)).hexdigest()
        self.warnings = tuple(warnings)
        self.files = files or {}
        """By path, so that the next load reads only what has changed."""

    @cached_property
    def by_name_and_file(self) -> dict[tuple[str, str], Skill]:
        return {(skill.name, skill.file): skill for skill in self.skills}

    @cached_property
    def search(self) -> "Search":
        from terret.policy.library.search import Search

        return Search(self._profiles)
