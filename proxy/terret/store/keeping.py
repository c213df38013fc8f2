"""What the store keeps, and for how long."""

from typing import Literal

from msgspec import Struct

Content = Literal["redacted", "verbatim", "none"]


class Keeping(Struct, frozen=True):
    content: Content = "redacted"
    """`redacted` takes out well-known key shapes. `none` keeps decisions, names and figures alone."""
    patterns: tuple[str, ...] = ()
    """RE2 patterns for more text to take out."""
    days: float = 14
    """How long an episode with no reward outlives its last turn. 0 for no limit."""
    size: int = 1_000_000_000
    """The bytes that such episodes may take in all. 0 for no limit."""
