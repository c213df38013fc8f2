"""The `layers` section of a policy."""

from terret.core.decisions import Mode
from terret.policy.sections.section import Section


class LayerModes(Section, frozen=True):
    contract: Mode = "on"
    skills: Mode = "on"
    realization: Mode = "on"
    guards: Mode = "on"
    regulation: Mode = "on"
    rewrites: Mode = "on"
    steering: Mode = "on"
    masking: Mode = "off"
    """Masks the secrets in tool results before they go to the model."""
