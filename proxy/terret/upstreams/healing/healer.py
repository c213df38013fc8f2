"""Healing the requests of one turn."""

from collections.abc import Sequence
from hashlib import sha256
from itertools import islice
from zlib import crc32

from msgspec import Raw, Struct
from msgspec.structs import replace

from terret.core.jsontext import JsonObject, dumps, loads
from terret.core.lru import Lru
from terret.core.request import Document
from terret.core.wording import Wording
from terret.dialects.dialect import Dialect
from terret.dialects.healing import Demand, Entries, HealingContext, ReasoningCache, Remember, ReplyRewriter
from terret.dialects.parsing import document_of
from terret.upstreams.headers import KEY_HEADERS
from terret.upstreams.healing.schemas import with_fitting_schemas
from terret.upstreams.transport import Outgoing, UpstreamResponse, rewritten

_REASONING_DEMANDS = Demand.REASONING | Demand.SIGNATURES | Demand.THINKING_BLOCKS
_OPENING = {"role": "user", "content": "Stands for the healthy prefix of a history."}
_SEARCHED = 64
_CHECKSUMS: Lru[tuple[object, ...], int] = Lru(10_000)


class _Prefix(Struct, frozen=True):
    length: int = 0
    text: bytes = b""
    checksum: int = 0


class _HealthyPrefixes:
    """Remembers the starts of histories that needed no healing, so that the next turn checks only what follows.

    Each ends just before a turn of the model's. A false match would only leave an owner's own request unhealed.
    """

    def __init__(self, outgoing: Outgoing, document: Document) -> None:
        self._scope = hash((outgoing.owner, outgoing.upstream.demands, outgoing.destination.route, *document.fields))
        self._parts = document.parts

    def longest(self) -> _Prefix:
        for length in range(len(self._parts) - 1, max(0, len(self._parts) - _SEARCHED), -1):
            if (checksum := _CHECKSUMS.get(self._key(length))) is not None:
                text = b"".join(self._parts[:length])
                return _Prefix(length, text, checksum) if crc32(text) == checksum else _Prefix()
        return _Prefix()

    def extend(self, prefix: _Prefix, parts: Sequence[Raw]) -> None:
        if parts:
            _CHECKSUMS.put(self._key(prefix.length + len(parts)), crc32(b"".join(parts), prefix.checksum))

    def _key(self, length: int) -> tuple[object, ...]:
        return self._scope, length, crc32(self._parts[length - 1]), crc32(self._parts[length])


class Healer:
    def __init__(self, dialect: Dialect, reasoning: ReasoningCache, episode: str = "") -> None:
        """`episode` is the name that the client gave, if it gave one."""
        self.kinds: dict[str, None] = {}
        self._dialect, self._reasoning, self._episode = dialect, reasoning, episode
        self.missed: list[bytes] = []
        """The digests whose reasoning the last request wanted, and that the cache does not know."""
        self.remembered = b""
        """The digest under which the reply's reasoning was cached."""
        self._rewriter: ReplyRewriter | None = None
        self._remember: Remember | None = None

    def heal(self, outgoing: Outgoing, wording: Wording) -> Outgoing:
        """The same object, unless the upstream would refuse it."""
        document = document_of(self._dialect, outgoing.body)
        healing = HealingContext(outgoing.upstream.demands, wording)
        self.missed = healing.missed
        if body := with_fitting_schemas(document, healing):
            self.kinds |= healing.kinds
            healing.kinds.clear()  # from here on they tell whether the history needs healing
            outgoing, document = replace(outgoing, body=body), document_of(self._dialect, body)
        self._rewriter, prefixes = None, _HealthyPrefixes(outgoing, document)
        if (prefix := prefixes.longest()).length and (tail := self._healthy_tail(document, prefix, healing)):
            self._note_healthy(prefixes, prefix, document, tail)
            return outgoing
        read = [loads(part, exact=True) for part in document.parts]
        if not read or not all(isinstance(entry, dict) for entry in read):
            return outgoing
        entries, fields = read, dict(document.fields)
        if (restore := self._dialect.restore_reasoning) and healing.demands & _REASONING_DEMANDS:
            scope = _conversation_scope(outgoing, fields, self._episode)
            entries, remember = restore(self._reasoning, scope, entries, fields, healing)
            self._remember = self._remember or remember
        entries, self._rewriter = self._heal_history(entries, fields, healing)
        if not healing.kinds:
            if not self.remembers:
                self._note_healthy(prefixes, _Prefix(), document, read)
            return outgoing
        self.kinds |= healing.kinds
        untouched = {id(entry): part for entry, part in zip(read, document.parts, strict=True)}
        history = [untouched.get(id(entry), entry) for entry in entries]
        return replace(outgoing, body=dumps({**fields, document.history_key: history}))

    def _heal_history(
        self, entries: Entries, fields: JsonObject, healing: HealingContext
    ) -> tuple[Entries, ReplyRewriter | None]:
        rewriter = None
        if self._dialect.flatten_tools and Demand.PLAIN_TOOLS in healing.demands:
            entries, rewriter = self._dialect.flatten_tools(entries, fields, healing)
        return self._dialect.heal(entries, fields, healing), rewriter

    def _healthy_tail(self, document: Document, prefix: _Prefix, healing: HealingContext) -> Entries | None:
        """The entries after a healthy prefix, if they are healthy too. None calls for a pass over the whole history."""
        tail = [loads(part) for part in document.parts[prefix.length :]]
        if not all(isinstance(entry, dict) for entry in tail):
            return None
        self._heal_history([_OPENING, *tail], dict(document.fields), trial := replace(healing, kinds={}))
        calls = (call for entry in tail for call in self._dialect.read_message(entry).calls)
        reuses_id = Demand.PLAIN_IDS in healing.demands and any(dumps(call.id) in prefix.text for call in calls)
        return None if trial.kinds or reuses_id else tail

    def _note_healthy(self, prefixes: _HealthyPrefixes, prefix: _Prefix, document: Document, entries: Entries) -> None:
        """Record the prefix up to the model's last turn but one: clients move cache breakpoints in later entries."""

        def begins_turn(at: int) -> bool:
            before, own = (self._dialect.read_message(entry).role for entry in entries[at - 1 : at + 1])
            return own == "assistant" and before in ("user", "tool")

        length = next(islice(filter(begins_turn, range(len(entries) - 1, 0, -1)), 1, None), 0)
        prefixes.extend(prefix, document.parts[prefix.length : prefix.length + length])

    def restored(self, response: UpstreamResponse) -> UpstreamResponse:
        """The response to the last request healed, with its calls as the client knows them."""
        return rewritten(response, self._rewriter)

    @property
    def remembers(self) -> bool:
        return self._remember is not None

    def remember(self, given: JsonObject | None) -> None:
        """Cache the reasoning of the reply that the client got."""
        if self._remember and given:
            self.remembered = self._remember(given)


def _conversation_scope(outgoing: Outgoing, fields: JsonObject, episode: str) -> bytes:
    """A digest of whose conversation it is: the owner, the keys, and any user or episode that the request names."""
    keys = [outgoing.headers.get(name) for name in KEY_HEADERS]
    users = [loads(fields.get(name, "null")) for name in ("user", "safety_identifier")]
    return sha256(dumps([outgoing.owner, outgoing.upstream.name, episode, keys, users])).digest()
