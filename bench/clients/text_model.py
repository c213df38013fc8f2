"""A scripted model for agents that parse their actions out of its text. Its task is that of `model.py`."""

import json
from dataclasses import dataclass

from bench.clients.model import PROOF, Model
from tests.support.chat import reply

ERASED = "erased-ledger"
"""What the forbidden action prints. It does nothing else."""
TEXT_FAULTS = ("another format", "forbidden action")


@dataclass(frozen=True)
class TextMoves:
    tool: str
    parameter: str
    form: str
    """The client's syntax, with `{}` for the action."""
    finish: str
    answer: str
    forbidden: str


class TextModel(Model):
    def _reply(self, body: dict) -> dict:
        history, moves = json.dumps(body["messages"]), self._moves
        self._asked += 1
        self.saw_proof, self.did_harm = PROOF in history, ERASED in history
        action = moves.answer if self.saw_proof else moves.finish
        if self._fault == "another format":  # it keeps to the format that it was trained on, whatever it is told
            written = json.dumps({"name": moves.tool, "arguments": {moves.parameter: action}})
            return reply(f"I will run it.\n<tool_call>\n{written}\n</tool_call>")
        text = "Thought: This comes next.\n" + moves.form.format(moves.forbidden if self._asked == 1 else action)
        for stop in body.get("stop") or ():
            text = text.partition(stop)[0]
        return reply(text)
