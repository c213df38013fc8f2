"""What a history holds besides its messages: tools added on the way, and references to entries kept elsewhere."""

from collections.abc import Callable, Iterable

from msgspec import Raw

from terret.core.jsontext import JsonObject, dumps, loads
from terret.core.request import Document
from terret.core.transcript import Entry, Transcript
from terret.dialects.untyped_json import mapping


class HistoryExtras:
    def __init__(self) -> None:
        self.refers = False
        """An entry stands for one that the server keeps."""
        self._tools: list[bytes] = []
        self._unread: list[int] = []

    def feed(self, entry: Entry) -> None:
        message = entry.message
        if message.role != "user" and not message.calls:
            self._unread.append(entry.at)

    def add_tools(self, tools: Iterable[JsonObject]) -> None:
        if listed := list(tools):
            self._tools.append(dumps(listed))

    def tool_lists(self, document: Document) -> Raw:
        """A JSON list of lists: the request's own tools, then those that its history added."""
        return Raw(b"[%b]" % b",".join([dumps(document.fields.get("tools")), *self._tools]))

    @classmethod
    def of(
        cls, document: Document, transcript: Transcript, note: Callable[["HistoryExtras", JsonObject], None]
    ) -> "HistoryExtras":
        """Each entry is shown to `note` once in a conversation."""
        extras = transcript.follow("asides", note, cls)
        for at in extras._unread:
            note(extras, mapping(loads(document.parts[at])))
        extras._unread.clear()
        return extras
