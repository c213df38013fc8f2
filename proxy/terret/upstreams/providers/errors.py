"""A provider's errors, with secrets taken out."""

from collections.abc import Iterable, Mapping

from terret.core.jsontext import JsonError, loads
from terret.dialects.untyped_json import mapping, string

_LONGEST_MESSAGE = 20_000  # room for a call that the provider quotes because it could not parse it
_SHORTEST_SECRET = 6


class ProviderError(Exception):
    def __init__(
        self, status: int, message: str, secrets: Iterable[str] = (), headers: Mapping[str, str] | None = None
    ) -> None:
        for secret in secrets:
            if len(secret) >= _SHORTEST_SECRET:
                message = message.replace(secret, "[redacted]")
        super().__init__(message[:_LONGEST_MESSAGE])
        self.status, self.headers = status, headers or {}


def message_in(body: bytes) -> str:
    """The provider's own words. Google may wrap its error in a list, and AWS spells the key both ways."""
    text = body.decode(errors="replace")
    try:
        parsed = loads(text)
    except JsonError:
        return text
    outer = mapping(parsed[0] if isinstance(parsed, list) and parsed else parsed)
    inner = mapping(outer.get("error")) or outer
    return string(inner.get("message") or inner.get("Message") or inner.get("error")) or text
