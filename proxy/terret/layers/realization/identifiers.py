"""Which arguments name something, such as an account, an id or an address, and whether a text gives one.

A value is an identifier by its field's name, by its schema's `format`, or by its shape, which holds in any language.
Text, commands, queries, quantities, dates and the schema's own options are the model's to write, and never count.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any, Literal, NamedTuple

from terret.core.cached_property import cached_property
from terret.layers.realization.coercion import Field
from terret.layers.realization.schema import SchemaPosition


def _words(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


_NAMING = _words(
    "id uuid guid arn sku isbn iban bic swift ssn account acct card wallet address addr street zip zipcode postcode "
    "email mail phone telephone mobile tel url uri endpoint webhook host hostname domain ip recipient receiver payee "
    "beneficiary sender cc bcc attendee user username login customer owner assignee contact channel password "
    "repo repository bucket database table cluster namespace server instance pid"
)
_SUFFIXES = _words("name number num no code ref reference key token value list")
_NUMBERED = _words(
    "order invoice ticket issue pr flight booking reservation confirmation tracking serial routing postal policy "
    "passport coupon promo api access"
)
"""These name something only before a suffix: `order_number` does, and `order` may be "desc"."""
_RECORDS = _NUMBERED | _words("transaction subscription shipment patient destination target ref reference")
"""With no suffix, these name something only if the value has a digit."""
_PATHS = _words("path file filename filepath dir directory folder")
_WRITTEN = _words(
    "text content body message description title subject summary note comment reason thought answer prompt input "
    "query q sql command cmd arg argv script source pattern regex expression string str patch diff "
    "amount price total size count limit offset date time timestamp at since until version model color colour encoding "
    "charset format codec algorithm cipher"
)
_MINTED = _words("idempotency nonce correlation trace")
_FORMATS = _words("email idn-email uuid uri url iri hostname idn-hostname ipv4 ipv6")
_STOCK = _words("default me self primary localhost")
_LONGEST = 300

_KEY_WORD = re.compile(r"[A-Z]{2,}s?(?![a-z])|[A-Z]?[a-z]+")
_EMAIL = re.compile(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+")
_URL = re.compile(r"[a-z][a-z0-9+]*://(?:www\.)?([^/?#:\s]+)(\S*)", re.IGNORECASE)
_ADDRESS = re.compile(rf"{_EMAIL.pattern}|{_URL.pattern}|\d{{1,3}}(?:\.\d{{1,3}}){{3}}|\+\d[\d ()-]{{6,}}", re.I)
_CODE = re.compile(r"(?=(?:\D*\d){4})#?[A-Za-z0-9]+(?:[-_][A-Za-z0-9]+| [A-Z]*\d[A-Z0-9]*)*")
_SHORT_CODE = re.compile(r"[A-Z]{1,5}\d{3}|[A-Z]{1,8}-\d{2,3}|[a-z]{2,6}_(?=[a-zA-Z]*\d+[a-zA-Z])[a-zA-Z\d]{4,}")
_WITH_DIGIT = re.compile(r"(?=.*\d)#?[\w-]{3,}")
_QUANTITY = re.compile(r"\d{4}-\d\d(?:-\d\d.*)?|\d\d?[-/.:]\d\d?(?:[-/.:]\d+)?|-?\d{1,6}(?:x\d+|[a-zA-Z]{0,3})")
_PREFIXED = re.compile(r"(\D+)(\d{3}.*)")
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\[nrt]")
_TOKEN = re.compile(r"[a-z]+|\d+(?:-\d+)*|[^\W_]")


class Identifier(NamedTuple):
    field: Field
    value: str | int
    kind: Literal["name", "path"]


def words_in(name: str) -> list[str]:
    """The words of `userId`, `user_id` or `user-id`."""
    return [word.lower() for word in _KEY_WORD.findall(name)]


def identifiers(value: Any, places: Sequence[SchemaPosition], field: Field = ()) -> Iterator[Identifier]:
    """Those in a call's arguments, at any depth. `places` is where the value stands in its schema."""
    if isinstance(value, dict | list):
        for step, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from identifiers(member, [child for place in places for child in place.child(step)], (*field, step))
    elif type(value) in (str, int) and len(str(value)) <= _LONGEST and str(value).lower() not in _STOCK:
        shapes = [shape for place in places for shape in place.shapes]
        nodes = [node for shape in shapes for _, node in shape.nodes]
        if any(shape.options for shape in shapes) or any(node.get("default") == value for node in nodes):
            return
        if any(str(node.get("format")) in _FORMATS for node in nodes):
            yield Identifier(field, value, "name")
        elif kind := _kind(value, field):
            yield Identifier(field, value, kind)


def _kind(value: str | int, field: Field) -> Literal["name", "path"] | None:
    words = [word for step in field if isinstance(step, str) for word in words_in(step) or [""]]
    if not words or _MINTED.intersection(words) or _numbers_its_item(value, field):
        return None
    suffixed = len(words) > 1 and _among(words[-1], _SUFFIXES)
    noun = words[-2] if suffixed else words[-1]
    if _among(noun, _NAMING) or (suffixed and noun in _NUMBERED):
        return "name"
    if noun in _RECORDS and _WITH_DIGIT.fullmatch(str(value)) and (noun != "target" or isinstance(value, str)):
        return "name"
    if isinstance(value, int) or _among(words[-1], _WRITTEN) or _QUANTITY.fullmatch(value):
        return None
    # `to` also takes a language or a currency, whose codes are short.
    if _ADDRESS.fullmatch(value) or (words == ["to"] and len(value) > 5):
        return "name"
    if _among(noun, _PATHS):
        return "path"
    return "name" if _CODE.fullmatch(value) or _SHORT_CODE.fullmatch(value) else None


def _among(word: str, nouns: frozenset[str]) -> bool:
    return not nouns.isdisjoint((word, word.removesuffix("s"), word.replace("sses", "ss")))


def _numbers_its_item(value: str | int, field: Field) -> bool:
    """A model that writes a list, such as a plan, numbers the items itself."""
    if len(field) < 2 or field[-1] != "id" or not isinstance(at := field[-2], int):
        return False
    return re.sub(r"^\D*", "", str(value)) in (str(at), str(at + 1))


def _tokens(text: str) -> list[str]:
    unescaped = _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else " ", text)
    return [token.replace("-", "") for token in _TOKEN.findall(unescaped.casefold())]


def bare(value: object) -> str:
    """The same for two ways of writing one identifier, which differ in case, spaces or punctuation."""
    return "".join(_tokens(str(value)))


class Mentions:
    """Texts in which to look for identifiers. They are read only when first asked about."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._texts = texts

    @cached_property
    def _index(self) -> tuple[str, frozenset[int]]:
        """The letters and digits alone, and the offsets at which a word or a number ends."""
        tokens = [token for text in self._texts for token in (*_tokens(text), "\n")]
        return "".join(tokens), frozenset(accumulate(map(len, tokens), initial=0))

    def has(self, value: object, *, as_ending: bool = False) -> bool:
        """Whether it stands there whole, and not as part of a longer word or number."""
        (text, edges), wanted = self._index, bare(value)
        at = text.find(wanted)
        while at >= 0 and not ((as_ending or at in edges) and at + len(wanted) in edges):
            at = text.find(wanted, at + 1)
        return at >= 0

    def gives(self, identifier: Identifier, manual: "Mentions") -> bool:
        """Whether it is there, or is put together from what is. `manual` is what the tool says of itself."""
        value = str(identifier.value).strip()
        if self.has(value):
            return True
        if identifier.kind == "path":
            return self.has(re.split(r"[/\\]", value.rstrip("/\\"))[-1].rsplit(".", 1)[0])
        if url := _URL.fullmatch(value):
            return all(map(self.has, [url[1], *re.findall(r"\d{3,}", url[2])]))
        if emails := _EMAIL.findall(value):
            return all(map(self.has, emails))
        if value.startswith("+"):  # a telephone number that gained its country's code
            return self.has(bare(value)[-9:], as_ending=True)
        numbers = re.findall(r"\d+", value)
        # An id or an address in a description is an example, which small models copy. A plain word is an option.
        if not numbers and manual.has(value):
            return True
        if (prefixed := _PREFIXED.fullmatch(value)) and manual.has(prefixed[1]) and self.has(prefixed[2]):
            return True
        # A postal address or a person's name may be reworded, but its numbers may not.
        words = re.findall(r"[^\W\d_]+", value)
        return " " in value and all(map(self.has, numbers)) and sum(map(self.has, words)) * 2 > len(words)
