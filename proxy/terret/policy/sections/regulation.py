"""The `regulation` section of a policy."""

from terret.policy.sections.section import Section


class Regulation(Section, frozen=True):
    pass
