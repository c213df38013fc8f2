"""What a stored turn's request held besides its history."""

from terret.core.messages import Message
from terret.core.request import Request
from terret.dialects.parsing import read
from terret.dialects.registry import DIALECTS
from terret.store.episodes import StoredTurn


def request_of(turn: StoredTurn) -> Request:
    """An empty one, if the turn was stored without its content."""
    return read(DIALECTS[turn.dialect], turn.body()).request if turn.fields else Request()


def system_apart(turn: StoredTurn) -> list[Message]:
    """The system prompt, where the dialect keeps it outside the history."""
    if any(message.role == "system" for message in turn.history):
        return []
    system = request_of(turn).system
    return [Message("system", system)] if system else []
