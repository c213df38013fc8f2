"""The operator's choices of what the store keeps, and for how long."""

from dataclasses import dataclass, field
from typing import Literal

Content = Literal["redacted", "verbatim", "none"]

DEFAULT_DAYS, DEFAULT_SIZE = 14, 1_000_000_000


@dataclass(frozen=True, slots=True)
class StorageOptions:
    content: Content = "redacted"
    """`redacted` takes out secrets known by their shape or label. `none` keeps decisions, names and figures alone."""
    patterns: tuple[str, ...] = ()
    """RE2 patterns for more text to take out."""
    days: float | None = None
    """How long an episode with no reward outlives its last turn. 0 for no limit, and None for the store's own."""
    size: int | None = None
    """The bytes that such episodes may take in all. 0 for no limit, and None for the store's own."""
    secrets: tuple[str, ...] = field(default=(), repr=False)
    """Terret's own keys, which are taken out whatever `content` is."""
