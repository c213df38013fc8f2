"""How the store fails."""

from terret.core.errors import UserError


class StoreUnavailable(UserError):  # noqa: N818 - reads as the 503 that it becomes
    """The database cannot be used now: it is full, locked, down or from a newer version. Nothing was changed."""


class StaleImportError(Exception):
    """Another import has written since this one read what the store has. Nothing was changed."""
