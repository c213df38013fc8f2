"""Which headers cross the proxy, and where keys go."""

import re
from collections.abc import Mapping

from multidict import CIMultiDict

from terret.upstreams.transport import Outgoing

# Bodies are decompressed on the way through, so what describes their encoding stays behind with the connection's own.
_PER_HOP = frozenset(
    {
        "accept-encoding",
        "connection",
        "content-encoding",
        "content-length",
        "expect",
        "host",
        "keep-alive",
        "proxy-authenticate",
        "proxy-authorization",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    }
)
KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
# Gateways each have a header of their own, such as `x-litellm-api-key` or `helicone-auth`.
_OF_AN_ACCOUNT = re.compile(
    r"(.+-)?(authorization|auth|api-?key|(subscription|virtual)-key|token|secret)"
    r"|cookie|openai-(organization|project)|chatgpt-account-id",
    re.IGNORECASE,
)


def crossing(headers: Mapping[str, str]) -> CIMultiDict[str]:
    """The headers that go on, in either direction."""
    crossed = CIMultiDict(headers)
    for name in headers:
        if (lower := name.lower()) in _PER_HOP or lower.startswith("x-terret-"):
            crossed.popall(name, None)
    return crossed


def with_keys(outgoing: Outgoing) -> CIMultiDict[str]:
    """A client's key goes only to an upstream that takes clients' keys. Any other gets its own, if it has one."""
    upstream, headers = outgoing.upstream, outgoing.headers
    if upstream.takes_client_keys and not upstream.holds_key:
        return headers
    kept = (pair for pair in headers.items() if upstream.takes_client_keys or not _OF_AN_ACCOUNT.fullmatch(pair[0]))
    headers = CIMultiDict(kept)
    if upstream.url is not None and (upstream.url.user or upstream.url.password):
        headers.popall("authorization", None)
    if upstream.key:
        name = upstream.key_header.lower() or _usual_key_header(outgoing)
        headers[name] = f"Bearer {upstream.key}" if name == "authorization" else upstream.key
    headers.update(upstream.headers)
    return headers


def _usual_key_header(outgoing: Outgoing) -> str:
    if outgoing.upstream.api_version:
        return "api-key"
    anthropic = outgoing.destination.route.startswith("messages") or "anthropic-version" in outgoing.headers
    return "x-api-key" if anthropic else "authorization"
