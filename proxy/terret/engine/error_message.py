"""The words of an error that a client got in place of a reply, for the turn's record."""

import re
from collections.abc import Mapping

from terret.core.jsontext import loads_object
from terret.dialects.untyped_json import mapping, string
from terret.engine.commands import Send

_LONGEST, _MOST_READ = 2000, 100_000
_CREDENTIAL = re.compile("auth|key|token|secret|cookie", re.IGNORECASE)
_EVENT_DATA = re.compile(r"^data:(.*)", re.MULTILINE)


def error_message(send: Send, headers: Mapping[str, str]) -> str:
    """A server may quote the key that it was sent, so the credentials among the request's `headers` are taken out."""
    text = send.body[-_MOST_READ:].decode(errors="replace")
    events = _EVENT_DATA.findall(text) if send.streamed else ()
    message = next(filter(None, map(_message_in, [*reversed(events), text.strip().strip("[]")])), "")
    message = message or ("" if events else text.strip())
    for name, value in headers.items():
        if _CREDENTIAL.search(name):
            for secret in re.findall(r"[^\s;,=]{6,}", re.sub(r"(?i)^bearer ", "", value)):
                message = message.replace(secret, "[redacted]")
    # Cut at a space, so that the store is left no half of a secret that it would have known whole.
    return message if len(message) <= _LONGEST else message[:_LONGEST].rpartition(" ")[0] + " …"


def _message_in(text: str) -> str:
    body = loads_object(text) or {}
    body = mapping(body.get("response")) or body  # a failed response of the Responses API
    error = mapping(body.get("error")) or body
    return string(error.get("message")) or string(error.get("error")) or string(error.get("detail"))
