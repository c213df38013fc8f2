"""The `realization` section of a policy."""

from terret.policy.sections.section import Section


class Realization(Section, frozen=True):
    pass
