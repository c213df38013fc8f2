"""What search needs to know of one skill. It is worked out once, and kept across reloads."""

from collections import Counter
from hashlib import sha256

from msgspec import Struct

from terret.core.jsontext import dumps
from terret.policy.library.skill import Skill
from terret.policy.library.words import language_of, phrase_of, terms_of, words_of

NAME_WEIGHT = 2


class Profile(Struct, frozen=True):
    skill: Skill
    digest: bytes
    language: str
    counts: Counter[str]
    name_terms: frozenset[str]
    requires: dict[str, str]
    """Each phrase in the form that is searched for, and as it was written."""
    vetoes: dict[str, str]
    errors: dict[str, str]


def profile_of(skill: Skill) -> Profile:
    words = words_of(" ".join((skill.description, *skill.requires)))
    language = language_of(words)
    name = terms_of(words_of(skill.name), language)
    requires, vetoes, errors = (
        {phrase_of(words_of(phrase), language): phrase for phrase in phrases}
        for phrases in (skill.requires, skill.vetoes, skill.errors)
    )
    counts = Counter(name * NAME_WEIGHT + terms_of(words, language))
    return Profile(skill, sha256(dumps(skill)).digest(), language, counts, frozenset(name), requires, vetoes, errors)
