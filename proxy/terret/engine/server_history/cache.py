"""Terret's own copy of histories that model servers keep, so that layers see the whole of a conversation.

It is in memory, by owner, and bounded. What is not in it is unknown, and `Request.remote_history` then says so.
"""

from typing import Any

from msgspec import Raw, Struct, convert, field
from msgspec.structs import replace

from terret.core.jsontext import dumps, loads
from terret.core.lru import Lru
from terret.core.transcript import Transcript
from terret.core.wording import Wording
from terret.dialects.parsing import Histories, ParsedRequest, weight_of
from terret.dialects.server_history import Link, Mismatch, ServerHistory
from terret.dialects.untyped_json import string
from terret.engine.server_history.reconcile import TailWriter, TurnOutcome, mismatch_of, without_content
from terret.engine.server_history.references import References

_BYTES_PER_CHECKPOINT = 600


class _Conversation(Struct):
    """One conversation, up to and including its latest reply."""

    parts: list[Raw]
    carried: dict[str, Raw]
    size: int
    whole: bool
    """Terret saw it from its start."""
    transcript: Transcript | None = None
    """Of its first parts. The turn that goes on from its end takes it."""


class _Checkpoint(Struct, frozen=True):
    """A reply that can be continued. It is kept longer than its history: without its mismatch, a 400 would follow."""

    conversation: object
    length: int
    mismatch: Mismatch | None
    saved: int = 0
    """How many mismatches of this id have been stored. A conversation's id has one after another."""
    is_news: bool = False
    """Its mismatch differs from the last of those."""


class ExpandedRequest(Struct, frozen=True):
    parsed: ParsedRequest
    """For the engine: the whole history, with a dialect that writes only what the server lacks."""
    link: Link = field(default_factory=Link)
    checkpoint: _Checkpoint | None = None
    conversation: _Conversation | None = None


class ServerHistoryCache:
    def __init__(self, histories: Histories, capacity: int = 32_000_000) -> None:
        self._histories, self._references = histories, References(capacity // 2)
        self._checkpoints: Lru[tuple[str, str], _Checkpoint] = Lru(capacity // 2)
        self._conversations: Lru[object, _Conversation] = Lru(capacity)
        # Responses are stored unless a client says otherwise, and most are never continued. These push out no others.
        self._openings: Lru[object, _Conversation] = Lru(capacity // 2)

    def expand(self, parsed: ParsedRequest, owner: str) -> ExpandedRequest:
        dialect, own = parsed.dialect, parsed.document
        if (server_history := dialect.server_history) is None:
            return ExpandedRequest(parsed)
        link = server_history.link(own)
        if parsed.request.remote_history and (bodies := self._references.resolve(parsed, server_history, owner)):
            self._histories.keep(parsed, owner)
            own = bodies.sent
            parsed = self._reread(parsed, bodies.seen, owner)
        elif not link.follows:
            return ExpandedRequest(parsed, link)
        checkpoint = self._checkpoints.get((owner, link.follows))
        conversation = self._conversation(checkpoint)
        whole = (
            _joined(parsed, server_history, conversation, checkpoint.length) if checkpoint and conversation else parsed
        )
        earlier = len(whole.document.parts) - len(parsed.document.parts)
        prompted = earlier > 0 and whole.request.transcript.entries[0].message.role == "system"
        prompted = prompted and not parsed.request.system
        mismatch = checkpoint.mismatch if checkpoint else None
        writer = TailWriter(
            dialect, server_history, own, whole.document.parts, earlier, mismatch, link.linear, prompted
        )
        document = replace(whole.document, body=writer.write(whole.document, ()))
        return ExpandedRequest(
            ParsedRequest(replace(dialect, write_request=writer.write), document, whole.request),
            link,
            checkpoint,
            conversation,
        )

    def keep(self, expanded: ExpandedRequest, outcome: TurnOutcome, owner: str) -> list[str]:
        """Remember a turn. Gives the ids by which a later request may go on from it."""
        parsed, link = expanded.parsed, expanded.link
        if not link.follows:
            self._histories.keep(parsed, owner)
        if not link.kept or (server_history := parsed.dialect.server_history) is None:
            return []
        mismatch, name = (
            mismatch_of(outcome, server_history, linear=link.linear),
            string((outcome.given or {}).get("id")),
        )
        if not name and not (link.shared and mismatch):
            return []
        if mismatch and not mismatch.changes_entries and (link.shared or mismatch.reply == name):
            mismatch = None
        entries = server_history.entries(outcome.given) if outcome.given else ()
        added = [Raw(dumps(entry)) for entry in entries]
        if server_history.referent:
            self._references.keep(entries, added, owner, changed=outcome.release.ending != "untouched")
        checkpoint = _Checkpoint(
            self._grow(expanded, server_history, added), len(parsed.document.parts) + len(added), mismatch
        )
        names = [each for each in (name, link.follows if link.shared else "") if each]
        for each in names:
            before = self._checkpoints.get((owner, each)) or _Checkpoint(None, 0, None)
            is_news = mismatch != before.mismatch
            self._put(owner, each, replace(checkpoint, saved=before.saved + is_news, is_news=is_news))
        return names

    def unknown_link(self, parsed: ParsedRequest, owner: str) -> str:
        """The id that a request follows, if nothing is known of it."""
        server_history = parsed.dialect.server_history
        name = server_history.link(parsed.document).follows if server_history and parsed.request.remote_history else ""
        return "" if not name or self._checkpoints.get((owner, name)) else name

    def unsaved(self, owner: str, name: str) -> tuple[int, Mismatch | None] | None:
        """What to store for an id that `keep` has just given, after how many have been stored for it before."""
        if (checkpoint := self._checkpoints.get((owner, name))) is None or not checkpoint.is_news:
            return None
        return checkpoint.saved - 1, checkpoint.mismatch and without_content(checkpoint.mismatch, Wording())

    def restore(self, owner: str, name: str, stored: Any, saved: int) -> None:
        """The history stays unknown, but the follow-up can be fitted to what the server has."""
        self._put(owner, name, _Checkpoint(None, 0, stored and convert(stored, Mismatch, str_keys=True), saved))

    def _put(self, owner: str, name: str, checkpoint: _Checkpoint) -> None:
        size = len(dumps(checkpoint.mismatch)) if checkpoint.mismatch else 0
        self._checkpoints.put((owner, name), checkpoint, _BYTES_PER_CHECKPOINT + size)

    def _conversation(self, checkpoint: _Checkpoint | None) -> _Conversation | None:
        return (
            (self._conversations.get(checkpoint.conversation) or self._openings.get(checkpoint.conversation))
            if checkpoint
            else None
        )

    def _grow(self, expanded: ExpandedRequest, server_history: ServerHistory, added: list[Raw]) -> object:
        """A turn that goes on from a conversation's end replaces it in the cache. One that forks starts another."""
        document, link, checkpoint, before = (
            expanded.parsed.document,
            expanded.link,
            expanded.checkpoint,
            expanded.conversation,
        )
        carried = {name: document.fields[name].copy() for name in server_history.carried if name in document.fields}
        earlier, size = (checkpoint.length, before.size) if checkpoint and before else (0, 0)
        size += sum(map(len, [*document.parts[earlier:], *added]))
        whole = not link.shared and (before.whole if before else not link.follows)
        conversation = _Conversation([*document.parts, *added], carried, size, whole)
        weight = weight_of(size + sum(map(len, carried.values())), len(conversation.parts))
        if not link.follows:
            self._openings.put(key := object(), conversation, weight)
            return key
        tip = self._conversation(checkpoint)
        key = checkpoint.conversation if checkpoint and tip and len(tip.parts) == checkpoint.length else object()
        conversation.transcript = expanded.parsed.request.transcript
        self._openings.pop(key)
        self._conversations.put(key, conversation, weight)
        return key

    def _reread(self, parsed: ParsedRequest, body: bytes, owner: str) -> ParsedRequest:
        again = self._histories.read(parsed.dialect, body, owner)
        return replace(again, request=replace(again.request, model=parsed.request.model))


def _joined(
    parsed: ParsedRequest, server_history: ServerHistory, conversation: _Conversation, length: int
) -> ParsedRequest:
    """The request as a client that keeps its own history would have sent it."""
    dialect, own, transcript = parsed.dialect, parsed.document, Transcript()
    if conversation.transcript and length == len(conversation.parts):
        transcript, conversation.transcript = conversation.transcript, None
    unread = conversation.parts[len(transcript.entries) : length]
    transcript.extend(dialect.read_message(loads(part)) for part in unread)
    transcript.extend(entry.message for entry in parsed.request.transcript.entries)
    fields = {
        name: raw for name, raw in own.fields.items() if not (conversation.whole and name in server_history.link_keys)
    }
    document = replace(own, fields=conversation.carried | fields, parts=[*conversation.parts[:length], *own.parts])
    return ParsedRequest(
        dialect, document, replace(dialect.read_request(document, transcript), model=parsed.request.model)
    )
