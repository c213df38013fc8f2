"""The `withdraw` section of a policy."""

from terret.policy.sections.section import Section


class Withdrawal(Section, frozen=True):
    """A running conversation gets these as they are now, or loses them if they have been deleted."""

    policies: tuple[str, ...] = ()
    """By name: the file's path in the folder, without its ending."""
    skills: tuple[str, ...] = ()
    """By name."""
