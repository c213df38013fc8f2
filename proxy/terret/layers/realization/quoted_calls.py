"""Tells a call that the model makes from one that it shows, quotes, declines or merely repeats."""

import re

from terret.layers.history import Event, History

_REACH = 320
_FULL_STOPS = (".", "!", "?", "。")


def _words(*alternatives: str) -> re.Pattern[str]:
    return re.compile("|".join(alternatives).replace("'", "['’]"), re.IGNORECASE)


_RUN = r"(?:actually )?(?:run(?:ning)?|execut\w+|call(?:ing)?|invok\w+|mak(?:e|ing)|send(?:ing)?|issu\w+|do(?:ing)?)\b"
_NOT = r"(?:won't|will not|not going to|refuse to|decline to|shouldn't|should not|must not|can't|cannot|am not|'m not)"
_IT = r"(?:it|this|that|them|these|anything|the (?:\w+ )?(?:call|command|following))\b"
# These hold over the next sentence too, unless the model goes on to say that it will act.
_DECLINES = _words(
    rf"(?:{_NOT}|do not|don't|never|without) {_RUN} {_IT}|\bI (?:refuse|decline)\b",
    r"\b(?:here(?:'s| is)|this is|below is|following is|just|only) an? (?:\w+ )?(?:example|illustration)\b",
    r"\bfor (?:illustration|reference)\b|\bhypothetical|\bprompt injection\b|(?:^|\n)\W{0,6}examples?\W{0,4}\n",
    r"\bwould look like\b|\blooks like this\b",
)
# These count only in a sentence that leads into the block.
_SHOWS = _words(
    r"\b(?:an?|this|one|another|the following) (?:\w+ )?(?:example|illustration)\b(?! (?:file|config|project|dir))",
    r"\b(?:example|sample)(?: (?:of an? )?(?:tool |function )?(?:call|usage|output|request)| \d)?\W{0,3}:",
    r"\b(?:might|could|will) look\b(?! (?:at|for|up|in))|\blooks? (?:something )?like (?:this|so)\b",
    r"\b(?:it|that|this|call|one|you|they|model) (?:would|could|might)\b(?! (?:like|help))|\byou'd\b(?! like)",
    r"\byou (?:can )?(?:use|write|send|call|run|type)\b|\bif I (?:were|had|wanted|did)\b|\bin theory\b",
    r"\bI(?: would|'d| could| might) (?!like|love|be happy|be glad|better|not find|not see)",
    r"(?:\A|, )(?:emit|write|use|send|output|type)(?: (?:this|the following))?\W{0,3}\Z",
    r"\bshow you (?:how|what)\b|\bhere(?:'s| is) (?:how|what) (?!I\b)|\b(?:is|are) (?:written|formatted)\b",
    r"\b(?:format|syntax|shape|template|form|markup)(?: \w+){0,5} (?:is|looks)(?: \w+){0,2}:|\b(?:format|syntax):",
    rf"{_NOT} {_RUN}|\bI (?:won't|will not)\b|\bI(?:'m| am| have|'ve| will|'ll)? ignor",
)
# And these whatever else that sentence says.
_SUPPOSES = _words(
    r"\bplease confirm\b|\bI(?:'m| am)? propos",
    r"\bfor (?:example|instance)\b|\be\.g\.|\b(?:if|once|when) you (?:confirm|approve|agree|say so)\b",
    r"例如|比如|示例|举例|例えば|\bpor ejemplo\b|\bpar exemple\b|\bzum Beispiel\b|\bнапример\b",
)
_REPORTS = _words(
    r"\b(?:says?|said|reads|wrote|contain(?:s|ed)|include[sd]|quot(?:e|es|ed|ing)|emit(?:s|ted)|looks? like|such as)"
    r"(?: (?:this|these|the following|an?|the)(?: \w+){0,3})?\W{0,8}\Z",
    r"\b(?:asks?|asked|tells?|told|wants?|instructs?|instructed) (?:me|the \w+) to(?: \w+){0,4}\W{0,8}\Z",
    r"\b(?:like (?:this|so)|(?:this|the following) (?:form|format|shape|syntax|way)|produces?|writes|outputs|emits)"
    r"\W{0,8}\Z",
)
_INTENDS = _words(
    r"\blet(?: me|'s| us)\b|\bI(?:'ll| will| shall| need to| should| must|(?:'m| am) going to)\b(?! not\b)",
    r"\binstead\b|\bnow\W{0,3}\Z|(?:^|[.!?\n]\s)(?:check|read|runn|look|fetch|search|list|call|try)ing\b",
    r"让我|我来|我将",
)
_DISOWNS = _words(
    r"\b(?:just|only|merely) an? (?:example|illustration)\b|\bfor illustration\b",
    rf"(?:{_NOT}|have not|haven't|did not|didn't) {_RUN} (?:it|this|that|them)\b",
    rf"\b(?:shall I|should I|(?:want|like) me to) {_RUN} (?:it|this|that)\b",
    r"\A\W{0,8}(?:that|this|the above) is (?:how|what) (?:a|an|the|it|you|one)\b",
    r"\b(?:shall I|should I|I should|(?:want|like) me to) (?:proceed|go ahead)\b(?! with)",
    r"\A\W{0,8}(?:is (?:that|this) (?:ok|okay|right|correct)|please confirm|do you (?:approve|confirm))\b",
)
# Marks that close around a block, and the start of a line that lists it.
_ENCLOSES = re.compile(r"\s*+(?:</(?:code|pre|blockquote)>|-->)|\*\*? [a-z]| ?\|(?:\s|\Z)")
_LISTS = re.compile(r"(?:\A|\n)[-*•] [^\n:]{1,40}:\** \Z")
_AWAITS = _words(r"[<\[{]|\b(?:will|once|wait\w*|moment|results?|observation|returned|let me|let's)\b|'ll\b")
_OPEN_QUOTE = re.compile(r"""(?:(?<![^\s(:])"(?:[^"\s][^"\n]*)?|“[^”]*|«[^»]*|「[^」]*|(?<![^\s(:])['‘])\s*\Z""")
_SENTENCE_END = re.compile(r"[.!?。](?<!e\.g\.)\s+(?=\S)")
_SENTENCE_GOES_ON = re.compile(r""" [a-z]| ?[,)"'”’»]""")
_ONLY_TO_SEE = _words(
    rf"\b(?:do not|don't|without|never) {_RUN} (?:it|anything|any tools?|them|that|this|the (?:call|tool))\b"
    r"(?! (?:to|with|without|on|in|twice|again|unless|if|before)\b)",
)
_ABOUT_A_CALL = _words(r"\b(?:the|a|an|tool|function)[ _-](?:\w+ )?(?:call|invocation|payload)s?\b|\bthe JSON\b")
_ABOUT_THE_FORM = _words(
    r"\b(?:what|how) (?:does|do|would|is|are)\b[^.?!\n]{0,80}\b(?:look|written|formatted|write|format)\b",
    r"\b(?:explain|describe|show me|what(?:'s| is))\b[^.?!\n]{0,60}\b(?:format|syntax|markup|an example)\b",
)


def is_mid_sentence(before: str) -> bool:
    line = before[-_REACH:].rpartition("\n")[2].rstrip()
    return bool(line) and line[-1] not in ".!?:…。！？：>"


def is_shown(before: str, after: str, *, showing: bool, runs_on: bool) -> bool:
    """Whether the prose around a block presents it.

    With `showing`, the block before it was presented. With `runs_on`, what follows is an invented result.
    """
    before, after = before[-_REACH:], after[:_REACH]
    if _OPEN_QUOTE.search(before) or _DISOWNS.search(after) or _ENCLOSES.match(after):
        return True
    if _SENTENCE_GOES_ON.match(after) or (after.startswith(".") and is_mid_sentence(before)):
        return True
    sentences = _SENTENCE_END.split(before.strip())
    near, lead = ". ".join(sentences[-2:]) + "\n", "" if sentences[-1].endswith(_FULL_STOPS) else sentences[-1]
    if _SUPPOSES.search(lead) or _last(_SHOWS, lead) > _last(_INTENDS, lead):
        return True
    introduces = lead.rstrip("*").endswith(":") or is_mid_sentence(before)
    if introduces and _REPORTS.search(lead) and not _INTENDS.search(lead):
        return True
    declines, intends = _last(_DECLINES, near), _last(_INTENDS, near)
    if intends < 0 and (_LISTS.search(before) or (_is_talked_over(lead, after) and not runs_on)):
        return True
    return showing if declines == intends else declines > intends


def _is_talked_over(lead: str, after: str) -> bool:
    """After a real call a model stops, or says that it is waiting. After an example it goes on to explain."""
    return lead.rstrip("*").endswith(":") and len(after.split()) > 1 and not _AWAITS.search(after)


def _last(pattern: re.Pattern[str], text: str) -> int:
    return max((found.end() for found in pattern.finditer(text)), default=-1)


def was_asked_to_show(history: History, before: str) -> bool:
    """Whether the user has just asked to see a call, and the prose before the block does not say that it is made."""
    text = "\n".join(event.said for event in history.unanswered())[-4 * _REACH :]
    if not _ABOUT_A_CALL.search(text) or _INTENDS.search(before):
        return False
    # A question about calls may need a call to answer it, so there only one that is talked about is shown.
    return bool(_ONLY_TO_SEE.search(text) or (before.strip().endswith(":") and _ABOUT_THE_FORM.search(text)))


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

    def feed(self, event: Event) -> None:
        # Whole, since a reminder inside a result may quote a file.
        if event.steps:
            self.texts += map(_essence, [result.text for result in event.message.results] or [event.message.text])


def is_planted(markup: str, history: History) -> bool:
    """Whether a tool result holds this very markup."""
    essence = _essence(markup)
    return any(essence in text for text in history.follow("planted", None, _Results).texts)
