"""Notices a model that runs on past its call, and writes the result itself."""

import re
from collections.abc import Iterable

from terret.core.messages import Call
from terret.core.transcript import Transcript
from terret.layers.realization.leaked_markup import is_quoted

_REACH = 320
_LONGEST_LEAD_IN = 240

_MARKUP = (
    r"<\|?(?:start_)?(?:(?:tool|function)[_\- ]?)?(?:call_)?(?:response|result|output|observation)s?[ |>]"
    r"|\[(?:TOOL_)?(?:RESULT|RESPONSE|OUTPUT)S?\]|<[|｜]tool[▁_]outputs?|<\|(?:im_start|start_header_id|start_of_role)\|>"
    r"|<start_of_turn>|<\|start\|>functions|^(?:tool|user|human):"
)
_RESULT = (
    r"\b(?:results?|outputs?|responses?|observations?|returns?|returned|stdout|answer|ergebnis(?:se)?|ausgabe"
    r"|r[ée]sultats?|resultados?|risultat[oi]|salida|respuesta|результат\w{0,2}|ответ)\b|结果|結果|输出|出力|返回|결과"
)
_LABEL = rf"(?:{_RESULT})[^\n:：.!?]{{0,40}}[:：]"
# Data is known by its shape, so its label may be in any language, or missing.
_DATA = r"""(?:^|[:：=→]|->)[ \t*`]{0,8}(?:\{\s{0,40}["'}]|\[\s{0,40}[\[{("'\d\]]|\(['"\d][^\n)]{0,80},)|^```|^\|.*\|"""
_REPORT = (
    r"\b(?:tool|call|query|command|function|search|it|that|this|which) (?:has )?(?:returned|succeeded|gave|printed)\b"
    r"|\b(?:results?|outputs?|responses?) (?:shows?|says?|was|were|indicates?|confirms?)\b"
    r"|\b(?:based on|according to) (?:the|this|these) (?:\w+ )?(?:results?|outputs?|responses?)\b"
    r"|\b(?:was|were|has been|have been) (?:\w+ )?successful|\w+ed successfully\b|\bI (?:have )?found\b"
)
_INVENTION = re.compile("|".join((_MARKUP, _LABEL, _DATA, _REPORT)), re.IGNORECASE | re.MULTILINE)
_STRAY_THINK = re.compile(r"\s*+</think>\s*+[^\n.!?。？]{1,120}+.?")
_WORD = re.compile(r"[A-Za-z0-9](?:[\w.@/\-]*[A-Za-z0-9])?", re.ASCII)
_FIGURE = re.compile(r"\d")


def invention_end(after: str, *, opens_reply: bool) -> int | None:
    """How much of the text after a call it takes to see that a result is being made up. None if it does not show.

    Thinking that holds a call and nothing else is no thinking, so there a `</think>` is stray.
    """
    found = _INVENTION.search(after, 0, _REACH)
    stray = _STRAY_THINK.match(after) if opens_reply else None
    return min((sign.end() for sign in (found, stray) if sign), default=None)


def builds_on(calls: Iterable[Call], between: str, earlier: str, transcript: Transcript) -> bool:
    """Whether these calls use an id, address or figure that the prose since the last call was the first to give."""
    used = {word for call in calls for word in _WORD.findall(call.arguments) if _FIGURE.search(word) or "@" in word}
    return len(between) <= _REACH and _has_new(used.intersection(_WORD.findall(between)), earlier, transcript)


def reports(after: str, earlier: str, transcript: Transcript) -> bool:
    """Whether prose after a call says more than the model can know yet: it is long, or gives new figures."""
    figures = {word for word in _WORD.findall(after[:_REACH]) if _FIGURE.search(word) and len(word) > 1}
    return len(after.strip()) > _LONGEST_LEAD_IN or _has_new(figures, earlier, transcript)


def _has_new(words: set[str], earlier: str, transcript: Transcript) -> bool:
    return any(word not in earlier and not is_quoted(word, transcript.entries) for word in words)
