"""The pages of the manual that describe the policy language, as a writer gets them."""

import re
from pathlib import Path

import terret

PAGES = ("policies.md", "steering.md", "regulation.md", "skills.md", "plugins.md", "text-actions.md")

# A writer should learn the language, and not be led by our measurements or by a harness for another environment.
_LEFT_OUT = re.compile(r"^## (?:Cost|Measured|What was run|A real agent's parser)\n.*?(?=^## |\Z)", re.M | re.S)
_LINK = re.compile(r"\[([^\]]+)\]\(([^)#\s]+)[^)\s]*\)")


def reference_pages() -> dict[str, str]:
    """A wheel holds them. An editable install finds them in its checkout."""
    package = Path(terret.__file__).parent
    folder = package / "docs" if (package / "docs").is_dir() else package.parents[1] / "docs"
    texts = {name: _LEFT_OUT.sub("", (folder / name).read_text(encoding="utf-8")) for name in PAGES}
    return {name: _LINK.sub(_kept_link, text) for name, text in texts.items()}


def _kept_link(link: re.Match[str]) -> str:
    return link[0] if link[2] in PAGES or "://" in link[2] else link[1]
