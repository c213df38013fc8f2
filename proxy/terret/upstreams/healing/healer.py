"""Healing the requests of one turn."""

from itertools import islice

from msgspec.structs import replace

from terret.core.jsontext import JsonObject, dumps, loads
from terret.core.request import Document
from terret.core.wording import Wording
from terret.dialects.chat import CHAT
from terret.dialects.chat.reply import message_of
from terret.dialects.dialect import Dialect
from terret.dialects.reading import document_of
from terret.dialects.responses import RESPONSES
from terret.upstreams.answer import Answer, Outgoing
from terret.upstreams.healing.chat import heal_chat
from terret.upstreams.healing.mending import Entries, Mending
from terret.upstreams.healing.messages import heal_messages
from terret.upstreams.healing.profiles import Demand
from terret.upstreams.healing.responses import heal_responses
from terret.upstreams.healing.sound import SoundStarts, Start
from terret.upstreams.healing.thoughts import REMEMBERED, Point, Thoughts, scope_of
from terret.upstreams.healing.tools import with_fitting_schemas
from terret.upstreams.plain_tools import PlainTools
from terret.upstreams.restoring import restoring

_HEALERS = {"chat": heal_chat, "messages": heal_messages, "responses": heal_responses}
_OPENING = {"role": "user", "content": "Stands for the sound start of a history."}


class Healer:
    def __init__(self, dialect: Dialect, thoughts: Thoughts, episode: str = "") -> None:
        """`episode` is the name that the client gave, if it gave one."""
        self.kinds: dict[str, None] = {}
        self._dialect, self._thoughts, self._episode = dialect, thoughts, episode
        self._tools: PlainTools | None = None
        self._asked: Point | None = None
        """Where the turn's reply will stand, if it is worth remembering."""

    def heal(self, outgoing: Outgoing, wording: Wording) -> Outgoing:
        """The same object, unless the upstream would refuse it."""
        document, mending = document_of(self._dialect, outgoing.body), Mending(outgoing.upstream.demands, wording)
        if body := with_fitting_schemas(document, mending):
            self.kinds |= mending.kinds
            mending.kinds.clear()  # from here on they tell whether the history needs mending
            outgoing, document = replace(outgoing, body=body), document_of(self._dialect, body)
        self._tools, starts = None, SoundStarts(outgoing, document)
        if (start := starts.longest()).length and (tail := self._sound_tail(document, start, mending)):
            self._note_sound(starts, start, document, tail)
            return outgoing
        read = [loads(part, exact=True) for part in document.parts]
        if not read or not all(isinstance(entry, dict) for entry in read):
            return outgoing
        entries, fields = read, dict(document.fields)
        if self._dialect is CHAT and mending.demands & REMEMBERED:
            scope = scope_of(outgoing, fields, self._episode)
            entries, point = self._thoughts.restore(scope, entries, fields, mending)
            self._asked = self._asked or point
        if self._dialect is RESPONSES and Demand.PLAIN_TOOLS in mending.demands:
            self._tools = PlainTools(mending)
            entries = self._tools.flatten(entries, fields)
        entries = _HEALERS[self._dialect.name](entries, fields, mending)
        if not mending.kinds:
            if not self.remembers:
                self._note_sound(starts, Start(), document, read)
            return outgoing
        self.kinds |= mending.kinds
        untouched = {id(entry): part for entry, part in zip(read, document.parts, strict=True)}
        history = [untouched.get(id(entry), entry) for entry in entries]
        return replace(outgoing, body=dumps({**fields, document.history_key: history}))

    def _sound_tail(self, document: Document, start: Start, mending: Mending) -> Entries | None:
        """The entries after a sound start, if they need no mending either. The whole pass settles any doubt."""
        tail = [loads(part) for part in document.parts[start.length :]]
        if not all(isinstance(entry, dict) for entry in tail):
            return None
        trial, fields, entries = replace(mending, kinds={}), dict(document.fields), [_OPENING, *tail]
        if self._dialect is RESPONSES and Demand.PLAIN_TOOLS in mending.demands:
            entries = PlainTools(trial).flatten(entries, fields)
        _HEALERS[self._dialect.name](entries, fields, trial)
        calls = (call for entry in tail for call in self._dialect.read_message(entry).calls)
        reuses_id = Demand.PLAIN_IDS in mending.demands and any(dumps(call.id) in start.text for call in calls)
        return None if trial.kinds or reuses_id else tail

    def _note_sound(self, starts: SoundStarts, start: Start, document: Document, entries: Entries) -> None:
        """Up to the model's last turn but one, since clients move cache breakpoints among the later entries."""

        def begins_turn(at: int) -> bool:
            before, own = (self._dialect.read_message(entry).role for entry in entries[at - 1 : at + 1])
            return own == "assistant" and before in ("user", "tool")

        length = next(islice(filter(begins_turn, range(len(entries) - 1, 0, -1)), 1, None), 0)
        starts.extend(start, document.parts[start.length : start.length + length])

    def restored(self, answer: Answer) -> Answer:
        """The answer to the last request healed, with its calls as the client knows them."""
        return restoring(answer, self._tools) if self._tools else answer

    @property
    def remembers(self) -> bool:
        return self._asked is not None

    def remember(self, given: JsonObject | None) -> None:
        """Take note of the reply that the client got."""
        if self._asked and given:
            self._thoughts.remember(self._asked, message_of(given))
