"""Which skills a message or an error calls for, and why the others are passed over."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import log

from terret.policy.library.index import Index, Mask
from terret.policy.library.profile import Profile
from terret.policy.library.skill import Skill
from terret.policy.library.words import phrase_of, terms_of, words_of
from terret.policy.patterns import Glob
from terret.policy.sections.skills import Skills

CANDIDATES = 16
NAMED_BONUS = 0.3
"""For a message that holds the whole of a skill's name, or a phrase that it requires."""
RUNNER_UP_SHARE = 0.7
"""A further skill must score this share of the best one's."""


@dataclass(frozen=True, slots=True)
class Match:
    skill: Skill
    score: float
    matched: tuple[str, ...]
    """The stems that it shares with the message, or the phrase that an error holds."""
    refusal: str = ""
    """Why it is not given. Empty if it is."""


@dataclass(frozen=True, slots=True)
class _Query:
    """A text as the skills of one language read it."""

    terms: frozenset[str]
    phrase: str

    def holds(self, phrases: dict[str, str]) -> str:
        return next((written for form, written in phrases.items() if form in self.phrase), "")


class Search:
    def __init__(self, profiles: Sequence[Profile]) -> None:
        self._profiles = profiles
        self._index = Index(profiles)
        self._languages = {profile.language for profile in profiles}
        self._tied: dict[str, list[int]] = defaultdict(list)
        self._by_error_word: dict[str, list[int]] = defaultdict(list)
        for number, profile in enumerate(profiles):
            for pattern in profile.skill.tools:
                self._tied[pattern].append(number)
            for phrase in profile.errors:
                self._by_error_word[max(phrase.split(), key=len)].append(number)
        self.knows_errors = bool(self._by_error_word)
        self._globs = {pattern: Glob(pattern) for pattern in self._tied}
        self._on_offer = lru_cache(maxsize=32)(self._mask)

    def for_message(self, text: str, tools: tuple[str, ...] | None, settings: Skills) -> list[Match]:
        """The best candidates, best first. With `tools` None, every skill's tools are taken to be on offer."""
        queries = self._queries(text)
        terms = frozenset[str]().union(*(query.terms for query in queries.values()))
        best = self._index.best(terms, self._on_offer(tools), CANDIDATES)
        matches = (
            _judged(self._profiles[n], score, queries[self._profiles[n].language], settings) for n, score in best
        )
        return _shortlisted(matches, settings)

    def lacking_tools(self, text: str, tools: tuple[str, ...], settings: Skills) -> list[Match]:
        """The candidates that `for_message` never saw, because their tools are not on offer."""
        return [
            replace(match, refusal=f"none of its tools is on offer: {', '.join(match.skill.tools)}")
            for match in self.for_message(text, None, settings)
            if match.skill.tools and not any(self._globs[p].matches(tool) for p in match.skill.tools for tool in tools)
        ]

    def for_error(self, text: str, tools: tuple[str, ...] | None, settings: Skills) -> list[Match]:
        """The skills that name a phrase of this error. A longer phrase says more, so it comes first."""
        queries, on_offer = self._queries(text), self._on_offer(tools)
        stems = {stem for query in queries.values() for stem in query.phrase.split()}
        matches = []
        for number in sorted({number for stem in stems for number in self._by_error_word.get(stem, ())}):
            profile = self._profiles[number]
            query = queries[profile.language]
            if on_offer[number] and (phrase := query.holds(profile.errors)):
                matches.append(Match(profile.skill, len(words_of(phrase)), (phrase,), _veto(profile, query)))
        return _shortlisted(matches, settings)

    def _queries(self, text: str) -> dict[str, _Query]:
        words = words_of(text)
        return {each: _Query(frozenset(terms_of(words, each)), phrase_of(words, each)) for each in self._languages}

    def _mask(self, tools: tuple[str, ...] | None) -> Mask:
        excluded: set[int] = set()
        if tools is not None:
            excluded.update(*self._tied.values())
            offered = (pattern for pattern, glob in self._globs.items() if any(map(glob.matches, tools)))
            excluded.difference_update(*(self._tied[pattern] for pattern in offered))
        return self._index.without(sorted(excluded))


def _judged(profile: Profile, bm25: float, query: _Query, settings: Skills) -> Match:
    # The longer a message, the more words it shares with a skill by chance.
    score = bm25 / (1 + 0.5 * log(max(1, len(query.terms))))
    matched = query.terms & profile.counts.keys()
    required = query.holds(profile.requires)
    named = bool(profile.name_terms) and profile.name_terms <= matched
    refusal = _veto(profile, query)
    if not refusal and profile.requires and not required:
        refusal = f"the message holds none of: {', '.join(profile.requires.values())}"
    elif not refusal and len(matched) < 2 and not (named or required):
        refusal = "one shared word is not enough"
    if named or required:
        score += NAMED_BONUS
    if not refusal and score < settings.threshold:
        refusal = f"it scores under the threshold of {settings.threshold:g}"
    return Match(profile.skill, score, tuple(sorted(matched)), refusal)


def _veto(profile: Profile, query: _Query) -> str:
    phrase = query.holds(profile.vetoes)
    return phrase and f'"{phrase}" vetoes it'


def _shortlisted(matches: Iterable[Match], settings: Skills) -> list[Match]:
    ranked: list[Match] = []
    chosen: list[Match] = []
    for match in sorted(matches, key=lambda match: -match.score):
        if match.refusal:
            ranked.append(match)
        elif chosen and (len(chosen) == settings.count or match.score < RUNNER_UP_SHARE * chosen[0].score):
            ranked.append(replace(match, refusal=f"{chosen[0].skill.name} fits better"))
        else:
            chosen.append(match)
            ranked.append(match)
    return ranked
