"""Replies that speak of an action in place of making the call: they announce it, or claim that it was done."""

import re

from terret.core.tools import Toolset
from terret.layers.context import LayerContext
from terret.layers.history import Event
from terret.layers.history.text_calls import guess_calls
from terret.layers.realization.intent import defers, hesitates, says_it_acts

_TAIL = 300
_LONGEST_READ = 4000
_SENTENCE_END = re.compile(r"[.!?]\s++|[。！？](?=.)|\n")
_WILL_ACT = re.compile(
    r"\W*+(?:(?:ok|okay|now|next|first|then|so|alright|sure)\b[ ,]*+)*+"
    r"(?:let me|let['’]s|i['’]ll|i will|i(?: am|['’]m) (?:now )?going to|i need to|time to)\b"
    r"(?! (?:know|not|never|wait|be|need|stop|leave|keep|remember|hope)\b)",
    re.IGNORECASE,
)
_WILL_ACT_ABROAD = re.compile(
    r"\b(?:ich werde|werde ich|lass(?:en sie)? mich(?! wissen)|ich \w+e (?:\w+ ){0,3}jetzt|(?:jetzt|nun) \w+e ich"
    r"|je vais|laissez-moi|j(?:e |['’])(?!ai |suis )\w+ .*maintenant|voy a|déjame(?! saber)|vou|vado a|ik ga"
    r"|(?:ora|adesso|ahora|agora) (?!sono|tengo|puedo|posso)\w{3,}o|^\w+[aei]ndo .*(?:ahora|agora)"
    r"|сейчас (?:я|\w+[юу])|^\w+[ая]ю|давайте)\b"
    r"|让我(?!知道)|我来|我将|我先|我现在|现在我|我马上|接下来我|^正在|겠습니다"
    r"|(?:これから|今から|まず|次に).*ます|(?:(?:確認|検索|実行)し|開き|読み|調べ|探し|てみ)ます",
    re.IGNORECASE,
)
_HOLDS_BACK_ABROAD = re.compile(
    r"\b(?:nicht|wenn|sobald|falls|pas|si|cuando|quando|não|non|niet|если|не)\b", re.IGNORECASE
)
# "Opening the plan now" announces, and "Opening hours are nine to five" does not.
_STATES = re.compile(r"\b(?:is|are|was|were|has|have|can|may|takes?|costs?|requires?|gives?|means|done|\w+ed)\b")
_NO_ACT = re.compile(r": \w|\A\w++ \d|\blooking (?:good|great|fine|forward)", re.IGNORECASE)
"""A label with its value, as in "Running total: 42", or an idiom."""
_IN_A_MOMENT = re.compile(r"\W*+(?:next step:|(?:one|just a) (?:moment|second) while I) \w", re.IGNORECASE)

_USED = (
    r"(?:\bI(?:['’]ve| have)?(?: just| already)? (?:ran|run|used|called|executed|invoked|queried|performed|did"
    r"|\w+ed (?:\w+ ){0,3}(?:with|using|via))|\baccording to|\b(?:results?|output) (?:of|from)|\bbased on"
    r"|\bafter (?:running|calling|using)(?=[^.\n]{1,80}, I (?!will|would|could))"
    r"|\b(?:using|with|via)(?= [^,\n]{1,80}, I (?:found|\w+ed)\b)"
    r"|\bich habe(?: mit)?|\bj['’]ai \w+"
    r"|\bhe (?:usado|ejecutado|utilizado)|\b(?:usé|ejecuté)"
    r"|我(?:已经?|刚才?)?(?:(?:调用|使用|运行|执行)了|(?:用|通过)(?=.{1,80}[了过])))"
)
_NAME = r"(?:the |an? |my |tool |das tool )*[`*\"']*([\w.\-]*\w)"
_CLAIM = re.compile(
    rf"{_USED} ?{_NAME}|\b([\w.\-]++)[`*]*(?: tool| results?)?"
    r"(?: (?:returned|showed|shows?|found)\b| ?[をで].{0,10}ました)",
    re.IGNORECASE | re.ASCII,
)
_DID = re.compile(r"\bI(?:['’]ve| have)?(?: just| already| successfully)? (\w+ed|sent|ran|wrote|written)\b")
_IRREGULAR = {"sent": "send", "ran": "run", "wrote": "write", "written": "write"}


def announces(text: str, tools: Toolset) -> bool:
    """Whether the last sentence says what the model will do next."""
    last = _SENTENCE_END.split(text.rstrip()[-_TAIL:])[-1].strip()
    if defers(last):
        return False
    # In any language, a colon at the very end leads to something that never came.
    if last.rstrip("*").endswith((":", "：")) or _WILL_ACT.match(last) or _IN_A_MOMENT.match(last):
        return True
    if hesitates(last):
        return False
    if _WILL_ACT_ABROAD.search(last):
        return not _HOLDS_BACK_ABROAD.search(last)
    return says_it_acts(last, tools) and not (_STATES.search(last) or _NO_ACT.search(last))


def claimed_tool(text: str, context: LayerContext) -> str | None:
    """A tool that the reply says was used, and that the history shows no use of."""
    if context.request.remote_history:
        return None
    text, history = text[:_LONGEST_READ], context.history.follow("used-tools", None, _Used)
    for name in context.tools:
        if "_" in name:  # "my web search shows" speaks of `web_search`
            text = text.replace(name.replace("_", " "), name)
    named = [found[1] or found[2] for found in _CLAIM.finditer(text)]
    if not history.any_call:
        # Where nothing at all has been called, "I searched" is a claim on `web_search`.
        verbs = {
            stem for verb in _DID.findall(text) for stem in (_IRREGULAR.get(verb), verb[:-1], verb[:-2], verb[:-3])
        }
        named += (name for name in context.tools if not verbs.isdisjoint(name.lower().split("_")))
    return next((name for name in named if name in context.tools and not history.shows(name)), None)


class _Used:
    def __init__(self) -> None:
        self.any_call = False
        self._names: set[str] = set()

    def feed(self, event: Event) -> None:
        # A call that was kept as text counts even if its result is not marked as one.
        calls = [*event.message.calls, *(step.call for step in event.steps), *guess_calls(event.reply or "")[1]]
        self._names.update(call.name for call in calls)
        self.any_call = self.any_call or bool(calls or event.message.hosted)

    def shows(self, name: str) -> bool:
        return name in self._names
