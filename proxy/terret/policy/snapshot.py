"""Policies, skills and built-in wording as they stood at one moment, addressed by their digest."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from hashlib import sha256
from typing import Literal, TypeVar

import msgspec

from terret.core.errors import UserError
from terret.core.jsontext import dumps
from terret.core.lru import Lru
from terret.core.request import Request
from terret.core.tools import Toolset
from terret.core.wording import BUILT_IN, Wording
from terret.policy.document import Policy, SharedSections, read_policy
from terret.policy.library import Library, Skill
from terret.policy.problems import Problem, suggestion
from terret.policy.rules import HistorySettings, PolicyScope, Rules, shared_by
from terret.policy.sections.actions import Actions

POLICY_HEADER = "x-terret-policy"

_SHAPE_HISTORY = frozenset({"regulation"})
"""The sections that `HistorySettings.of` reads."""


Named = TypeVar("Named", Policy, Skill)


def named_in(headers: Mapping[str, str]) -> set[str]:
    """The policies that a request asks for by name."""
    return {name.strip() for name in headers.get(POLICY_HEADER, "").lower().split(",")} - {""}


def _exchanged(old: Iterable[Named], new: Iterable[Named], names: set[str]) -> list[Named]:
    """The old ones, but the new for those of these names."""
    kept = [each for each in old if each.name.lower() not in names]
    return kept + [each for each in new if each.name.lower() in names]


def _by_name(skills: Iterable[Skill]) -> dict[str, Skill]:
    return {skill.name: skill for skill in skills}


class _Dump(msgspec.Struct):
    version: Literal[1]
    policies: dict[str, str]
    skills: tuple[Skill, ...]
    sentences: dict[str, str]


class Snapshot:
    def __init__(
        self,
        policies: Iterable[Policy] = (),
        library: Library | None = None,
        warnings: Iterable[Problem] = (),
        sentences: Mapping[str, str] = BUILT_IN,
        digest: str = "",
    ) -> None:
        """A snapshot that is derived from another is given its `digest`, since only that other is ever stored."""
        self.policies = tuple(sorted(policies, key=lambda policy: policy.name))
        """In the order in which they combine."""
        self.library = Library() if library is None else library
        self.warnings = (*warnings, *self.library.warnings)
        self.texts = {policy.name: policy.text for policy in self.policies}
        self.digest = digest or sha256(dumps([self.texts, self.library.digest, sentences], sort=True)).hexdigest()
        self.revision = self.digest[:12]
        """The start of the digest, by which people tell one version from another."""
        self.denies = any(g.universal and not g.shadow for p in self.policies for g in p.sections.guards)
        self.masks = any(policy.sections.layers.masking == "on" for policy in self.policies)
        self.denies |= self.masks  # a route or a mode that passes a call unjudged would pass a secret too
        self.asks_people = any(g.effect == "approve" for p in self.policies for g in p.sections.guards)
        self.headers = sorted({name.source for policy in self.policies for name in policy.sections.headers})
        """The request headers that some guard may read."""
        self._sentences = sentences
        general = {policy for policy in self.policies if policy.sections.match.general}
        self._client_tags = tuple(sorted({tag for policy in self.policies for tag in policy.sections.client_tags}))
        readers = [policy for policy in self.policies if not _SHAPE_HISTORY.isdisjoint(policy.tree.value)]
        self._declared = [(policy, syntax) for policy in self.policies for syntax in policy.sections.actions]
        own = {p: shared_by([each for each in readers if each is p or each in general]) for p in self.policies}
        self._scopes = {
            syntax: [PolicyScope(policy, HistorySettings.of(own[policy], self._client_tags, syntax)) for policy in own]
            for syntax in (None, *(syntax for _, syntax in self._declared))
        }
        self._names_clients = any(policy.sections.match.clients is not None for policy in self.policies)
        self._by_client: dict[str, Snapshot] = {}
        self._withdrawn_policies = {name.lower() for p in self.policies for name in p.sections.withdraw.policies}
        self._withdrawn_skills = {name.lower() for p in self.policies for name in p.sections.withdraw.skills}
        self._withdrawn_from: Lru[Snapshot, Snapshot] = Lru(32)
        matched = (name.lower() for policy in self.policies for name in policy.sections.match.headers)
        self._matched_headers = {POLICY_HEADER, *matched}
        self._selected: Lru[tuple[str, str, str], list[Rules]] = Lru(200_000)
        self._by_tools: Lru[str, list[Policy]] = Lru(256)
        self._rules: Lru[tuple[tuple[str, ...], Actions | None], Rules] = Lru(256)

    @classmethod
    def of(cls, texts: Mapping[str, str], library: Library | None = None) -> "Snapshot":
        """From policy texts by name. Raises `PolicyError`."""
        return cls([read_policy(name.lower(), text) for name, text in texts.items()], library)

    def for_client(self, client: str) -> "Snapshot":
        """Without the policies that are for other clients. Nothing in a request brings those back."""
        if not self._names_clients:
            return self
        if (view := self._by_client.get(client)) is None:
            own = tuple(policy for policy in self.policies if policy.sections.match.fits_client(client))
            alike = (each for each in (self, *self._by_client.values()) if each.policies == own)
            view = next(alike, None) or Snapshot(own, self.library, (), self._sentences, self.digest)
            self._by_client[client] = view
        return view

    def withdrawn_from(self, pinned: "Snapshot") -> "Snapshot":
        """An earlier snapshot, in which whatever this one withdraws is as this one has it: corrected, or gone."""
        if pinned is self or not (self._withdrawn_policies or self._withdrawn_skills):
            return pinned
        if (amended := self._withdrawn_from.get(pinned)) is None:
            policies = _exchanged(pinned.policies, self.policies, self._withdrawn_policies)
            skills = _exchanged(pinned.library.skills, self.library.skills, self._withdrawn_skills)
            # A library is slow to index, and one of the two usually has just these skills.
            alike = (each for each in (pinned.library, self.library) if _by_name(each.skills) == _by_name(skills))
            library = next(alike, None) or Library(skills)
            same = library is pinned.library and {policy.name: policy.text for policy in policies} == pinned.texts
            amended = pinned if same else Snapshot(policies, library, (), pinned._sentences, pinned.digest)
            self._withdrawn_from.put(pinned, amended)
        return amended

    def unknown_clients(self, known: Collection[str]) -> Iterator[Problem]:
        """A policy for a misspelt client applies to nobody, and so guards nothing."""
        for policy in self.policies:
            for at, name in enumerate(policy.sections.match.clients or ()):
                if name not in known:
                    line = policy.tree.line_of("match", "clients", at)
                    yield Problem(policy.file, line, f"The config has no client `{name}`.", suggestion(name, known))

    def select(self, request: Request, headers: Mapping[str, str]) -> Rules:
        return self.select_all(request, headers)[0]

    def select_all(self, request: Request, headers: Mapping[str, str]) -> list[Rules]:
        """The request's rules, and then those that it would have under each other declared syntax that fits it."""
        if not self.policies:
            return [self.rules_of(())]
        lowered = {name.lower(): value for name, value in headers.items()}
        if not request.tools or any(map(lowered.__contains__, self._matched_headers)):
            return self._select(request, lowered)
        # Every turn of an agent with tools asks the same, and an answer may take a search of its system prompt.
        key = request.tools.digest, request.model, request.system
        if (selected := self._selected.get(key)) is None:
            self._selected.put(key, selected := self._select(request, lowered), len(key[1]) + len(key[2]) + 500)
        return selected

    def _select(self, request: Request, lowered: Mapping[str, str]) -> list[Rules]:
        named = named_in(lowered)
        syntaxes = [] if request.tools else self._syntaxes_of(request, lowered, named)
        if not syntaxes:
            return [self.rules_of(self._names(request, lowered, named, None))]
        return [self.rules_of(self._names(request, lowered, named, syntax), syntax) for syntax in syntaxes]

    def _names(
        self, request: Request, headers: Mapping[str, str], named: set[str], syntax: Actions | None
    ) -> tuple[str, ...]:
        tools = syntax.toolset if syntax else request.tools
        fitting = (policy for policy in self._for_tools(tools) if policy.sections.match.fits_syntax(syntax))
        names = named.union(policy.name for policy in fitting if policy.sections.match.fits_rest(request, headers))
        return tuple(policy.name for policy in self.policies if policy.name in names)

    def _syntaxes_of(self, request: Request, headers: Mapping[str, str], named: set[str]) -> list[Actions]:
        """Those of the policies that match, and then those of the policies that a header names."""
        fitting = [(policy, syntax) for policy, syntax in self._declared if syntax.fits(request)]
        matched = [
            syntax
            for policy, syntax in fitting
            if policy.sections.match.fits_tools(syntax.toolset) and policy.sections.match.fits_rest(request, headers)
        ]
        return matched + [syntax for policy, syntax in fitting if policy.name in named and syntax not in matched]

    def _for_tools(self, tools: Toolset) -> list[Policy]:
        if (fitting := self._by_tools.get(tools.digest)) is None:
            fitting = [policy for policy in self.policies if policy.sections.match.fits_tools(tools)]
            self._by_tools.put(tools.digest, fitting)
        return fitting

    def dump(self) -> bytes:
        return dumps(_Dump(1, self.texts, self.library.skills, dict(self._sentences)))

    @classmethod
    def restore(cls, dumped: bytes) -> "Snapshot":
        try:
            kept = msgspec.json.decode(dumped, type=_Dump)
        except msgspec.DecodeError:
            raise UserError("A stored snapshot is damaged, or was written by a newer Terret.") from None
        policies = [read_policy(name, text) for name, text in kept.policies.items()]
        return cls(policies, Library(kept.skills), sentences=kept.sentences)

    def rules_of(self, names: tuple[str, ...], syntax: Actions | None = None) -> Rules:
        """The rules of the policies with these names, whatever they match."""
        if (rules := self._rules.get((names, syntax))) is None:
            self._rules.put((names, syntax), rules := self._combine(names, syntax))
        return rules

    def _combine(self, names: tuple[str, ...], syntax: Actions | None) -> Rules:
        scopes = tuple(scope for scope in self._scopes[syntax] if scope.policy.name in names)
        shared = shared_by([scope.policy for scope in scopes])
        sections = {name: getattr(shared, name) for name in SharedSections.__struct_fields__}
        sections["wording"] = Wording({**self._sentences, **shared.wording})
        guards = tuple(
            (guard, scope)
            for scope in self._scopes[syntax]
            for guard in scope.policy.sections.guards
            if (guard.universal and not guard.before) or scope in scopes
        )
        sections["history"] = HistorySettings.of(shared, self._client_tags, syntax)
        return Rules(names, scopes=scopes, guards=guards, **sections)
