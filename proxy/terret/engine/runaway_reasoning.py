"""Taking reasoning that ran away out of a plain reply. A stream was stopped when it began to repeat."""

from typing import Any

from msgspec.structs import replace

from terret.dialects.dialect import Reply
from terret.layers.realization.runaway import before_repetition, runaway_at


def without_runaway_reasoning(reply: Reply) -> Reply:
    """Servers keep reasoning under many names, often under two at once, so it is found by its text."""
    repeating = [draft.reasoning for draft in reply.drafts if runaway_at(draft.reasoning) is not None]

    def cut(value: Any) -> Any:
        if isinstance(value, dict):
            # A vendor refuses a signed block that comes back cut, and may refuse a turn without it.
            signed = value.get("signature") or value.get("encrypted_content")
            return value if signed else {key: cut(member) for key, member in value.items()}
        if isinstance(value, list):
            return [cut(item) for item in value]
        if isinstance(value, str) and (at := runaway_at(value)) and any(value in each for each in repeating):
            return before_repetition(value[:at])
        return value

    return replace(reply, body=cut(reply.body)) if repeating else reply
