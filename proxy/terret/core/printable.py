"""Other people's text, made harmless in a terminal."""


def printable(text: str) -> str:
    """Control characters are written out as escapes."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
