"""What a turn that waits for a person is kept as, so that a repeated request can take it up in any process."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct, ValidationError, convert

from terret.core.consults import Consulted
from terret.core.edits import Branch
from terret.core.jsontext import JsonError, JsonObject, dumps, dumps_text, loads
from terret.dialects.dialect import Dialect
from terret.engine.client_response import CheckedReply
from terret.engine.commands import Send
from terret.engine.layers import CheckedDraft


class _KeptReply(Struct, frozen=True):
    body: str
    checked: tuple[CheckedDraft, ...]
    error: JsonObject | None
    expert: str

    def restored(self, dialect: Dialect) -> CheckedReply:
        reply = dialect.read_reply(loads(self.body, exact=True))
        return CheckedReply(reply, self.checked, Send(self.body.encode()), self.error, self.expert)


class HeldTurn(Struct, frozen=True):
    """Drafts are kept as they were checked. Repairing or rewriting them again could change what was approved."""

    version: Literal[1]
    kept: tuple[_KeptReply, ...]
    branches: tuple[Branch, ...]
    answers: tuple[Consulted, ...]

    @staticmethod
    def dump(replies: Sequence[CheckedReply], branches: Sequence[Branch], answers: Sequence[Consulted]) -> bytes:
        kept = tuple(_KeptReply(dumps_text(each.reply.body), each.checked, each.error, each.expert) for each in replies)
        return dumps(HeldTurn(1, kept, tuple(branches), tuple(answers)))

    @staticmethod
    def load(dumped: bytes) -> "HeldTurn | None":
        """None if another version of Terret wrote it."""
        try:
            return convert(loads(dumped, exact=True), HeldTurn)
        except (JsonError, ValidationError):
            return None

    def replies(self, dialect: Dialect) -> list[CheckedReply]:
        return [each.restored(dialect) for each in self.kept]
