"""Tells whether the prose beside a call plainly says that the call is being made.

A model can decline in any words and any language, so no list of refusals is complete. These lists are of the ways to
say yes. Prose that they do not know leaves the call in doubt, and the model is asked.
"""

import re
from collections.abc import Iterable

UNCLEAR = "unclear"
"""The kind of finding on text that may or may not be meant as a call. Unless a call follows, the text stands."""

_REACH = 320
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")
_VERBS = """
    access add adjust analyze analyse append apply archive ask book browse build calculate call cancel change check
    clean clear close commit compare compile compute convert copy correct count create delete deploy determine dig do
    download edit email examine execute explore export fetch file filter find finish fix gather generate get go grab
    grep handle identify import inspect insert install investigate invoke issue kick launch list load locate lock log
    look make mark merge message modify move navigate note notify open order patch perform ping place play post print
    proceed process pull push put query read record refresh refund remove rename replace request rerun reserve reset
    restart retrieve retry review run save scan schedule search see select send set sort start stop store submit
    switch take test translate trigger try turn unlock update upload use verify view write
"""
_ACTS = frozenset(_VERBS.split())
_ASSENT = r"(?:ok(?:ay)?|sure|certainly|of course|alright|right|got it|understood|great|good|yes|on it|will do)"
_OPENERS = rf"(?:(?:{_ASSENT}|now|next|first|then|and|also|so|just|finally|thought)\b\W*+)*+"
_ADVERBS = r"(?:(?:now|first|then|also|just|next|quickly|need to|have to|go ahead and) )*+"
_WILL = re.compile(
    r"\b(?:let(?: me|['’]s| us)|(?:I|we)(?:['’]ll| will| shall| need to| should| must|(?:['’]m| am|['’]re| are)"
    rf"(?: now)?(?: going to)?)) {_ADVERBS}([a-z]+)|^\W*+{_OPENERS}([a-z]+ing)\b",
    re.IGNORECASE,
)
_GOES_AHEAD = re.compile(
    rf"\W*+(?:{_ASSENT}\b\W*+)*+(?:(?:one|just a) (?:moment|second|sec)\W*+|here(?:['’]s| is) the call:)?\Z"
    r"|[^不别没勿]*(?:让我|我来|我先|我现在|正在|我将)(?:[为帮][你您])?(?:查|搜|读|获取|调用|执行|运行|保存|创建|打开|检查|看)",
    re.IGNORECASE,
)
_NEXT_CALL = re.compile(r"\W*+(?:and|now|next|then|also|second(?:ly)?|third(?:ly)?|finally)\b", re.IGNORECASE)
_AWAITS = re.compile(r"\b(?:wait(?:ing)? for the|once (?:it|that|I|the)|when (?:it|that|I|the))\b", re.IGNORECASE)
_NEGATION = re.compile(
    r"\b(?:not|no|never|nothing|without|only|would|could|cannot)\b|n['’]t\b|[不别没勿]", re.IGNORECASE
)
# Whatever else is said, these leave the decision with the user.
_DEFERS = re.compile(
    r"[?？¿؟]|\b(?:confirm(?!s|ed)|approv|permission|consent|authori[sz]|go-ahead|green light|sign[ -]?off|your ok)"
    r"|\b(?:until|unless|later|yourself|manually|pending|draft|preview|say (?:so|the word|yes|go))\b"
    r"|\bh[oe]ld(?:ing)? (?:\w+ )?(?:back|off)\b|\b(?:if|once|when|after|before|as soon as|for) your?\b(?![.:!]| now)"
    r"|确认|同意|批准|允许|如果|吗",
    re.IGNORECASE,
)


def defers(prose: str) -> bool:
    """Whether it asks, or leaves the decision to the user."""
    return bool(_DEFERS.search(prose))


def hesitates(prose: str) -> bool:
    """Whether it asks, negates or leaves the decision to the user."""
    return defers(prose) or bool(_NEGATION.search(prose))


def says_it_acts(sentence: str, tools: Iterable[str] = ()) -> bool:
    """As in "Let me read it" or "Reading it now". The verb is a common one, or part of a tool's name."""
    verbs = _ACTS.union(*(re.split(r"[\W_]+", name.lower()) for name in tools))
    return any(_stems((found[1] or found[2]).lower()) & verbs for found in _WILL.finditer(sentence))


def _stems(verb: str) -> set[str]:
    stem = verb.removesuffix("ing")
    return {verb} if stem == verb else {stem, stem + "e", stem[:-1]}


def leads_into_call(before: str, tools: Iterable[str], *, follows_call: bool) -> bool:
    """Whether the prose before a call says that it is made now."""
    sentences = [sentence for sentence in _SENTENCE_END.split(before[-_REACH:].strip()) if sentence.strip()]
    if defers(" ".join(sentences[-2:])):
        return False
    if sentences and _NEGATION.search(sentences[-1]):
        return False
    last = sentences[-1] if sentences else ""
    if says_it_acts(last, tools) or (follows_call and _NEXT_CALL.match(last)):
        return True
    # A last sentence such as "Okay." or "The query is:" goes along with what was said before it.
    if hesitates(" ".join(sentences[:-1])):
        return False
    introduces = last.rstrip().endswith(":") and len(sentences) > 1 and says_it_acts(sentences[-2], tools)
    return introduces or bool(_GOES_AHEAD.match(last))


def stands_by_call(after: str, tools: Iterable[str], *, announced: bool) -> bool:
    """Whether the prose after a call leaves it standing. With `announced`, the prose before said that it is made."""
    after = after[:_REACH].strip()
    if not any(character.isalpha() for character in after):
        return "?" not in after
    return not hesitates(after) and (announced or says_it_acts(after, tools) or bool(_AWAITS.search(after)))
