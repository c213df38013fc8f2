"""A request to count a prompt's tokens. The prompt is written as a turn's is, but the answer holds no draft."""

from terret.engine.commands import Send
from terret.engine.turn import Turn


class TokenCount(Turn):
    def answered(self, status: int, body: bytes) -> Send:
        return Send(body, status, verbatim=True)
