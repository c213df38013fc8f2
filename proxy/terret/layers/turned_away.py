"""Notices that the client has just refused a reply because it found no call in it.

Agents that need a call on every turn say so in a user message. It opens with the complaint, which tells it from a
person's message that only mentions one.
"""

from terret.core.transcript import Transcript
from terret.layers.history import History


def turned_prose_away(transcript: Transcript) -> bool:
    """Whether the history ends with the client saying that the model's last reply held no call."""
    events = reversed(History.of(transcript).entries)
    return next((event.demands_call for event in events if event.message.role != "system"), False)
