"""The console as one page, since a browser could not fetch its parts from routes that need a token.

Each module goes into an import map, under `terret/` and its path. Only what carries the page's nonce may run.
"""

import secrets
from base64 import b64encode
from functools import cache
from pathlib import Path
from string import Template

from terret.core.jsontext import dumps_text

_STATIC = Path(__file__).with_name("static")
_POLICY = (
    "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; connect-src 'self'; img-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)


def render_page() -> tuple[bytes, dict[str, str]]:
    """The page, and its headers."""
    nonce = secrets.token_urlsafe(16)
    page, parts = _page()
    headers = {
        "content-type": "text/html; charset=utf-8",
        "content-security-policy": _POLICY.format(nonce=nonce),
        "cross-origin-opener-policy": "same-origin",
        "referrer-policy": "no-referrer",
    }
    return page.substitute(parts, nonce=nonce).encode(), headers


@cache
def _page() -> tuple[Template, dict[str, str]]:
    modules = {f"terret/{path.relative_to(_STATIC).as_posix()}": path for path in sorted(_STATIC.rglob("*.js"))}
    named = {name: path.read_bytes() + f"//# sourceURL={name}".encode() for name, path in modules.items()}
    parts = {
        "imports": dumps_text({"imports": {name: _inline("text/javascript", code) for name, code in named.items()}}),
        "styles": "".join(path.read_text(encoding="utf-8") for path in sorted(_STATIC.rglob("*.css"))),
        "icon": _inline("image/svg+xml", (_STATIC / "icon.svg").read_bytes()),
    }
    return Template((_STATIC / "index.html").read_text(encoding="utf-8")), parts


def _inline(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"
