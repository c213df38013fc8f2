"""The operator's webhook, and its signature as the Standard Webhooks specification has it."""

import hmac
import os
from base64 import b64decode, b64encode
from dataclasses import dataclass, field

from yarl import URL

from terret.core.errors import UserError
from terret.upstreams.upstream import base_url, environment_proxy

SECRET_VARIABLE = "TERRET_APPROVAL_WEBHOOK_SECRET"

_PREFIX, _SHORTEST_KEY = "whsec_", 16


@dataclass(frozen=True, slots=True)
class Webhook:
    url: URL = field(repr=False)
    """Slack's is itself a credential."""
    secret: str = field(repr=False)
    key: bytes = field(repr=False)
    proxy: URL | None = field(repr=False)

    def headers(self, message_id: str, timestamp: int, body: bytes) -> dict[str, str]:
        signature = hmac.digest(self.key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
        return {
            "content-type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": str(timestamp),
            "webhook-signature": f"v1,{b64encode(signature).decode()}",
        }


def webhook_at(address: str) -> Webhook:
    """Raises `UserError`."""
    secret = os.environ.get(SECRET_VARIABLE, "").strip()
    url = base_url(address, "--approval-webhook", "https://hooks.slack.com/services/…")
    try:
        key = b64decode(secret.removeprefix(_PREFIX), validate=True) if secret.startswith(_PREFIX) else secret.encode()
    except ValueError:
        key = b""
    if len(key) < _SHORTEST_KEY:
        raise UserError(
            f"--approval-webhook needs a secret of at least {_SHORTEST_KEY} bytes to sign with. For example:\n\n"
            f"    export {SECRET_VARIABLE}={_PREFIX}$(openssl rand -base64 32)"
        )
    return Webhook(url, secret, key, environment_proxy(url))
