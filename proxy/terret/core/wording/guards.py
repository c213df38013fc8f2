"""What guards says."""

SENTENCES: dict[str, str] = {}
