"""The base of every part of a policy file."""

import msgspec


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An unknown key is an error, so that a misspelt rule cannot vanish."""
