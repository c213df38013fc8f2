"""What realization says."""

SENTENCES: dict[str, str] = {}
