"""What skills says."""

SENTENCES: dict[str, str] = {}
