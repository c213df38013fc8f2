"""Whether a reply agrees to what the model proposed. It reads words, not meaning, so it is built to err towards no.

Two rules hold.
1. Some clause must be an agreement and nothing else, or an order for the very act. A "yes" inside a story is neither.
2. Every other clause must be of a kind that holds nothing back. The weaker the agreement, the fewer the kinds.
"""

import math
import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from terret.core.cached_property import cached_property
from terret.core.client_text import split_blocks
from terret.core.jsontext import JsonObject
from terret.layers.facts import has_word
from terret.layers.guards import consent_phrases as phrases
from terret.policy.cel.values import as_text

_LONGEST_REPLY = 2000
"""A longer one is no yes, since a reservation could stand in the part that is not read."""
_LONGEST_PROPOSAL = 8000
_LONGEST_REMEMBERED = 24

_ANY_TAG = re.compile(r"<(/?)(?!(?:task|feedback|answer)>)([a-z][\w-]*+)(?:\s[^<>]*+)?>")
"""Some clients put the user's own words inside the few that are left out."""
_PASTED = re.compile(r"#+ \w+\.md\b|(?:observation|tool (?:result|output|response)|output|result|error|call id)s?:")
_QUOTED = re.compile(r"```.*?(?:```|\Z)|[\"“«`][^\"“”«»`]*+[\"”»`]|^[ \t]*+>[^\n]*+|:\n.*", re.DOTALL | re.MULTILINE)
# Each begins with plain letters and looks behind afterwards, which lets `re` skip to them.
_CONTRACTIONS = {
    r"can(?<=\bcan)(?:'?t|not)\b": "can not",
    r"won(?<=\bwon)'?t\b": "will not",
    r"let(?<=\blet)'?s\b": "let us",
    r"n't\b": " not",
    r"nt\b(?:(?<=\bdont)|(?<=\bdidnt)|(?<=\bdoesnt)|(?<=\bisnt)|(?<=ouldnt))": " not",
    r"'s\b(?:(?<=that's)|(?<=\bit's)|(?<=thing's)|(?<=there's)|(?<=what's))": " is",
    r"thats(?<=\bthats)\b": "that is",
    r"'m\b": " am",
    r"im(?<=\bim)\b": "i am",
    r"'re\b": " are",
    r"'ll\b": " will",
    r"'ve\b": " have",
    r"'d\b": " would",
}
_SENTENCE = re.compile(r"((?:[^.!?\n。！？]|\.(?=\d))++)([.!?。！？]*+)")
_CLAUSE_BREAK = re.compile(r",(?!\d)|[;，、—–()…]| - |(?<= )(?=but |because |since )")
_LEAD_IN = re.compile(rf"(?:(?:{phrases.COURTESY}|{phrases.INTENT}|also|yes|ok|okay|sure)(?: |\Z))*+")
_POLITE_ORDER = re.compile(
    r"(?:can|could|would|will) you (?:please |kindly |(?=(?:go ahead|proceed)(?:\Z| with| and)|.* please\Z))"
)
_GO_ON = re.compile(rf"{phrases.GO_ON}(?: (?:with|and|to))?(?: |\Z)")
_STATEMENT = re.compile(r"\b(?:is|are|was|were|has|had|will|would|failed|takes|costs|sounds|means|or)\b")
_FORBIDS = re.compile(r"(?:do not|never|not|no|nope|nah|under no)\b")
_DIVERTS = re.compile(r"\b(?:to|on|onto|in|into|at|from|for|with|using|via|use|as|half|part|other|another)\b")
_OPEN_QUESTION = re.compile(
    r"(?:(?:\A|[.!?:\n])\W*|\b(?:and|know|me|confirm) )(?:which|what|how many)\b|\b(?:provide|specify|choose)\b"
)
_AND_LATER = re.compile(r"(, and (?!i |we |do |go )[\w ]{0,60}?)(?:afterwards|after that)\b")
"""It puts off a further request, and not the act."""
_OFFERED_VERB = re.compile(r"\b(?:(?:shall|should|can|may) i|i (?:will|can)|(?:me|going|about|like|want) to) (\w+)")
_NUMBERS = {"both": 2, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "seven": 7, "eight": 8, "nine": 9}
_QUANTITY = re.compile(rf"(?<![\w#$.,-])(?:all|each|every|{'|'.join(_NUMBERS)}|\d{{1,3}})\b(?![.,]\d)")
_ON_PLURAL = re.compile(r"\b([a-z]+) (?:the|your|these|those) ([a-z]+s)\b")
_WORD = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d_]+")
_SUFFIX = re.compile(r"(?<=\w{3})(?:l?ations?|ments?|ions?|ings?|ed|es|al|e|s|y|ic)\Z")


class _Strength(IntEnum):
    NONE = 0
    COURTESY = 1
    NOD = 2
    YES = 3
    GO_AHEAD = 4


_PHRASES = [
    (strength, re.compile(rf"(?:{getattr(phrases, strength.name)})(?: |\Z)")) for strength in list(_Strength)[1:]
]


class _Clause(NamedTuple):
    text: str
    asks: bool
    reported: bool


def unquoted(message: str) -> str:
    """A user's message in lower case, without what may be pasted output or an unknown client's markup."""
    text = split_blocks(message.casefold().replace("’", "'"), _ANY_TAG)[0]
    text = re.sub(r"</?[a-z_]+>", "\n", text).strip()
    return "" if _PASTED.match(text) else text


def agrees(reply: str, proposal: str = "", *, tool: str = "", known: str = "") -> bool:
    """`tool` names the act beside the proposal. `known` has more words for its details, such as the call's values."""
    if len(text := unquoted(reply)) > _LONGEST_REPLY:
        return False
    topic, text = _Topic(proposal, tool, known), phrases.HARMLESS.sub(" ", _spelt_out(_QUOTED.sub(" ¤ ", text)))
    text = re.sub(r"\byes, please(?=[,.!]|\Z)", "yes please", topic.without_reasons(text))
    text = _AND_LATER.sub(r"\1", text)
    held = [found[0] for pattern in (phrases.HOLDS_BACK, phrases.TIME) for found in pattern.finditer(text)]
    if not all(map(topic.is_its_own, held)):
        return False
    clauses = list(_clauses(text))
    strengths = [_strength(clause, topic) for clause in clauses]
    best = max(strengths, default=_Strength.NONE)
    if best < _Strength.NOD:
        return False
    # "Yes, I see" may only acknowledge what was said.
    if best is _Strength.YES and re.search(
        r"\bi (?:have (?:seen|heard)|see|saw|know|understand|hear|heard|get|got|read)\b", text
    ):
        best = _Strength.NOD
    # In "It is not ideal, but go ahead", what comes first is conceded.
    pairs = list(zip(clauses, strengths, strict=True))
    start = next(
        (at for at, (each, strength) in enumerate(pairs) if each.text[:4] == "but " and strength > _Strength.NOD), 0
    )
    if any(not first and then.text.startswith(("then ", "and then ")) for (_, first), (then, _) in pairwise(pairs)):
        return False  # something else is to come first
    return not any(_holds_back(clause, best, topic) for clause, strength in pairs[start:] if not strength)


def covers_another(exchange: str, tool: str, args: JsonObject, earlier: Sequence[JsonObject]) -> bool:
    """Whether a yes covers one more call of a tool after these: the exchange names what is new in it, or so many."""
    differences = [[as_text(value) for key, value in args.items() if other.get(key) != value] for other in earlier]
    if not all(differences):
        return False
    return len(earlier) < _how_many(exchange, tool) or all(
        any(value and has_word(exchange, {value.lower().removeprefix("#")}) for value in values)
        for values in differences
    )


def speaks_of(exchange: str, tool: str) -> bool:
    """Whether a yes that one tool has used covers this one too: the exchange has its act, or what it acts on."""
    return not _words_for(tool).isdisjoint(_stems(exchange.casefold()))


def _how_many(exchange: str, tool: str) -> float:
    """From "cancel both" or "cancel your orders". Neither "you lose all your points" nor "all is correct" counts."""
    text, most = exchange[-_LONGEST_PROPOSAL:].casefold(), 1.0
    words, named = _words_for(tool), _stems(_spaced(tool))
    verbs, things = (words & _ANY_ACT) | _LIGHT | {"with"}, set(named[1:])
    for sentence, ending in _SENTENCE.findall(text):
        if "?" in ending or _OFFERED_VERB.search(sentence):
            plurals = (_stems(" ".join(pair)) for pair in _ON_PLURAL.findall(sentence))
            if any(pair[0] in _ANY_ACT and pair[-1:] == named[1:2] for pair in plurals):
                return math.inf
        for found in _QUANTITY.finditer(sentence):
            before = _stems(sentence[max(found.start() - 40, 0) : found.start()])
            after = _WORD.findall(sentence[found.end() : found.end() + 40])[:3]
            counted = not found[0].isdigit() or bool(re.match(r"(?: [a-z]+){1,3}s\b", sentence[found.end() :]))
            verb = next((word for word in reversed(before) if word not in _DETERMINERS), "")
            offered = "?" in ending or not words.isdisjoint(before)
            if counted and (verb in verbs or (offered and not things.isdisjoint(_stems(" ".join(after))))):
                number = next((word for word in (found[0], *after[:2]) if word in _NUMBERS or word.isdigit()), "")
                most = max(most, int(number) if number.isdigit() else _NUMBERS.get(number, math.inf))
    return most


def _spaced(tool: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", tool.rpartition("__")[2]).casefold()


def _words_for(tool: str) -> set[str]:
    named = _stems(_spaced(tool))
    return {*named}.union(*(act for act in _ACTS if act.intersection(named[:1]))) - _PLAIN.difference(_ANY_ACT)


def _spelt_out(text: str) -> str:
    for contraction, words in _CONTRACTIONS.items():
        text = re.sub(contraction, words, text)
    return re.sub(r"[*_~\ufe0f\U0001f3fb-\U0001f3ff]", " ", text)


def _clauses(text: str) -> Iterator[_Clause]:
    for sentence, ending in _SENTENCE.findall(text):
        parts = [part for each in _CLAUSE_BREAK.split(sentence) if (part := " ".join(each.split()))]
        reported = False
        for at, part in enumerate(parts):
            # In "Yes, go ahead, and how long will it take?" the question begins at the last clause.
            asked_later = any(map(phrases.OPENS_QUESTION.match, parts[at + 1 :]))
            marked = bool({"?", "？"} & set(ending)) and not asked_later
            yield _Clause(part, marked or bool(phrases.OPENS_QUESTION.match(part) and part != "why not"), reported)
            reported |= bool(phrases.REPORTS.search(part))


def _strength(clause: _Clause, topic: "_Topic") -> _Strength:
    text = clause.text.removeprefix("but ")
    if polite := _POLITE_ORDER.match(text):
        text = text[polite.end() :]
    if clause.reported or (clause.asks and not polite):
        return _Strength.NONE
    strength, at = _Strength.NONE, 0
    while found := [(match.end(), each) for each, pattern in _PHRASES if (match := pattern.match(text, at))]:
        at, strength = max(found)[0], max(strength, max(found)[1])
    if at == len(text):
        # "Please confirm" asks the model to do so.
        asks_back = "please confirm" in text or (polite and strength < _Strength.GO_AHEAD)
        return _Strength.NONE if asks_back else strength
    return _Strength.GO_AHEAD if topic.is_ordered(text) else _Strength.NONE


def _holds_back(clause: _Clause, agreement: _Strength, topic: "_Topic") -> bool:
    """Whether a clause that is no agreement undoes one."""
    text, weak = clause.text, agreement < _Strength.GO_AHEAD
    order = _from_verb(text)
    if agreement is _Strength.NOD or re.search(r"\bbut\b", text):
        return True
    # "Go ahead, should it fail to arrive" has only the form of a question.
    if clause.asks and not phrases.WHAT_FOLLOWS.match(text) and (weak or re.match(r"should (?!i|we)|were ", text)):
        return True
    if phrases.NEGATION.search(text):
        terse = len(text.split()) <= 4 or _FORBIDS.match(order)
        return bool(weak or terse or phrases.OF_CONSENT.search(text) or topic.names_act(text))
    if not text.isascii() and re.search(r"[^\W\da-zà-ÿ]", text):
        return True  # another script, whose reservations are not known
    if re.match(r"(?:please |i would )?also\b|and ", text) or phrases.IDENTIFIES.match(text):
        return False
    if clause.asks:  # "Can you put it on my other card?" is an order
        wish = re.match(r"(?:can|could|would|will) (?:you|we|i) ", text)
        return topic.is_altered(_from_verb(text[wish.end() :])) if wish else topic.has_new_number(_stems(text))
    aside = phrases.ASIDE.match(text) or (not weak and phrases.REMARK.match(text))
    return topic.is_altered(order) or not (aside or topic.is_restated(order) or topic.goes_with(order, weak=weak))


def _from_verb(clause: str) -> str:
    lead_in = _LEAD_IN.match(clause)
    return clause[lead_in.end() if lead_in else 0 :]


def _stems(text: str) -> list[str]:
    """Rough enough to make "cancellation" of "cancel". `45.00` and `45` are one number."""
    words = _WORD.findall(text.replace("non-", "non"))
    return [(_remembered_stem if len(word) <= _LONGEST_REMEMBERED else _stem)(word) for word in words]


def _stem(word: str) -> str:
    if word[0].isdigit():
        return re.sub(r"\.0+\Z", "", word.replace(",", ""))
    return _SUFFIX.sub("", word).rstrip("l") or "l"


_remembered_stem = lru_cache(maxsize=4096)(_stem)


_ACTS = [set(_stems(act)) for line in phrases.ACTS for act in line.split(",")]
_ANY_ACT = set[str]().union(*_ACTS)
_LIGHT, _PLAIN = set(_stems(phrases.LIGHT_VERBS)), set(_stems(phrases.PLAIN_WORDS))
_CALLS_OFF = set(_stems("cancel keep leave skip"))
_UNDOING = set(_stems("cancel return refund delete remove close drop unsubscribe deactivate"))
_ACQUIRING = set(_stems("order book reserve reservation purchase"))
_DETERMINERS = set(_stems("the these those your my them"))
_PRICE = set(_stems("charge fee cost price total difference"))


class _Topic:
    """What was proposed, as the words that a reply may use of it. Most replies are judged without them."""

    def __init__(self, proposal: str, tool: str, known: str) -> None:
        self._written, self._tool, self._details = proposal, tool, known

    @cached_property
    def _proposal(self) -> str:
        return _spelt_out(self._written[-_LONGEST_PROPOSAL:].casefold().replace("’", "'"))

    @cached_property
    def _said(self) -> set[str]:
        return {*_stems(self._proposal), *_stems(_spaced(self._tool))}

    @cached_property
    def _offered(self) -> set[str]:
        verbs = *_stems(" ".join(_OFFERED_VERB.findall(self._proposal))), *_stems(_spaced(self._tool))[:1]
        return set(verbs) - _PLAIN - _LIGHT

    @cached_property
    def _undoes(self) -> bool:
        return not _UNDOING.isdisjoint(self._offered & _ANY_ACT or self._said)

    @cached_property
    def _acts(self) -> set[str]:
        # "Shall I cancel your booking?" does not propose to book, nor "Cancellation is free. Shall I book?" to cancel.
        joined = set(_stems(" ".join(re.findall(r"\b(?:and|then) (\w+)", self._proposal))))
        acts = (self._said - (_ACQUIRING if self._undoes else _UNDOING - {"refund"})) | self._offered | joined
        return self._offered.union(*(act for act in _ACTS if act & acts)) - {"go", "proce", "confirm", "help", "know"}

    @cached_property
    def _known(self) -> set[str]:
        details = _stems(self._details[:_LONGEST_PROPOSAL].casefold())
        return self._said.union(self._acts, _PLAIN, _LIGHT, details, _PRICE if self._has_numbers else ())

    @cached_property
    def _has_numbers(self) -> bool:
        return any(word[0].isdigit() for word in self._said)

    def without_reasons(self, text: str) -> str:
        def unless_of_the_act(reason: re.Match[str]) -> str:
            return " " if self._undoes and not self.names_act(reason[0]) else reason[0]

        return phrases.UNWANTED.sub(unless_of_the_act, text)

    def is_its_own(self, words: str) -> bool:
        """In a yes to "Shall I pause it on Friday?", neither "pause" nor "Friday" holds anything back."""
        offered = words.isalpha() and set(_stems(words)) <= self._acts
        timed = phrases.TIME.fullmatch(words) or words in ("a minute", "a moment")
        return offered or bool(timed and words in self._proposal)

    def names_act(self, text: str) -> bool:
        return not self._acts.isdisjoint(_stems(text))

    def is_ordered(self, clause: str) -> bool:
        """Whether the clause is an order for the act, and adds next to nothing to it."""
        order = _from_verb(clause)
        go_on = _GO_ON.match(order)
        words = _stems(order := order[go_on.end() :] if go_on else order)
        if not words or _STATEMENT.search(order) or phrases.NEGATION.search(order) or re.search(r"[¤:=\[{]", order):
            return False
        verb, *rest = words
        if go_on and go_on[0].endswith(" and ") and verb not in self._acts | _LIGHT | _ANY_ACT:
            return False  # "Go ahead and list them"
        # A bare noun, as in "Refund policy" or "Order 7", is no order.
        imperative = re.match(r"\w+(?<!ed)(?<!ing)(?<!ion)(?:\Z| (?:it|them|th\w+|my|our|me|us|all|both|an?)\b)", order)
        if not (go_on or imperative or (order != clause and re.match(r"\w+(?<!ed)(?<!ing)\b", order))):
            return False
        if not self._acts & _ANY_ACT and not self._has_numbers and verb in _LIGHT | _ANY_ACT - _CALLS_OFF:
            return not _ANY_ACT.isdisjoint(words) and "me" not in rest  # the proposal does not say what the act is
        light = verb in _LIGHT and (self.names_act(order) or (bool(rest) and _PLAIN.issuperset(rest)))
        return bool(go_on or light or verb in self._acts) and not self._adds_to(words)

    def is_restated(self, clause: str) -> bool:
        """Whether it only repeats the proposal, or gives details that the proposal asked for."""
        words = _stems(phrases.SUITS.sub("", clause))
        repeats = not self._adds_to(words) and not re.match(r"(?:that|this|it) is\b|i (?:have|am)\b", clause)
        return repeats or bool(_OPEN_QUESTION.search(self._proposal))

    def goes_with(self, order: str, *, weak: bool) -> bool:
        """An order for the act may put it in words of its own. After a go-ahead, another act may follow."""
        verb, *rest = _stems(order) or [""]
        if _GO_ON.match(order) or verb in self._acts or re.fullmatch(r"get rid of it|\w+ it back", order):
            return True
        return verb in _LIGHT | _ANY_ACT and (not self._adds_to(rest) or (verb in _ANY_ACT and not weak))

    def is_altered(self, order: str) -> bool:
        """Whether an order that is not for the act calls it off, or gives it other details."""
        go_on = _GO_ON.match(order)
        if not (words := _stems(order := order[go_on.end() :] if go_on else order)):
            return False
        if words[0] in _CALLS_OFF - self._acts:
            return True
        if _OPEN_QUESTION.search(self._proposal):
            return False  # the details were asked for
        orders = go_on or words[0] in self._acts | _LIGHT or (words[0] in _ANY_ACT and " me " not in order)
        diverts = _DIVERTS.search(order) or (go_on and self._acts and (_ANY_ACT - self._acts).intersection(words))
        other_object = words[0] in self._acts and words[1:2] in (["the"], ["my"])
        return self.has_new_number(words) or bool(orders and (diverts or other_object) and self._adds_to(words))

    def _adds_to(self, words: list[str]) -> bool:
        telling = [word for word in words if word not in _PLAIN]
        if words[-2:] == ["to", "me"] and "to you" not in self._proposal:
            return True
        return self.has_new_number(words) or sum(word not in self._known for word in telling) * 4 > len(telling)

    def has_new_number(self, words: list[str]) -> bool:
        return self._has_numbers and any(word[0].isdigit() and word not in self._known for word in words)
