"""What emulation says."""

SENTENCES: dict[str, str] = {}
