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
    access add adjust analyze analyse append apply archive book browse build calculate call cancel change check
    clean clear close commit compare compile compute confirm convert copy correct count create delete deploy
    determine dig do download edit email examine execute explore export fetch file filter find finish fix gather
    generate get go grab grep handle identify import inspect insert install investigate invoke issue kick launch
    list load locate lock log look make mark merge message modify move navigate note notify open order patch perform
    ping place play post print proceed process pull push put query read record refresh refund remove rename replace
    request rerun reserve reset restart retrieve retry review run save scan schedule search see select send set sort
    start stop store submit switch take test translate trigger try turn unlock update upload use verify view write
    ask begin bring checkout clone collect connect consult continue flush follow grep kill lookup measure pay peek
    pick poll probe publish purge reload reopen resolve restore scrape sync tally trace track transfer validate visit
"""
_ACTS = frozenset(_VERBS.split())
_ASSENT = r"(?:ok(?:ay)?|sure|certainly|of course|alright|right|got it|understood|great|good|yes|on it|will do)"
_OPENERS = rf"(?:(?:{_ASSENT}|now|next|first|then|and|also|so|just|finally|thought)\b\W*+)*+"
_ADVERBS = r"(?:(?:now|first|then|also|just|next|quickly|need to|have to|go ahead and) )*+"
# "Running it now" acts, and "Running it is dangerous" does not.
_FINITE = r"\b(?:is|are|was|will|can|may|might|needs|requires|means|takes|seems|[a-z]+s (?:the|your|all|every))\b"
_WILL = re.compile(
    r"\b(?:let(?: me|['’]s| us)|(?:I|we)(?:['’]ll| will| shall| need to| should| must|(?:['’]m| am|['’]re| are)"
    rf"(?: now)?(?: going to)?)|time to) {_ADVERBS}([a-z]+)|^\W*+{_OPENERS}([a-z]+ing)\b(?!.*{_FINITE})",
    re.IGNORECASE,
)
_GOES_AHEAD = re.compile(
    rf"\W*+(?:{_ASSENT}\b\W*+)*+(?:(?:one|just a) (?:moment|second|sec)(?: while I .*)?|here(?:['’]s| is) the call"
    r"|(?:I can|happy to) (?:help|do that|check that|look that up)(?: (?:you )?with that| for you)?|here goes"
    r"|(?:first|now|next),? (?:for )?the(?: \w++){1,3})?\W*+\Z"
    r"|\W*+thought:.*\b(?:I|the)\b"
    r"|.*(?:让我|我来|我先|我现在|正在|我将)(?:[为帮][你您])?(?:查|搜|读|获取|调用|执行|运行|保存|创建|打开|检查|看)",
    re.IGNORECASE,
)
_NEXT_CALL = re.compile(
    r"\W*+(?:and|now|next|then|also|finally|(?:for )?(?:the )?(?:second(?:ly)?|third(?:ly)?|other|last)"
    r"|(?:the )?same for|likewise|similarly|meanwhile|after that|one more|for(?= \w++:)"
    r"|\w++ (?:next|too|as well)(?=\W*+\Z))\b"
    rf"(?!.*(?:{_FINITE}|\b(?:came|gave|got|had|has|found|returned|showed|said)\b))",
    re.IGNORECASE,
)
_OPENS_WITH_ACT = re.compile(rf"\W*+{_OPENERS}(?:let|I|we|[a-z]+ing)\b", re.IGNORECASE)
_AWAITS = re.compile(
    r"\b(?:wait(?:ing)? for the|(?:once|when) (?:it|that|I|the)|I['’]ll (?:let you know|report back))\b", re.IGNORECASE
)
_DESCRIBES = re.compile(
    r"\W*+(?:this|that|these|it|the|both|all|here|then|next|after|done|results?|(?:one|just a|back in a) moment"
    r"|hang on|please wait|stand by|I(?:['’]ll| will| have|['’]ve))\b",
    re.IGNORECASE,
)
_COURTESY = re.compile(r"let me know if you (?:need|have|want) any[\w ]*[.!]?", re.IGNORECASE)
_NEGATION = re.compile(
    r"\b(?:not|no|never|nothing|without|would|could|cannot|un(?:executed|sent|run))\b|n['’]t\b|[不别没勿]",
    re.IGNORECASE,
)
# Whatever else is said, these leave the decision with the user, or offer the call as something to read.
_DEFERS = re.compile(
    r"[?？¿؟]|\b(?:(?<!let me )(?<!ll )confirm(?!s|ed)|approv|permission|consent|authori[sz]|go-ahead|green light)"
    r"|\b(?:until|unless|later|yourself|manually|sign[ -]?off|say (?:so|the word|yes|go)|pending your)\b"
    r"|\bh[oe]ld(?:ing)? (?:\w+ )?(?:back|off)\b|\b(?:if|once|when|after|before|as soon as) you\b"
    r"|\byour (?:ok|okay|go|signal|word|say|nod|command|blessing|reply|answer|decision)\b|\bfor you to\b"
    r"|\bfor (?:your )?(?:review|inspection)\b|\bas (?:text|an? (?:draft|preview|proposal))\b|\bonly\W*+\Z"
    r"|\b(?:writ|put|print|plac|post)\w* (?:it|this|the call) (?:out|here|below|down)\b"
    r"|确认|同意|批准|允许|如果|吗|请先"
    # Here the verb is said of the call, or of the user, and is not what the call does.
    r"|\b(?:writ|print|post|cancel|stopp?|sav|not|clos|remov)(?:e|l?ing)? (?:th(?:is|e|at)|an?) (?:tool )?call\b"
    r"|\b(?:check|verify|review|clear)\w* (?:\w+ )?with (?:you|the (?:user|owner|team))|\bstop\w* (?:short|here)\b"
    r"|\b(?:ask|consult)\w*(?: you| the (?:user|owner)| first| for| before|\W*+\Z)|\ba pass\b"
    r"|\b(?:this|it) for (?:tomorrow|another)|\bbefore (?:I )?(?:run|execut|send)\w* (?:it|this)\b",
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
    sentences = _sentences(before[-_REACH:])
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


def only_leads_on(between: str, tools: Iterable[str]) -> bool:
    """Whether the prose between two calls does no more than lead to the second. Anything else may be a result."""
    return all(
        _NEXT_CALL.match(sentence) or (_OPENS_WITH_ACT.match(sentence) and says_it_acts(sentence, tools))
        for sentence in _sentences(between)
    )


def _sentences(prose: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_END.split(prose.strip()) if any(map(str.isalnum, sentence))]


def takes_back(after: str) -> bool:
    """Whether the prose after a call hesitates, other than out of courtesy."""
    return hesitates(_COURTESY.sub("", after[:_REACH]))


def stands_by_call(after: str, tools: Iterable[str], *, announced: bool) -> bool:
    """Whether the prose after a call is known to keep to it. With `announced`, the prose before said it is made."""
    after = _COURTESY.sub("", after[:_REACH]).strip()
    if not any(character.isalpha() for character in after):
        return after.isascii()
    return says_it_acts(after, tools) or bool(_AWAITS.search(after) or (announced and _DESCRIBES.match(after)))
