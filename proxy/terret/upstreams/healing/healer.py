"""Healing the requests of one turn."""

from hashlib import sha256
from itertools import islice

from msgspec.structs import replace

from terret.core.jsontext import JsonObject, dumps, loads
from terret.core.request import Document
from terret.core.wording import Wording
from terret.dialects.chat import CHAT
from terret.dialects.chat.healing import heal_chat
from terret.dialects.chat.reasoning import REMEMBERED, Point, ReasoningCache
from terret.dialects.chat.reply import message_of
from terret.dialects.dialect import Dialect
from terret.dialects.healing import Demand, Entries, HealingContext
from terret.dialects.messages.healing import heal_messages
from terret.dialects.parsing import document_of
from terret.dialects.responses import RESPONSES
from terret.dialects.responses.healing import heal_responses
from terret.dialects.responses.plain_tools import PlainTools
from terret.upstreams.headers import KEY_HEADERS
from terret.upstreams.healing.healthy_prefixes import HealthyPrefixes, HistoryPrefix
from terret.upstreams.healing.schemas import with_fitting_schemas
from terret.upstreams.restoring import restoring
from terret.upstreams.transport import Outgoing, UpstreamResponse

_HEALERS = {"chat": heal_chat, "messages": heal_messages, "responses": heal_responses}
_OPENING = {"role": "user", "content": "Stands for the sound start of a history."}


class Healer:
    def __init__(self, dialect: Dialect, thoughts: ReasoningCache, episode: str = "") -> None:
        """`episode` is the name that the client gave, if it gave one."""
        self.kinds: dict[str, None] = {}
        self._dialect, self._thoughts, self._episode = dialect, thoughts, episode
        self._tools: PlainTools | None = None
        self._asked: Point | None = None
        """Where the turn's reply will stand, if it is worth remembering."""

    def heal(self, outgoing: Outgoing, wording: Wording) -> Outgoing:
        """The same object, unless the upstream would refuse it."""
        document, healing = (
            document_of(self._dialect, outgoing.body),
            HealingContext(outgoing.upstream.demands, wording),
        )
        if body := with_fitting_schemas(document, healing):
            self.kinds |= healing.kinds
            healing.kinds.clear()  # from here on they tell whether the history needs mending
            outgoing, document = replace(outgoing, body=body), document_of(self._dialect, body)
        self._tools, prefixes = None, HealthyPrefixes(outgoing, document)
        if (prefix := prefixes.longest()).length and (tail := self._healthy_tail(document, prefix, healing)):
            self._note_healthy(prefixes, prefix, document, tail)
            return outgoing
        read = [loads(part, exact=True) for part in document.parts]
        if not read or not all(isinstance(entry, dict) for entry in read):
            return outgoing
        entries, fields = read, dict(document.fields)
        if self._dialect is CHAT and healing.demands & REMEMBERED:
            scope = scope_of(outgoing, fields, self._episode)
            entries, point = self._thoughts.restore(scope, entries, fields, healing)
            self._asked = self._asked or point
        if self._dialect is RESPONSES and Demand.PLAIN_TOOLS in healing.demands:
            self._tools = PlainTools(healing)
            entries = self._tools.flatten(entries, fields)
        entries = _HEALERS[self._dialect.name](entries, fields, healing)
        if not healing.kinds:
            if not self.remembers:
                self._note_healthy(prefixes, HistoryPrefix(), document, read)
            return outgoing
        self.kinds |= healing.kinds
        untouched = {id(entry): part for entry, part in zip(read, document.parts, strict=True)}
        history = [untouched.get(id(entry), entry) for entry in entries]
        return replace(outgoing, body=dumps({**fields, document.history_key: history}))

    def _healthy_tail(self, document: Document, prefix: HistoryPrefix, healing: HealingContext) -> Entries | None:
        """The entries after a sound start, if they need no mending either. The whole pass settles any doubt."""
        tail = [loads(part) for part in document.parts[prefix.length :]]
        if not all(isinstance(entry, dict) for entry in tail):
            return None
        trial, fields, entries = replace(healing, kinds={}), dict(document.fields), [_OPENING, *tail]
        if self._dialect is RESPONSES and Demand.PLAIN_TOOLS in healing.demands:
            entries = PlainTools(trial).flatten(entries, fields)
        _HEALERS[self._dialect.name](entries, fields, trial)
        calls = (call for entry in tail for call in self._dialect.read_message(entry).calls)
        reuses_id = Demand.PLAIN_IDS in healing.demands and any(dumps(call.id) in prefix.text for call in calls)
        return None if trial.kinds or reuses_id else tail

    def _note_healthy(
        self, prefixes: HealthyPrefixes, prefix: HistoryPrefix, document: Document, entries: Entries
    ) -> None:
        """Up to the model's last turn but one, since clients move cache breakpoints among the later entries."""

        def begins_turn(at: int) -> bool:
            before, own = (self._dialect.read_message(entry).role for entry in entries[at - 1 : at + 1])
            return own == "assistant" and before in ("user", "tool")

        length = next(islice(filter(begins_turn, range(len(entries) - 1, 0, -1)), 1, None), 0)
        prefixes.extend(prefix, document.parts[prefix.length : prefix.length + length])

    def restored(self, response: UpstreamResponse) -> UpstreamResponse:
        """The answer to the last request healed, with its calls as the client knows them."""
        return restoring(response, self._tools) if self._tools else response

    @property
    def remembers(self) -> bool:
        return self._asked is not None

    def remember(self, given: JsonObject | None) -> None:
        """Take note of the reply that the client got."""
        if self._asked and given:
            self._thoughts.remember(self._asked, message_of(given))


def scope_of(outgoing: Outgoing, fields: JsonObject, episode: str) -> bytes:
    """Whose conversation it is, by all that the request says of that."""
    keys = [outgoing.headers.get(name) for name in KEY_HEADERS]
    users = [loads(fields.get(name, "null")) for name in ("user", "safety_identifier")]
    return sha256(dumps([outgoing.owner, outgoing.upstream.name, episode, keys, users])).digest()
