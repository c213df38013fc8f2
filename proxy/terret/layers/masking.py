"""The masking layer: the model sees a mask in place of each secret in a result, and may not put one in a call.

The masks are written in before any layer reads the request (`engine/masked_request.py`), so no note can quote a secret.
Every secret has the same mask. A number would shift when a client trims its history, and a hash of a weak password
gives it away.
"""

from collections.abc import Iterator

from terret.core.edits import Note
from terret.core.findings import Finding
from terret.core.jsontext import dumps, dumps_text
from terret.core.media import media_spans
from terret.core.messages import Draft
from terret.core.secrets import without_secrets
from terret.layers.context import LayerContext
from terret.layers.history import Event
from terret.layers.history.text_calls import guess_calls, has_action_line

LAYER = "masking"
MASK = "[MASKED_SECRET]"

_BARE_MASK = MASK.strip("[]")


def with_masks(document: bytes) -> bytes:
    """JSON with masks in place of its secrets. Images and files stay, though base64 can look like a key."""
    kept, at = [], 0
    for start, end in media_spans(document):
        kept += [without_secrets(document[at:start], MASK), document[start:end]]
        at = end
    return b"".join([*kept, without_secrets(document[at:], MASK)])


def results_in(event: Event, *, has_tools: bool) -> list[tuple[int | None, str]]:
    """Each result's place in its entry, and its text. With no tools, whatever answers an action may be its output."""
    if event.steps or has_tools or not _is_action(event.reply or ""):
        return [(step.index, step.result.text) for step in event.steps]
    return [(None, event.message.text)]


def _is_action(text: str) -> bool:
    """An agent with no tools may run a part of this, in a syntax that no policy declares."""
    return bool(text and (has_action_line(text) or guess_calls(text)[1]))


class Masks:
    """Where a conversation has masks or, in shadow, would have had them."""

    def __init__(self, note: str, masked: bool, has_tools: bool) -> None:
        self.notes: list[Note] = []
        self.seen = False
        """The model has seen a mask: in a result, or in a summary of one."""
        self._note, self._masked, self._has_tools = note, masked, has_tools

    @staticmethod
    def of(context: LayerContext) -> "Masks":
        given = context.rules.wording.say("masking.note", mask=MASK), context.acts(LAYER), bool(context.request.tools)
        return context.history.follow(LAYER, given, lambda: Masks(*given))

    def feed(self, event: Event) -> None:
        for index, text in results_in(event, has_tools=self._has_tools):
            if MASK in text if self._masked else MASK.encode() in with_masks(dumps(text)):
                self.notes.append(Note(event.at, self._note, LAYER, "mask", result=index))
        self.seen = self.seen or bool(self.notes) or _BARE_MASK in event.message.text


def mask_findings(draft: Draft, context: LayerContext) -> list[Finding]:
    """Any call counts: a command or a query can write to a file too, and none can use a mask."""
    say = context.rules.wording.say
    return [
        Finding(LAYER, "masked-secret", "deny", say("masking.call", mask=MASK), at, reply=say("masking.refused"))
        for at in _calls_with_masks(draft, context)
    ]


def _calls_with_masks(draft: Draft, context: LayerContext) -> Iterator[int | None]:
    for at, call in enumerate(draft.calls):
        if _BARE_MASK in call.arguments or _BARE_MASK in dumps_text(call.parsed()):  # it may be spelled with escapes
            yield at
    if not (context.tools or draft.calls) and _BARE_MASK in draft.text and _is_action(draft.text):
        yield None
