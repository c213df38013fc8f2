"""Turn records, as the engine would leave them."""

import json
import time

from terret.core.decisions import Decision
from terret.core.messages import Draft, Usage
from terret.core.record import Attempt, Episode, TurnRecord
from terret.dialects.chat import CHAT
from terret.dialects.parsing import read


def attempt(draft, action="call", findings=(), repairs=(), written=None):
    decision = Decision(action, ("call", "retry", "check"), 0.75, features={"errors": 0.5, "tool=refund": 1.0})
    return Attempt(written or draft, draft, tuple(repairs), tuple(findings), decision, Usage(100, 10))


def draft_from(message):
    said = CHAT.read_message(message)
    return Draft(said.text, said.calls, "calls" if said.calls else "stop")


def record(episode, messages, answer, request=None, **settings):
    """`episode` is an Episode or a name, and `answer` an assistant message."""
    reading = read(CHAT, json.dumps({"model": "m", "messages": messages, **(request or {})}).encode())
    draft = draft_from(answer)
    plain = {
        "episode": Episode(episode) if isinstance(episode, str) else episode,
        "time": time.time(),
        "dialect": "chat",
        "model": reading.request.model,
        "mode": "on",
        "snapshot": "abc",
        "policies": ("desk",),
        "document": reading.document,
        "entries": reading.request.transcript.entries,
        "edits": (),
        "attempts": (attempt(draft),),
        "released": draft,
        "ending": "untouched",
        "status": 200,
    }
    return TurnRecord(**{**plain, **settings})


def records(episode, transcript, request=None, **settings):
    """One for each assistant message."""
    replies = [at for at, message in enumerate(transcript) if message["role"] == "assistant"]
    return [record(episode, transcript[:at], transcript[at], request, **settings) for at in replies]
