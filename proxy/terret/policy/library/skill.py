"""One skill, as plain data."""

import msgspec


class Skill(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    description: str
    """What it is found by, together with its name."""
    body: str
    file: str = ""
    """Its path inside the skills folder."""
    requires: tuple[str, ...] = ()
    """If any, a message must hold one of these phrases."""
    vetoes: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    """If any, one of these must be on offer. `*` stands for any text."""
    errors: tuple[str, ...] = ()
    """A failed step that holds one of these phrases calls for it."""
    finds: tuple[str, ...] = ()
    """Messages that should call for it, for `terret test`. They are not indexed, or the test could not fail."""
    skips: tuple[str, ...] = ()
    folder: str = ""
    """Where its own files are, if it points to any."""
    files: dict[str, str] = {}
    """The small ones among those, by their paths in that folder."""
