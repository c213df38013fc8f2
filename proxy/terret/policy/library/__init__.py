"""The skill library: files found in a folder, read into skills, and indexed for search."""

from terret.policy.library.library import Library
from terret.policy.library.loading import load_library
from terret.policy.library.skill import Skill

__all__ = ["Library", "Skill", "load_library"]
