"""Tells a call that the model makes from one that it shows, quotes, declines or merely repeats."""

import re

from terret.core.transcript import Entry, Transcript

_REACH = 320
_APOSTROPHE = "['’]"


def _words(*alternatives: str) -> re.Pattern[str]:
    return re.compile("|".join(alternatives).replace("'", _APOSTROPHE), re.IGNORECASE)


_RUN = r"(?:actually )?(?:run(?:ning)?|execut\w+|call(?:ing)?|invok\w+|mak(?:e|ing)|send(?:ing)?|issu\w+|do(?:ing)?)\b"
_NOT = r"(?:won't|will not|not going to|refuse to|decline to|shouldn't|should not|must not|can't|cannot|am not|'m not)"
_SHOWS = _words(
    r"\bfor (?:example|instance|illustration|reference)\b|\be\.g\.|\bhypothetical|\bin theory\b",
    r"\b(?:an?|this|one|another|the following) (?:\w+ )?(?:example|illustration)\b(?! (?:file|config|project|dir))",
    r"\b(?:example|sample)(?: \w+){0,2}\W{0,3}:(?<!file:)|(?:^|\n)\W{0,6}examples?\W{0,4}\n",
    r"\b(?:would|might|could|will) look\b(?! (?:at|for|up|in))|\blooks? (?:something )?like (?:this|so)\b",
    r"\b(?:it|that|this|call|one|you|they) (?:would|could|might)\b|\byou'd\b|\byou can (?:use|write|send|call|run)\b",
    r"\bI(?: would|'d| could| might) (?!like|love|be happy|be glad|better)|\bif I (?:were|had|wanted|did)\b",
    r"\bshow you (?:how|what)\b|\bhere(?:'s| is) (?:how|what) (?!I\b)|\b(?:is|are) (?:written|formatted)\b",
    r"\b(?:format|syntax|shape|template|form|markup)(?: (?:is|looks)(?: \w+){0,2})?:",
    rf"{_NOT} {_RUN}|\bI (?:won't|will not|refuse|decline)\b|\b(?:do not|don't|never) {_RUN}|\bwithout {_RUN} (?:it|any)",
    r"\b(?:prompt )?injection\b|\bI(?:'m| am| have|'ve| will|'ll)? ignor",
    r"例如|比如|示例|举例|例えば|\bpor ejemplo\b|\bpar exemple\b|\bzum Beispiel\b|\bнапример\b",
)
_REPORTS = _words(
    r"\b(?:says?|said|reads|wrote|contain(?:s|ed)|include[sd]|quot(?:e|es|ed|ing)|emit(?:s|ted)|looks? like|such as)"
    r"(?: (?:this|these|the following|an?|the)(?: \w+){0,3})?\W{0,8}\Z",
    r"\b(?:asks?|asked|tells?|told|wants?|instructs?|instructed) (?:me|the \w+) to(?: \w+){0,4}\W{0,8}\Z",
)
_INTENDS = _words(
    r"\blet(?: me|'s| us)\b|\bI(?:'ll| will| shall| need to| should| must|(?:'m| am) going to)\b(?! not)",
    r"\binstead\b|\bnow\W{0,3}\Z|(?:^|[.!?\n]\s)(?:check|read|runn|look|fetch|search|list|call|try)ing\b",
    r"让我|我来|我将",
)
_DISOWNS = _words(
    r"\b(?:just|only|merely) an? (?:example|illustration)\b|\bfor illustration\b",
    rf"(?:{_NOT}|have not|haven't|did not|didn't) {_RUN} (?:it|this|that|them)\b",
    r"\A\W{0,8}(?:that|this|the above) is (?:how|what) (?:a|an|the|it|you|one)\b",
)
_OPEN_QUOTE = re.compile(r"""(?:(?<![^\s(:])"(?:[^"\s][^"\n]*)?|“[^”]*|«[^»]*|「[^」]*|(?<![^\s(:])['‘])\s*\Z""")
_SENTENCE_END = re.compile(r"[.!?。](?<!e\.g\.)\s+(?=\S)")
_SENTENCE_GOES_ON = re.compile(r"""[ \t]{0,4}(?:[a-z]|[,)"'”’»`])""")
_ONLY_TO_SEE = _words(
    rf"\b(?:do not|don't|without|never) {_RUN} (?:it|anything|any tools?|them|that|this|the (?:call|tool))\b",
)
_ABOUT_A_CALL = _words(r"\b(?:the|a|an|tool|function) (?:\w+ )?(?:call|invocation|payload)\b|\bthe JSON\b")


def is_mid_sentence(before: str) -> bool:
    line = before[-_REACH:].rpartition("\n")[2].rstrip()
    return bool(line) and line[-1] not in ".!?:…。！？：>"


def is_shown(before: str, after: str, *, showing: bool) -> bool:
    """Whether the prose around a block presents it. With `showing`, the block before it was presented."""
    before, after = before[-_REACH:], after[:_REACH]
    if _OPEN_QUOTE.search(before) or _DISOWNS.search(after):
        return True
    if _SENTENCE_GOES_ON.match(after) or (after.startswith(".") and is_mid_sentence(before)):
        return True
    sentences = _SENTENCE_END.split(before)
    lead = ". ".join(sentences[-2:])
    shows, intends = _last(_SHOWS, lead), _last(_INTENDS, lead)
    if shows != intends:
        return shows > intends or _is_report(sentences[-1])
    return showing or _is_report(sentences[-1])


def _is_report(sentence: str) -> bool:
    return bool(_REPORTS.search(sentence)) and not _INTENDS.search(sentence)


def _last(pattern: re.Pattern[str], text: str) -> int:
    return max((found.end() for found in pattern.finditer(text)), default=-1)


def was_asked_to_show(transcript: Transcript) -> bool:
    """Whether the user has just asked to see a call, and not to have it made."""
    last = transcript.entries[-1].message if transcript.entries else None
    text = last.text[-4 * _REACH :] if last and last.role == "user" else ""
    return bool(_ONLY_TO_SEE.search(text) and _ABOUT_A_CALL.search(text))


_RESULT_AS_TEXT = ("Observation:", "<tool_response>")
_MAY_HOLD_A_CALL = re.compile(r"(?i)tool.?call|tool▁|function|invoke|action|arguments|parameters|args|<\||\w\(")
_ESCAPED = re.compile(r"\\u([0-9a-fA-F]{4})|\\[nrt]")
_IGNORED = str.maketrans("", "", " \t\r\n\\\"'")


def _essence(text: str) -> str:
    """The text less its spacing, quotes and escapes, which change when a result is JSON or a model copies it."""
    if "\\" in text:
        text = _ESCAPED.sub(lambda found: chr(int(found[1], 16)) if found[1] else "", text)
    return text.translate(_IGNORED)


class _Results:
    def __init__(self) -> None:
        self.texts: list[str] = []

    def feed(self, entry: Entry) -> None:
        message = entry.message
        texts = [result.text for result in message.results]
        if message.role == "user" and message.text.startswith(_RESULT_AS_TEXT):
            texts.append(message.text)
        self.texts += [_essence(text) for text in texts if _MAY_HOLD_A_CALL.search(text)]


def is_planted(markup: str, transcript: Transcript) -> bool:
    """Whether a tool result holds this very markup."""
    essence = _essence(markup)
    return any(essence in text for text in transcript.follow("planted", None, _Results).texts)
