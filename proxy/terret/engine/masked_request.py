"""A request with masks in place of the secrets in its tool results. The layers and the model see only this one."""

from msgspec import Raw
from msgspec.structs import replace

from terret.core.jsontext import dumps, loads
from terret.core.transcript import Transcript
from terret.dialects.dialect import Dialect
from terret.dialects.parsing import ParsedRequest
from terret.dialects.registry import DIALECTS
from terret.engine.commands import TurnConfig
from terret.engine.layers import mode_in_turn
from terret.layers.history import History
from terret.layers.masking import LAYER, results_in, with_masks


def masked(parsed: ParsedRequest, config: TurnConfig) -> ParsedRequest:
    """The same request, if there is nothing to mask. Unlike a layer this is not shielded: a fault must leak nothing."""
    if not (config.pinned.masks and parsed.document.parts):
        return parsed
    dialect, document, request = parsed.dialect, parsed.document, parsed.request
    rules = config.pinned.select(request, config.headers)
    if mode_in_turn(rules.layers.masking, config, universal=True) != "on":
        return parsed
    has_tools = bool(request.tools)
    history = request.transcript.follow(LAYER, (rules.history, has_tools), lambda: _MaskedHistory(has_tools))
    parts = history.parts(document.parts, History.of(request.transcript, rules.history), dialect)
    if parts == document.parts:
        return parsed
    document = replace(document, parts=parts, body=dumps({**document.fields, document.history_key: parts}))
    if dialect is not DIALECTS.get(dialect.name):  # the server keeps the history, and is sent only its end
        document = replace(document, body=dialect.write_request(document, ()))
    return replace(parsed, document=document, request=replace(request, transcript=history.transcript))


class _MaskedHistory:
    """It is kept with the conversation, so that each entry is searched once."""

    def __init__(self, has_tools: bool) -> None:
        self._has_tools = has_tools
        self.transcript = Transcript()
        self._masked: dict[int, tuple[Raw, Raw]] = {}
        """The entries that have secrets, as the client wrote them and as they are sent."""

    def feed(self, entry: object) -> None:
        """It needs each entry's bytes, which `parts` is given."""

    def parts(self, given: list[Raw], history: History, dialect: Dialect) -> list[Raw]:
        for event in history.entries[len(self.transcript.entries) :]:
            part, message = given[event.at], event.message
            if results_in(event, has_tools=self._has_tools) and (sent := Raw(with_masks(bytes(part)))) != part:
                self._masked[event.at], message = (part, sent), dialect.read_message(loads(sent))
            self.transcript.extend([message])
        parts = given.copy()
        for at, (part, _) in self._masked.items():
            if given[at] != part:  # clients move their cache breakpoints
                self._masked[at] = given[at], Raw(with_masks(bytes(given[at])))
            parts[at] = self._masked[at][1]
        return parts
