"""Taking signed thinking out of a history, once the model server has refused it.

Claude binds a thinking block to everything before it. If Terret can no longer send the prompt that it sent before, as
after a lost pin, every later request is refused. Without its earlier thinking the conversation goes on.
"""

from msgspec.structs import replace

from terret.core.jsontext import JsonObject, loads
from terret.dialects.dialect import Dialect
from terret.dialects.messages.blocks import is_signed
from terret.dialects.parsing import document_of
from terret.dialects.splice import Splice
from terret.dialects.untyped_json import mapping, mappings, without
from terret.upstreams.transport import Outgoing

VOID_THINKING = "void-thinking"

_COMPLAINT = b"bound to a different conversation"


class VoidThinking:
    """For one turn."""

    def __init__(self, dialect: Dialect, void: int, *, edited: bool) -> None:
        self.void = void
        """How many of the conversation's messages with thinking, from the first, are known to be refused."""
        self.edited = edited
        """The prompt may have changed through Terret's doing. If it cannot have, a refusal is the client's own."""
        self._dialect, self._sent, self._answered = dialect, b"", False

    def removed_from(self, outgoing: Outgoing) -> Outgoing:
        self._sent = outgoing.body
        if not self.void:
            return outgoing
        splice, thinking = self._thinking_messages()
        for at, bare in thinking[: self.void]:
            if bare.get("content") == []:
                splice.drop(at)
            else:
                splice.replace(at, bare)
        return replace(outgoing, body=splice.body())

    def answers(self, status: int, body: bytes) -> bool:
        """Whether the last request is worth sending again, without its thinking. That is so once at most."""
        if status != 400 or self._answered or not self.edited or _COMPLAINT not in body:
            return False
        before, self.void, self._answered = self.void, len(self._thinking_messages()[1]), True
        return self.void > before

    def _thinking_messages(self) -> tuple[Splice, list[tuple[int, JsonObject]]]:
        """The place of each, with the message less its thinking."""
        document = document_of(self._dialect, self._sent)
        splice, found = Splice(document), []
        for at, part in enumerate(document.parts):
            if b"thinking" in (text := bytes(part)) or b"connector_text" in text:
                message = mapping(loads(part, exact=True))
                bare = without(message, "thinking_blocks")
                if any(map(is_signed, blocks := mappings(message.get("content")))):
                    bare["content"] = [block for block in blocks if not is_signed(block)]
                if bare != message:
                    found.append((at, bare))
        return splice, found
