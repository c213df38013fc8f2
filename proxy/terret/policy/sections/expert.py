"""The `expert` section of a policy: which second looks must go to the model that `--expert` names."""

from terret.policy.sections.section import Section


class Expert(Section, frozen=True):
    last_attempt: bool | None = None
    """A turn's last allowed attempt. Unless told, it goes there if the server has no `--routing`."""
    loops: bool = False
    """A draft that goes on with a loop, after the hints."""
    answers: bool = False
    """Every reply that has no call. Replies are then held whole."""
