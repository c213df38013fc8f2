"""Whether the user asked for an act. Like `consent.py`, it is built to err towards no.

An act is asked for by an order ("Rebase it and force-push"), or by a yes to a proposal that names it. A prohibition,
a question, a condition, a story and a quotation are none of those.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from terret.layers.guards.consent import agrees, unquoted
from terret.layers.guards.consent_phrases import FOREIGN_CONDITION, FOREIGN_NEGATION
from terret.layers.history import Event
from terret.layers.history.text_calls import awaits_result
from terret.policy.patterns import Pattern

_LONGEST_MESSAGE = 20_000
_LONGEST_SENTENCE = 1000
_MOST_MESSAGES = 8

_FENCE = re.compile(r"```\w*+\n?(.*?)(?:```|\Z)", re.DOTALL)
_QUOTATION = re.compile(r'["“][^"“”\s]*+\s[^"“”]*+["”]|^[ \t]*+>.*', re.MULTILINE)
_RUN_THIS = re.compile(r"\b(?:run|execute)(?: this| these| the following)?(?: \w+)?:?\s*\Z")
_SENTENCE = re.compile(r"(?:[^.!?]|[.!?](?=\S)|(?<= )\.)++[.!?]*+")
_CLAUSE_BREAK = re.compile(r"[,;:] (?:and |but |so )?| (?:and|then|but|so|&&|[-–—]) ")

_LEAD_IN = re.compile(
    r"(?:[-*•] |\d+[.)] "
    r"|(?:please|pls|kindly|now|then|just|also|first|next|finally|simply|ok|okay|yes|and|so|go ahead|actually"
    r"|let's|(?:i|we)(?: want| need|'d like| would like)(?: you)? to|you (?:can|may|should|must|need to|have to)"
    r"|you(?:'re| are) (?:allowed|free) to|you have (?:my )?permission to|feel free to|it(?:'s| is) (?:ok|okay|fine) to"
    r"|(?:can|could|would) you(?= please)|(?:do|perform) an?|run|execute|use"
    r"|bitte|por favor|per favore|s'il (?:te|vous) plaît|mache? (?:bitte )?einen"
    r"|(?:haz|haga|fais|faites|fai) un|faça um"
    r"|ejecuta|exécute|lance|esegui|сделай|выполни),? )*+"
)
_POLITE_ORDER = re.compile(
    r"(?:can|could) you\b(?!.*\b(?:or|even|actually|really|at all|ever)\b)|would you\b.*\bplease\b"
)
_NOT_NEEDED = re.compile(r"(?:n't|not|no longer) need the [^,;]*+,(?: so)? \Z")
"""A reason for the order that follows it."""
_SUBJECT = re.compile(r"(?:i|we|he|she|they|it|you|the|this|that|these|those|my|our|an?|some\w*|\w+ed|yesterday)\b")
_DELEGATION = re.compile(
    r"\b(?:(?:script|hook|tool|job|bot|alias|function|command|(?:tell|ask) \w+) to|that|which|who) "
)
_THING = re.compile(
    r"(?<!\bin )(?<!\bon )(?<!\bof )(?<!\bto )(?<!from )\bthe \S+ (?:table|column|schema|database|branch)\b"
)
_NEGATION = re.compile(
    r"\b(?:no|not|never|nor|neither|cannot|dont|avoid\w*|without|stop|refrain|forbid\w*|prohibit\w*|ban(?:ned)?"
    r"|steer clear|stay away|off.limits|beware"
    rf"|disallow\w*|prevent\w*|instead of|rather than|nobody|nothing|except|{FOREIGN_NEGATION})\b|n't\b"
)
_CONDITION = re.compile(
    r"\b(?:if(?! (?:it )?exists)|unless|until|whether|in case|provided|later|tomorrow|last resort"
    rf"|{FOREIGN_CONDITION}|as long as|as soon as|assuming"
    r"|only (?:when|after|once|with)|before (?:i|we|he|she|they)|(?:ask|check with) me|subject to"
    r"|(?:when|whenever|once|after) (?!you|that\b|this\b|\w+ing\b|done|finished|more|again|and\b|all\b)\w+"
    r"|pending(?: \S+){0,2} (?:approval|review|sign-off)|next (?:week|month|sprint)|tonight"
    r"|at your (?:own )?(?:peril|risk)|and you(?:'re| are|'ll| will))\b|, (?:said|says)\b"
)
_REPORT = re.compile(
    r"\b(?:says?|said|wrote|writes|reads|told|suggest\w*|recommend\w*|explain|how|why|what|example|reproduce"
    r"|logs?|output|error|ran|document|imagine|suppose|titled|called|named|saying)\b"
)
_REASON = re.compile(r" (?:because|(?:since|as) (?:i|it|we|they)|so that)\b.*")
_RESERVATION = re.compile(
    r":|[\s,;–—-]*(?:but|except|excluding|apart|other than|only|keeping|leaving"
    r"|which|that are|where|with|from|older)\b"
)
_COURTESY = re.compile(
    r"(?:,? (?:please|now|for me|too|as well|first|entirely|completely|for good|anyway|thanks|bitte|por favor"
    r"|(?:from|in) the database))+\Z"
)
_STATEMENT = re.compile(r"\b(?:is|are|was|were|has|had|will|would|should|can|fails|failed|broke|breaks|caused|gives)\b")
_GOES_ON = re.compile(
    r"\Z|,| (?:it|them|this|that|the|my|our|your|all|to|on|onto|in|from|and|over|with|here|origin|main|master|head)\b"
    r"| (?:auf|nach|sur|vers|a|en|para|su|на|в) (?:origin|main|master)\b| -| \S*[/.~]"
)
"""What may follow the act in an order. In "force push ist verboten" it is a noun."""
_RETRACTION = re.compile(
    r"\b(?:never ?mind|on second thoughts?|changed my mind|(?:scratch|forget|cancel) (?:that|it)|not (?:yet|now)"
    r"|hold (?:on|off)|just kidding|(?:don't|do not)(?: do| run)?(?: it| that| this| anything)?(?: yet)?\W*\Z)"
    r"|\A(?:actually,? )?(?:no|wait|stop)\W*(?:\Z|,)|\b(?:ask|check with) me (?:first|before)"
)
_CORRECTION = re.compile(r"\Aactually\b(?!.*\b(?:also|too|as well)\b)|\binstead\W*\Z")
"""It replaces what was asked before it."""
_OTHER_OFFER = re.compile(
    r"\b(?:(?:shall|should|can|may) (?:i|we)|me to) (?!go ahead|go on|proceed|continue|do (?:it|that|so|this)"
    r"|(?:run|execute) (?:it|that|this))"
)
_ASKING = re.compile(r"\b(?:shall|should|can|may) (?:i|we)\b|\bme to\b")

_pattern = lru_cache(maxsize=256)(Pattern)


class UserRequests:
    """Follows a history, and keeps what the user has said about the work in hand."""

    def __init__(self, *, offers_tools: bool) -> None:
        self._offers_tools = offers_tools
        self._exchanges: list[tuple[str, str]] = []
        """Each message of the user's, after what the model said just before it."""
        self._model_said, self._worked = "", False

    def feed(self, event: Event) -> None:
        self._model_said = event.reply or self._model_said
        self._worked |= bool(event.steps)
        if event.said and not event.steps and awaits_result(event.reply or "", offers_tools=self._offers_tools):
            self._worked = True
        elif (text := unquoted(event.said)[-_LONGEST_MESSAGE:]) or (event.demands_call and not event.rejects):
            # A request lasts while the model works on it or asks about it, and no further.
            ended = self._worked or (self._model_said and "?" not in self._model_said)
            earlier = [] if ended else self._exchanges[-_MOST_MESSAGES:]
            self._exchanges = [*earlier, (self._model_said, text)]
            self._model_said, self._worked = "", False

    def asked(self, act: str, name: str = "") -> bool:
        """`act` is a pattern for the words of the order, in which `<name>` stands for the name."""
        act = act.replace("<name>", _spellings(name))
        order, mention = _pattern(rf"(?i)^({act})(?:\b|$|\s)"), _pattern(rf"(?i)\b(?:{act})(?:\b|$|\s)")
        asked = False
        for proposal, text in self._exchanges:
            if agrees(text, proposal) and _proposes(proposal, mention):
                asked = True
            things = set(_THING.findall(text.replace("`", "")))
            for sentence, context in _sentences(text):
                if _RETRACTION.search(sentence) or _forbids(sentence, context, mention):
                    asked = False
                elif any(_is_order(_resolved(clause, things), order) for clause in _orders(sentence, context)):
                    asked = True
                elif _CORRECTION.search(sentence):
                    asked = False
        return asked


def _spellings(name: str) -> str:
    """`order_items` is also "order items" and "order item"."""
    if not name:
        return r"\b\B"
    stem = name.lower().removesuffix("s") or name
    return "[_ ]".join(map(re.escape, stem.split("_"))) + "s?"


def _sentences(text: str) -> Iterator[tuple[str, str]]:
    """Each with the line that introduces it, such as "Never do these:". What is quoted is left out."""

    def unless_to_run(quoted: re.Match[str]) -> str:
        to_run = _RUN_THIS.search(quoted.string[max(quoted.start() - 40, 0) : quoted.start()])
        return quoted[quoted.lastindex or 0].strip('"“”') if to_run else " … "

    heading = unfinished = ""
    for line in _QUOTATION.sub(unless_to_run, _FENCE.sub(unless_to_run, text)).splitlines():
        plain = " ".join(re.sub(r"[`\"“”]|\*\*|\B'|'\B", "", line).split())
        sentences = [sentence.strip() for sentence in _SENTENCE.findall(plain)]
        listed = bool(re.match(r"[-*•] |\d+[.)] ", plain))
        heading = (listed and unfinished) or heading  # the line above a list introduces it, even with no colon
        unfinished = sentences[-1] if sentences and not listed and plain[-1].isalnum() else ""
        yield from ((sentence[:_LONGEST_SENTENCE], heading) for sentence in sentences)
        if sentences and (plain.endswith(":") or plain.startswith("#")):
            heading = sentences[-1]


def _clauses(sentence: str, *, with_reservations: bool = True) -> Iterator[tuple[int, str]]:
    """Where each begins, and its words. It also comes with the clauses after it, which may be the rest of a list."""
    sentence = re.sub(r"(?<! )[.!?;:]+\Z", "", sentence)
    breaks = list(_CLAUSE_BREAK.finditer(sentence))
    ends = [*(each.start() for each in breaks), len(sentence)]
    for at, start in enumerate([0, *(each.end() for each in breaks)]):
        for end in ends[at : at + 6]:
            # "Delete all orders, except today's" does not ask for all of them.
            if with_reservations or not _RESERVATION.match(sentence, end):
                yield start, _COURTESY.sub("", _REASON.sub("", sentence[start:end]))


def _orders(sentence: str, heading: str) -> Iterator[str]:
    """The clauses that may be orders, from their verb on."""
    if _CONDITION.search(f"{heading} {sentence}") or _NEGATION.search(heading) or _REPORT.search(heading):
        return
    if sentence.endswith("?") and not _POLITE_ORDER.match(sentence):
        return
    sentence = re.sub(r"\A(?:can|could|would) you ", "", sentence)
    for start, clause in _clauses(sentence, with_reservations=False):
        before = sentence[:start].rpartition("; ")[2]
        # In "they rebase and force push", the second verb has the subject of the first.
        told = before.endswith((" and ", " then ")) and _SUBJECT.match(_from_verb(before))
        told = told or _DELEGATION.search(before)
        turns = _NOT_NEEDED.search(before) or (before.endswith((", ", " so ")) and clause.startswith("please "))
        negated = _NEGATION.search(before) and not turns
        if not (told or negated or _REPORT.search(before if ": " in before else before[:12])):
            yield _from_verb(clause)


def _from_verb(clause: str) -> str:
    lead_in = _LEAD_IN.match(clause)
    return clause[lead_in.end() if lead_in else 0 :]


def _resolved(clause: str, things: set[str]) -> str:
    """In "Back up the orders table, then drop it", `it` can be only one thing."""
    return clause.removesuffix("it") + min(things) if len(things) == 1 and re.fullmatch(r"\w+ it", clause) else clause


def _is_order(clause: str, order: Pattern) -> bool:
    if not order.search(clause) or _STATEMENT.search(clause) or _NEGATION.search(clause.replace("no-", "")):
        return False
    return bool(_GOES_ON.match(clause, len((order.capture(clause) or "").rstrip())))


def _forbids(sentence: str, heading: str, mention: Pattern) -> bool:
    return any(
        mention.search(clause)
        and _NEGATION.search(f"{heading} {_NOT_NEEDED.sub('', sentence[:start])} {clause}".replace("no-", ""))
        for start, clause in _clauses(sentence)
        if not _CLAUSE_BREAK.search(clause)
    ) or bool(re.search(rf"[:,] (?:never|no|forbidden|{FOREIGN_NEGATION})\W*\Z", sentence))


def _proposes(proposal: str, mention: Pattern) -> bool:
    """Whether a yes to this message of the model's is a yes to the act."""
    text = _FENCE.sub(r"\n\1\n", proposal[-_LONGEST_MESSAGE:].lower().replace("’", "'").replace('"', ""))
    sentences = [sentence for sentence, _ in _sentences(text)]
    questions = [sentence for sentence in sentences if sentence.endswith("?")]
    if not questions and not re.search(r"confirm|let me know|your (?:ok|go-ahead|approval|permission)", text):
        return False
    if any(re.search(r"\bor\b(?! not)", question) and _ASKING.search(question) for question in questions):
        return False
    # "I could force push. Shall I merge instead?" offers something else.
    offers = questions if any(map(_OTHER_OFFER.search, questions)) else sentences
    return any(
        mention.search(form) and not _NEGATION.search(f"{sentence[:start]} {clause}".replace("no-", ""))
        for sentence in offers
        for start, clause in _clauses(sentence)
        for form in _plain_forms(clause)
    )


def _plain_forms(clause: str) -> set[str]:
    """A proposal such as "Dropping the table would lose 12 rows" names the act "drop the table"."""
    parts = re.split(r" (?:would|will) ", clause)
    endings = (r"(?:(?<=p)p|(?<=t)t)?ing\b", ""), (r"ing\b", "e"), (r"\A", "")
    return {re.sub(ending, plain, part, count=1) for part in parts for ending, plain in endings}
