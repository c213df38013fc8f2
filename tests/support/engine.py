"""Drives the engine through a chat turn with no sockets, and checks what must hold of every turn."""

import json
from collections import defaultdict
from dataclasses import dataclass

from terret.core.record import Episode, TurnRecord
from terret.dialects.chat import CHAT
from terret.dialects.parsing import read
from terret.engine.commands import Ask, TurnConfig
from terret.engine.turn import Turn
from terret.policy.snapshot import Snapshot
from tests.support.chat import completion
from tests.support.upstream import Told, chunks, told

_ASKS_AFTER_ERRORS = 3
"""Besides its attempts, a turn may ask again after an expert's failure, a refused constraint and an overflow."""


@dataclass
class Played:
    told: Told
    asked: list
    record: TurnRecord
    early: bytes
    """What the client had before the first attempt was judged."""


def play(body, *replies, policy=None, stream=False, width=5, **conditions):
    """A reply is scripted, or is a list of a stream's own bytes."""
    snapshot = Snapshot.of({"policy": policy} if policy else {})
    body = {"model": "m", **body, **({"stream": True, "stream_options": {"include_usage": True}} if stream else {})}
    turn = Turn(read(CHAT, json.dumps(body).encode()), TurnConfig(Episode("e"), snapshot, snapshot, **conditions))
    step, asked, sent, early = turn.begin(), [], [], b""
    allowed, errors = 1 + turn.layers.context.live.extra_calls, 0
    by_model = defaultdict(list)
    while isinstance(step, Ask):
        asked.append(json.loads(step.body))
        by_model[step.upstream].append(asked[-1])
        assert len(asked) <= allowed + min(errors, _ASKS_AFTER_ERRORS), "extra calls are bounded"
        scripted = replies[min(len(asked), len(replies)) - 1]
        errors += "status" in scripted
        if "status" in scripted and not (stream and scripted.get("late")):
            step = turn.answered(scripted["status"], json.dumps({"error": scripted["error"]}).encode())
        elif stream:
            gate = turn.opened()
            events = scripted if isinstance(scripted, list) else chunks(scripted, width, usage=True)
            sent += [gate.feed(event) for event in events if not gate.over]
            early = early or b"".join(sent)
            step = turn.closed()
        else:
            step = turn.answered(200, json.dumps(scripted if "choices" in scripted else completion(scripted)).encode())
    assert len(turn.record().attempts) <= allowed, "extra calls are bounded"
    for own in by_model.values():
        first, *retries = own[1:] if turn.window.limits else own  # the model never saw a prompt that did not fit
        for later in retries:
            assert later["messages"][: len(first["messages"])] == first["messages"], "a retry extends the first ask"
    status = 200 if step.streamed else step.status
    return Played(told(status, b"".join(sent) + step.body), asked, turn.record(), early)
