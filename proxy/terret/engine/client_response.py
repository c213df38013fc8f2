"""The client's side of a turn: its stream, if it has one, and the bytes that end the turn."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from terret.core.jsontext import JsonObject, dumps
from terret.core.messages import Draft
from terret.dialects.dialect import Reply
from terret.dialects.parsing import ParsedRequest
from terret.engine.commands import Send
from terret.engine.gate import Gate
from terret.engine.layers import CheckedDraft
from terret.engine.release import Failure
from terret.engine.runaway_reasoning import without_runaway_reasoning
from terret.layers.realization.runaway import RUNAWAY


class CheckedReply(Struct, frozen=True):
    """What one ask brought."""

    reply: Reply
    checked: tuple[CheckedDraft, ...]
    """One for each choice."""
    verbatim: Send
    """The answer as it came, or what is left of it to send."""
    error: JsonObject | None
    """The server's complaint, if that is what it was."""
    expert: str = ""
    """The stronger model that was asked, if it was."""


class ClientResponse:
    def __init__(self, parsed: ParsedRequest) -> None:
        self._dialect, self._document, self._streams = parsed.dialect, parsed.document, parsed.request.stream
        self._request = parsed.request
        self.gate: Gate | None = None
        """The stream that the client reads. It is the first attempt's, if that was a stream."""
        self.written: JsonObject | None = None
        """The client's reply, if Terret put it together."""

    def open_blank(self) -> None:
        """Give the client the stream that it asked for, when the first attempt came as an error instead."""
        if self.gate is None and self._streams:
            self.gate = Gate(self._dialect.stream(self._document), None, shut=True, shuts=True, watches=None)

    def streamed(self, choices: int) -> int | None:
        """How many characters of prose the client has had. None if that is not known, since choices share a gate."""
        if self.gate is None:
            return 0
        return self.gate.sent if choices == 1 else None

    def heartbeat(self) -> bytes:
        return self.gate.stream.heartbeat(list(self.gate.held)) if self.gate else b""

    def leaving(self, send: Send) -> Send:
        return replace(send, body=self.gate.renumbered(send.body)) if self.gate and send.streamed else send

    def has_runaway(self, first: CheckedReply) -> bool:
        """The first attempt ran away, and none of it has streamed."""
        return self.gate is None and any(each.has(RUNAWAY) for each in first.checked)

    def emptied(self, given: CheckedReply) -> CheckedReply:
        """The reply with none of the model's words, to compose from. It is for a turn in which nothing has streamed."""
        if self.gate:  # its held frames have the reasoning
            self.gate = None
            self.open_blank()
        kept = {key: given.reply.body[key] for key in ("id", "model", "usage") if key in given.reply.body}
        return replace(given, reply=replace(given.reply, body=self._dialect.blank_reply(self._request) | kept))

    def composed(self, replies: Sequence[CheckedReply], last: CheckedReply, drafts: Sequence[Draft]) -> Send:
        if replies[0].error:
            self.open_blank()
        completion = sum(each.reply.usage.completion for each in replies)
        first = without_runaway_reasoning(replies[0].reply) if self.has_runaway(replies[0]) else replies[0].reply
        final = first if last is replies[0] else last.reply
        body = self.written = self._dialect.compose(self._document, first, final, drafts, completion)
        if self.gate is None:
            return Send(dumps(body))
        return Send(self.gate.stream.resume(list(self.gate.held), body), streamed=True)

    def refusal(self, replies: Sequence[CheckedReply], last: CheckedReply, failure: Failure | None) -> Send:
        """Terret's error for a call that it withholds, or else the server's own complaint."""
        if failure:
            return replace(self.error(failure.status, failure.code, failure.message), final=True)
        assert last.error is not None
        if self.gate is None or (last is replies[0] and last.verbatim.streamed):
            return last.verbatim
        return self._failure(last.verbatim.status, last.error)

    def error(self, status: int, code: str, message: str) -> Send:
        return self._failure(status, self._dialect.error_body(status, code, message))

    def _failure(self, status: int, body: JsonObject) -> Send:
        if self.gate is None:
            return Send(dumps(body), status)
        return Send(self.gate.stream.fail(list(self.gate.held), body), status, streamed=True)
