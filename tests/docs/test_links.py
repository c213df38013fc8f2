"""Every link in the manual leads to a file, and to a heading if it names one."""

import re

import pytest

from tests.support.manual import PAGES
from tests.support.project import ROOT

LINKED = sorted({*PAGES, *ROOT.glob("*.md"), *ROOT.glob("bench/**/README.md"), *ROOT.glob("*/README.md")})
LINKED = [page for page in LINKED if not page.parent.name.startswith(".")]


def prose_of(page):
    return re.sub(r"^ *(`{3,}).*?^ *\1$", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors_of(page):
    """As GitHub derives them from the headings."""
    headings = re.findall(r"^#+ (.+)$", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


@pytest.mark.parametrize("page", LINKED, ids=lambda page: str(page.relative_to(ROOT)))
def test_each_link_leads_somewhere(page):
    links = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]+`", "", prose_of(page)))
    assert [link for link in links if "://" not in link and not leads_somewhere(page, link)] == []


def test_the_index_lists_every_page():
    index = ROOT / "docs" / "README.md"
    listed = re.findall(r"\]\(([\w-]+\.md)\)", prose_of(index))
    assert {page.name for page in index.parent.glob("*.md")} == {index.name, *listed}
