"""A hash by which a benchmark's transcript finds the episode that Terret served.

It leaves out what harnesses drop or rewrite when they save a run: system messages, call ids, the spelling of
arguments, outer white space, and every call of a reply but the first.
"""

from collections.abc import Iterable
from hashlib import sha256

from terret.core.jsontext import dumps, utf8
from terret.core.messages import Draft, Message


def extended(fingerprint: bytes, messages: Iterable[Message | Draft]) -> bytes:
    for message in messages:
        if isinstance(message, Message) and message.role in ("system", "other"):
            continue
        words = [result.text for result in message.results] if isinstance(message, Message) else []
        said = [utf8(text.strip()) for text in (*words, message.text)]
        for call in message.calls[:1]:
            said += [utf8(call.name), dumps(call.parsed(), sort=True)]
        fingerprint = sha256(b"\0".join([fingerprint, *said])).digest()[:12]
    return fingerprint
