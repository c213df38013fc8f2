"""What is wrong with a reply that makes no call: it is empty, its call was lost, or a call was due."""

import re
from collections.abc import Iterator

from terret.core.findings import Finding
from terret.core.messages import Draft
from terret.layers.realization.calls import finding
from terret.layers.realization.faults import listed
from terret.layers.realization.intent import UNCLEAR
from terret.layers.realization.scanner import takes_calls
from terret.layers.scene import Scene
from terret.layers.turned_away import turned_prose_away

_UNSAID = re.compile(r"\s*+(?:<think>(?:(?!</think>).)*+</think>\s*+)?(?:<\|\w++\|>\s*+)*+", re.DOTALL)
"""Thinking and end tokens that the server left in the text say nothing to the user."""
_CALL_LIKE = re.compile(r"""^ *```|\{\s*+["']\w++["']\s*+:|<\W?(?:tool|function|invoke)""", re.MULTILINE)
_WORD = re.compile(r"\w++(?:[.\-]\w++)*+", re.ASCII)

_TAIL = 300
_SENTENCE_END = re.compile(r"[.!?]\s++|\n")
_ANNOUNCEMENT = re.compile(
    r"\W*+(?:(?:ok|okay|now|next|first|then|so|alright|sure)\b[ ,]*+)*+"
    r"(?:let me|let['’]s|i['’]ll|i will|i(?: am|['’]m) (?:now )?going to|i need to)\b"
    r"(?! (?:know|not|never|wait|be|need|stop|leave|keep|remember)\b)",
    re.IGNORECASE,
)
_CONDITION = re.compile(r"\?|\b(?:if|once|when|after|as soon as) you\b", re.IGNORECASE)


def silence_findings(written: Draft, scene: Scene) -> Iterator[Finding]:
    choice, wording = scene.request.tool_choice, scene.rules.wording
    out_of_tokens = written.finish == "length"
    if written.complaint is not None:
        yield finding("malformed", wording.say("fault.unparsed"))
    elif _UNSAID.fullmatch(written.text):
        if not (out_of_tokens and (written.reasoning or written.text.strip())):
            # The tokens may have gone on reasoning that the server hides, and would again.
            yield finding("empty", wording.say("fault.empty"), once=out_of_tokens)
    elif not takes_calls(scene):
        return
    elif choice.mode == "required":
        allowed = listed(sorted(choice.names) or scene.tools, wording)
        yield finding("tool-choice", wording.say("fault.call-required", allowed=allowed))
    elif written.finish == "calls":  # the server saw a call, and lost it
        yield finding("malformed", wording.say("fault.unparsed"), once=True)
    elif turned_prose_away(scene.request.transcript) and _may_hold_call(written.text, scene):
        yield finding(UNCLEAR, wording.say("fault.uncalled"))
    elif scene.rules.realization.retry_announcements and _announces(written):
        yield finding("announced", wording.say("fault.announced"), once=True)


def _may_hold_call(text: str, scene: Scene) -> bool:
    return bool(_CALL_LIKE.search(text)) or any(word in scene.tools for word in _WORD.findall(text))


def _announces(draft: Draft) -> bool:
    last = _SENTENCE_END.split(draft.text.rstrip()[-_TAIL:])[-1]
    return draft.finish != "length" and bool(_ANNOUNCEMENT.match(last)) and not _CONDITION.search(last)
