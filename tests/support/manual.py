"""The fenced blocks of the README and the docs."""

import re
from dataclasses import dataclass
from textwrap import dedent

from tests.support.project import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

_FENCED = re.compile(r"^( *)(`{3,})(\w*)\n(.*?)^\1\2$", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    language: str
    text: str
    saved_as: str | None
    """The file that the sentence before it says to save it as."""

    def __str__(self):
        return f"{self.page}:{self.line}"


def blocks_of(page):
    text, blocks, start = page.read_text(encoding="utf-8"), [], 0
    for found in _FENCED.finditer(text):
        name = re.search(r"Save this as `(.+?)`", text[start : found.start()])
        line, start = text.count("\n", 0, found.start()) + 1, found.end()
        blocks.append(Block(page.name, line, found[3], dedent(found[4]), name and name[1]))
    return blocks
