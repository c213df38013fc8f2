"""One skill, as plain data."""

import msgspec


class Skill(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    description: str
    """What it is found by, together with its name."""
    body: str
    file: str = ""
    """Its path inside the skills folder."""
    requires: tuple[str, ...] = ()
    """If any, a message must hold one of these phrases."""
    vetoes: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    """If any, one of these must be on offer. `*` stands for any text."""
    errors: tuple[str, ...] = ()
    """A failed step that holds one of these phrases calls for it."""
    finds: tuple[str, ...] = ()
    """Messages that should call for it, for `terret test`. They are not indexed, or the test could not fail."""
    skips: tuple[str, ...] = ()


def cut(body: str, size: int) -> str:
    """As many whole sections as fit or, if the first is too long, whole paragraphs or lines."""
    if len(body) <= size:
        return body
    heading = paragraph = line_start = at = 0
    fence = ""
    for line in body[: size + 1].split("\n"):
        mark = line.lstrip()[:3]
        if fence:
            fence = "" if mark == fence else fence
        elif mark in ("```", "~~~"):
            fence = mark
        elif line.startswith("#") and line.lstrip("#").startswith(" "):
            heading = at
        elif not mark:
            paragraph = at
        line_start, at = at, at + len(line) + 1
    # A cut just after the title would leave nothing to follow.
    end = next((end for end in (heading, paragraph, line_start) if end > size // 10), size)
    return body[:end].rstrip()
