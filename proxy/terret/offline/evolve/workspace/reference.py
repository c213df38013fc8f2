"""The pages of the manual that describe the policy language, as a writer gets them."""

import re
from pathlib import Path

import terret

# These hold no figure and no rule of a shipped harness, so that a writer learns only the language from them.
PAGES = ("policies.md", "steering.md", "regulation.md", "skills.md", "plugins.md", "text-actions.md")

_LINK = re.compile(r"\[([^\]]+)\]\(([^)#\s]+)[^)\s]*\)")


def reference_pages() -> dict[str, str]:
    """A wheel holds them. An editable install finds them in its checkout."""
    package = Path(terret.__file__).parent
    folder = package / "docs" if (package / "docs").is_dir() else package.parents[1] / "docs"
    return {name: _LINK.sub(_kept_link, (folder / name).read_text(encoding="utf-8")) for name in PAGES}


def _kept_link(link: re.Match[str]) -> str:
    return link[0] if link[2] in PAGES or "://" in link[2] else link[1]
