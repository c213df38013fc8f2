"""Edits, proposals and the record of a run. Plain data, written as JSON with msgspec."""

import re
from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import Literal, get_args

from msgspec import Struct, field
from msgspec.structs import replace

from terret.core.jsontext import JsonObject, dumps
from terret.offline.trajectories import TurnRef

Layer = Literal["contract", "skills", "steering", "realization", "rewrites", "guards", "regulation"]
Verdict = Literal["kept", "untested", "rejected"]
"""An untested edit does no harm in replay, which cannot show that it helps. It is written out like one that is kept."""
GroupKind = Literal["error", "rejected", "repair", "silent"]
"""A tool's error, a draft that Terret sent back, a repair, or episodes that failed with no error to show for it."""
Basis = Literal["errors", "rewards", "benchmark", ""]

_PLACES, _EPISODES = 12, 1000


class Edit(Struct, frozen=True, kw_only=True):
    """One small change. It becomes one policy file, one skill file, or both."""

    name: str
    """From `name_of`. It names the files."""
    layer: Layer
    kind: str
    """Such as `format`, `order`, `alias` or `correction`."""
    summary: str
    tool: str = ""
    """The tool whose calls it judges. If it is empty, the edit may step in anywhere."""
    other_tools: tuple[str, ...] = ()
    """Those that have the same fault."""
    policy: JsonObject = field(default_factory=dict)
    """The sections of a policy file, less `version`."""
    skill: str = ""
    """The text of a skill file."""
    source: Literal["miner", "proposer", "expert", "writer"] = "miner"
    file: str = ""
    """Its path in a writer's draft."""
    text: str = ""
    """The policy as that writer wrote it, with its comments."""
    plugins: dict[str, str] = field(default_factory=dict)
    """The writer's code that it needs, by file name."""
    quotes: tuple[str, ...] = ()
    """The sentences of a rule book that its guards enforce."""
    group: str = ""
    """The title of the group of failures that it answers, if it is known beforehand."""
    mined_from: tuple[str, ...] = ()
    """The tasks that its author saw. It must hold on others."""
    tried: int = 1
    """How many edits it was picked from, by which its p-value is multiplied."""
    seen: tuple[TurnRef, ...] = ()
    """The failures that it answers. This is all the evidence that a note can have."""

    @property
    def tools(self) -> tuple[str, ...]:
        return (self.tool, *self.other_tools) if self.tool else ()


class Evidence(Struct, frozen=True, kw_only=True):
    basis: Basis = ""
    """What shows that it fires in the right places: calls that then failed, or episodes that did."""
    failures: int = 0
    """Episodes in which it fires rightly."""
    tasks: int = 0
    """Their tasks."""
    held_out_tasks: int = 0
    """Those of them that it was not mined from."""
    false_alarms: int = 0
    """Episodes in which it fires on something that went well."""
    p_value: float | None = None
    """For a basis of rewards, after the correction for `tried`."""
    gain: float | None = None
    """The change in the score of `--evaluate`."""
    fires_at: tuple[TurnRef, ...] = ()
    """In a run's record, one for each episode. If it was rejected, only the first few."""
    false_alarms_at: tuple[TurnRef, ...] = ()
    costs: tuple[str, ...] = ()
    """Such as "prose no longer streams"."""


class Proposal(Struct, frozen=True):
    edit: Edit
    verdict: Verdict
    reason: str
    evidence: Evidence = field(default_factory=Evidence)

    def rank(self) -> tuple[int, int]:
        return get_args(Verdict).index(self.verdict), -self.evidence.failures

    def brief(self) -> "Proposal":
        """For the record, with its lists cut short."""
        found, some = self.evidence, first_places if self.verdict == "rejected" else episode_places
        found = replace(found, fires_at=some(found.fires_at), false_alarms_at=some(found.false_alarms_at))
        return replace(self, edit=replace(self.edit, mined_from=(), seen=()), evidence=found)


class Group(Struct, frozen=True, kw_only=True):
    """A failure that recurs."""

    kind: GroupKind
    tool: str
    title: str
    episodes: int
    tasks: int
    places: tuple[TurnRef, ...]
    """One for each episode."""
    layer: Layer | None = None
    """The earliest layer with an edit for it."""
    edits: tuple[str, ...] = ()


class UnenforcedRule(Struct, frozen=True):
    """A sentence of a rule book that no accepted guard quotes."""

    number: int
    sentence: str
    reason: str
    """Empty if the writer gave none."""


class RunRecord(Struct, frozen=True, kw_only=True):
    version: Literal[1] = 1
    command: str
    """`evolve` or `review`."""
    time: float
    episodes: int
    tasks: int
    successes: int
    failures: int
    batch: str = ""
    """The subfolder of `policies` and of `skills` that holds its files."""
    out: str = ""
    """In the console's copy, the folder that it was written to."""
    digests: dict[str, str] = field(default_factory=dict)
    """Of the files that it wrote, by which the next run tells that a person has changed them."""
    groups: tuple[Group, ...] = ()
    proposals: tuple[Proposal, ...] = ()
    remarks: tuple[str, ...] = ()
    """What was missing from the episodes, and what a proposer or a benchmark came to."""
    unenforced: tuple[UnenforcedRule, ...] = ()


def first_places(places: Iterable[TurnRef]) -> tuple[TurnRef, ...]:
    """One for each of the first few tasks."""
    firsts: dict[str, TurnRef] = {}
    for place in places:
        firsts.setdefault(place.task, place)
    return tuple(firsts.values())[:_PLACES]


def episode_places(places: Sequence[TurnRef]) -> tuple[TurnRef, ...]:
    """One for each episode, up to a thousand. Different tasks come first."""
    firsts: dict[tuple[str, str], TurnRef] = {}
    for place in (*first_places(places), *places):
        firsts.setdefault((place.episode, place.owner), place)
    return tuple(firsts.values())[:_EPISODES]


def name_of(*words: str, unique: object = "") -> str:
    """A name that is safe as a file's and a rule's. Edits that differ in `unique` get different ones."""
    stem = re.sub(r"[^a-z0-9]+", "-", " ".join(words).lower())[:56].strip("-")
    return f"{stem or 'edit'}-{sha256(dumps([words, unique], sort=True)).hexdigest()[:6]}"
