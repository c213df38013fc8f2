"""A client of a scripted vendor, with Terret's engine between the two and no sockets."""

import json
from pathlib import Path

from terret.core.record import Episode
from terret.dialects.parsing import Histories
from terret.dialects.registry import DIALECTS
from terret.engine.commands import Ask, TurnConfig
from terret.engine.turn import Turn
from terret.policy.loading import load

_NOWHERE = Path(__file__).parent / "no-such-folder"


def denying(tool, when="true"):
    guard = {"name": "never", "tool": tool, "when": when, "effect": "deny", "say": "That is not allowed."}
    return {"version": 1, "guards": [guard]}


class Agent:
    def __init__(self, vendor, stream, folder):
        self.vendor, self.stream = vendor, stream
        self.beats = False
        """Send a heartbeat after every event."""
        self.settings = {}
        self._folder, self._histories = folder, Histories()
        self._snapshot = load(_NOWHERE, _NOWHERE)

    def under(self, policy):
        (self._folder / "policy.yaml").write_text(json.dumps(policy))
        self._snapshot = load(self._folder, _NOWHERE)

    def ask(self, body, *replies):
        """What the client hears. The vendor must have accepted every request, and no layer may have raised."""
        self.vendor.script(*replies)
        self.asked = json.dumps({**body, "stream": self.stream}, indent=1).encode()
        reading = self._histories.read(DIALECTS[self.vendor.route], self.asked)
        turn = Turn(reading, TurnConfig(Episode("e"), self._snapshot, self._snapshot, **self.settings))
        self.forwarded, self.early = [], b""
        command = turn.begin()
        while isinstance(command, Ask):
            self.forwarded.append(command.body)
            status, streamed, raw = self.vendor.answer(command.body)
            command = self._relay(turn, raw) if streamed else turn.answered(status, raw)
        self._histories.keep(reading)
        self.status, self.raw = command.status, self.early + command.body
        assert not self.vendor.refusals
        assert not turn.layers.faults
        return self.vendor.hear(self.raw, command.streamed)

    def _relay(self, turn, raw):
        gate = turn.opened()
        for event in raw.split(b"\n\n")[:-1]:
            self.early += gate.feed(event + b"\n\n")
            if self.beats:
                self.early += turn.heartbeat()
        return turn.closed()
