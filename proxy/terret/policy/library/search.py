"""Which skills a message or an error calls for, and why the others are passed over."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from math import log, sqrt

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from terret.core.cached_property import cached_property
from terret.policy.library.bm25 import Index, Mask
from terret.policy.library.profile import Profile
from terret.policy.library.skill import Skill
from terret.policy.library.stopwords import COMMON_WORDS
from terret.policy.library.words import phrase_of, terms_of, words_of
from terret.policy.patterns import Glob
from terret.policy.sections.skills import Skills

CANDIDATES = 12
NAMED_BONUS = 0.3
"""For a message that holds the whole of a skill's name, or a phrase that it requires."""
RUNNER_UP_SHARE = 0.7
"""A further skill must score this share of the best one's."""
NEAR_ENOUGH = 3.0
"""The nearness that scores 1, in a library of up to `SMALL_LIBRARY` skills."""
SMALL_LIBRARY = 25
WORDS_SHARE = 0.1
"""What the score of shared words, up to 2, adds to the score of meaning."""

Tools = tuple[str, ...] | None
Nearness = NDArray[np.float32]
"""How near a message is to each skill in meaning, in standard deviations of unrelated texts."""


class SkillMatch(Struct, frozen=True):
    skill: Skill
    score: float
    matched: tuple[str, ...]
    """The stems that it shares with the message, or the phrase that an error holds."""
    refusal: str = ""
    """Why it is not given. Empty if it is."""
    meaning: float | None = None
    """The part of the score that comes from meaning, if that was searched."""

    @property
    def grounds(self) -> str:
        return ", ".join(self.matched if self.meaning is None else (f"meaning ({self.meaning:.2f})", *self.matched))


class _Query:
    """A text as the skills of one language read it."""

    def __init__(self, words: list[str], language: str) -> None:
        self._words, self._language = words, language

    @cached_property
    def terms(self) -> frozenset[str]:
        return frozenset(terms_of(set(self._words), self._language))

    @cached_property
    def phrase(self) -> str:
        return phrase_of(self._words, self._language)

    def holds(self, phrases: dict[str, str]) -> str:
        return next((written for form, written in phrases.items() if form in self.phrase), "")


class Search:
    """Where `tools` is None, every skill's tools are taken to be on offer."""

    def __init__(self, profiles: Sequence[Profile]) -> None:
        self._profiles = profiles
        self._common = frozenset(terms_of(COMMON_WORDS))
        self._index = Index(profiles, self._common)
        self._languages = {profile.language for profile in profiles}
        self._by_tool = _numbers_by(profile.skill.tools for profile in profiles)
        self._by_required_word = _numbers_by(map(_longest_word, profile.requires) for profile in profiles)
        self._by_error_word = _numbers_by(map(_longest_word, profile.errors) for profile in profiles)
        self._requiring = self._index.mask(self._by_required_word.values())
        self._globs = {pattern: Glob(pattern) for pattern in self._by_tool}
        self._on_offer = lru_cache(maxsize=32)(self._with_tools)
        self._possible = lru_cache(maxsize=64)(self._with_words)
        self.knows_errors = bool(self._by_error_word)

    def for_message(
        self, text: str, tools: Tools, settings: Skills, near: Nearness | None = None, *, explain: bool = False
    ) -> list[SkillMatch]:
        """The best candidates, best first. With `explain`, also the best of those that are ruled out unscored."""
        queries, (on_offer, all_require) = self._queries(text), self._on_offer(tools)
        required = _words_among(self._by_required_word, queries)
        if all_require and not (required or explain):
            return []
        terms = frozenset[str]().union(*(query.terms for query in queries.values()))
        possible = self._possible(tools, required)
        meanings = None if near is None else near / _near_enough(int(possible.sum()))
        best: dict[int, float] = {}
        for among in (possible, ~possible) if explain else (possible,):
            best |= self._index.best(terms, among, CANDIDATES)
            if meanings is not None:
                nearest = np.argsort(np.where(among, -meanings, np.inf), kind="stable")[:CANDIDATES]
                best = {number: 0.0 for number in nearest.tolist() if among[number]} | best
        matches = []
        for number, score in best.items():
            profile, meaning = self._profiles[number], None if meanings is None else float(meanings[number])
            match = self._judged(profile, score, meaning, queries[profile.language], settings)
            if explain and not on_offer[number]:
                match = replace(match, refusal=f"none of its tools is on offer: {', '.join(profile.skill.tools)}")
            matches.append(match)
        return _shortlisted(matches, settings)

    def for_error(self, text: str, tools: Tools, settings: Skills) -> list[SkillMatch]:
        """The skills that name a phrase of this error. A longer phrase says more, so it comes first."""
        queries, (on_offer, _) = self._queries(text), self._on_offer(tools)
        matches = []
        words = _words_among(self._by_error_word, queries)
        for number in sorted({number for word in words for number in self._by_error_word[word]}):
            profile = self._profiles[number]
            query = queries[profile.language]
            if on_offer[number] and (phrase := query.holds(profile.errors)):
                matches.append(SkillMatch(profile.skill, len(words_of(phrase)), (phrase,), _veto(profile, query)))
        return _shortlisted(matches, settings)

    def _queries(self, text: str) -> dict[str, _Query]:
        words = words_of(text)
        return {each: _Query(words, each) for each in self._languages}

    def _with_tools(self, tools: Tools) -> tuple[Mask, bool]:
        """The skills whose tools are on offer, and whether each of those requires a phrase."""
        offered = (p for p, glob in self._globs.items() if tools is None or any(map(glob.matches, tools)))
        mask = ~self._index.mask(self._by_tool.values()) | self._index.mask(self._by_tool[p] for p in offered)
        return mask, bool(self._requiring[mask].all())

    def _with_words(self, tools: Tools, words: frozenset[str]) -> Mask:
        """The skills on offer that require no phrase, or one with any of these words."""
        required = self._index.mask(self._by_required_word[word] for word in words)
        return self._on_offer(tools)[0] & (~self._requiring | required)

    def _judged(
        self, profile: Profile, bm25: float, meaning: float | None, query: _Query, settings: Skills
    ) -> SkillMatch:
        """Words alone may suffice. So may meaning, with a little help from any words."""
        matched = query.terms.intersection(profile.counts)
        required = query.holds(profile.requires)
        named = bool(required or (profile.name_terms and profile.name_terms <= matched))
        # The longer a message, the more words it shares with a skill by chance.
        score = bm25 / (1 + 0.5 * log(max(1, len(query.terms)))) + NAMED_BONUS * named
        telling = named or self._beyond_chance(profile, matched, query)
        if meaning is not None:
            enough = settings.threshold if telling and score >= settings.threshold else 0.0
            score = max(meaning + WORDS_SHARE * min(score, 2), enough)
        if profile.requires and not required:
            refusal = f"the message holds none of: {', '.join(profile.requires.values())}"
        elif meaning is None and not telling:
            refusal = "it shares too few telling words"
        else:
            refusal = f"it scores under {settings.threshold:g}" if score < settings.threshold else ""
        return SkillMatch(profile.skill, score, tuple(sorted(matched)), _veto(profile, query) or refusal, meaning)

    def _beyond_chance(self, profile: Profile, matched: frozenset[str], query: _Query) -> bool:
        """A word of the skill's name and one more; or three telling words; or two that are most of the message."""
        telling = matched - self._common
        if telling & profile.name_terms:
            return len(matched) >= 2
        return len(telling) >= 3 or (len(telling) == 2 and len(query.terms - self._common) <= 3)


def _near_enough(skills: int) -> float:
    """The more skills there are, the nearer one comes by chance: the largest of n normal draws is about √(2 ln n)."""
    return NEAR_ENOUGH + sqrt(2 * log(max(skills, SMALL_LIBRARY))) - sqrt(2 * log(SMALL_LIBRARY))


def _numbers_by(keys_of_each: Iterable[Iterable[str]]) -> dict[str, list[int]]:
    numbers: dict[str, list[int]] = {}
    for number, keys in enumerate(keys_of_each):
        for key in keys:
            numbers.setdefault(key, []).append(number)
    return numbers


def _longest_word(phrase: str) -> str:
    return max(phrase.split(), key=len)


def _words_among(by_word: dict[str, list[int]], queries: dict[str, _Query]) -> frozenset[str]:
    phrases = [query.phrase for query in queries.values()] if by_word else []
    return frozenset(by_word.keys() & " ".join(phrases).split())


def _veto(profile: Profile, query: _Query) -> str:
    phrase = query.holds(profile.vetoes)
    return phrase and f'"{phrase}" vetoes it'


def _shortlisted(matches: Iterable[SkillMatch], settings: Skills) -> list[SkillMatch]:
    ranked: list[SkillMatch] = []
    chosen: list[SkillMatch] = []
    for match in sorted(matches, key=lambda match: -match.score):
        if match.refusal:
            ranked.append(match)
        elif chosen and (len(chosen) == settings.count or match.score < RUNNER_UP_SHARE * chosen[0].score):
            ranked.append(replace(match, refusal=f"{chosen[0].skill.name} fits better"))
        else:
            chosen.append(match)
            ranked.append(match)
    return ranked
