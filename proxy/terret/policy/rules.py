"""The policies that match a request, combined."""

from dataclasses import dataclass, field

from terret.core.decisions import Mode
from terret.core.wording import Wording
from terret.policy.sections.realization import Realization
from terret.policy.sections.regulation import Regulation
from terret.policy.sections.section import Section
from terret.policy.sections.skills import Skills


class Layers(Section, frozen=True):
    contract: Mode = "on"
    skills: Mode = "on"
    realization: Mode = "on"
    guards: Mode = "on"
    regulation: Mode = "on"


@dataclass(frozen=True, eq=False)
class Rules:
    """Compared and hashed by identity: a snapshot gives the same object for the same set of policies."""

    names: tuple[str, ...] = ()
    layers: Layers = field(default_factory=Layers)
    wording: Wording = field(default_factory=Wording)
    realization: Realization = field(default_factory=Realization)
    regulation: Regulation = field(default_factory=Regulation)
    skills: Skills = field(default_factory=Skills)
    hold_prose: bool = False
    """Replies are held whole, so a final answer can be checked and prose before a rejected call is never read."""
    extra_calls: int = 2
