"""What regulation says."""

SENTENCES: dict[str, str] = {}
