"""The `skills` section of a policy."""

from terret.policy.sections.section import Section


class Skills(Section, frozen=True):
    pass
