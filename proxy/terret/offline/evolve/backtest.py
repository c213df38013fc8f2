"""Replays edits over stored episodes, to find where each would have stepped in."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import replace as copied
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct

from terret.core.jsontext import JsonObject
from terret.offline.evolve.policy_text import policy_text
from terret.offline.evolve.proposals import Edit
from terret.offline.replay.step_ins import StepIn, replay
from terret.offline.replay.summary import CHALLENGES, missing_from, refused_by_agent
from terret.offline.trajectories import Trajectory, TurnRef
from terret.policy.document import read_policy
from terret.policy.library import Library, Skill
from terret.policy.library.skill_file import read_skill
from terret.policy.snapshot import Snapshot
from terret.store.episodes import StoredEpisode, StoredTurn

_WORDS_ONLY = frozenset({"match", "facts", "let", "tests", "system", "note", "remedies", "notes"})
_NAMED = _WORDS_ONLY | {"guards", "rewrites", "steering"}
"""The parts of a policy whose step-ins carry a rule's name, so that many edits can share one replay."""


class Hit(Struct, frozen=True):
    trajectory: Trajectory
    step: StepIn
    erred: bool
    """The call was then answered with an error, or the note is on one."""
    worked: bool

    @property
    def place(self) -> TurnRef:
        return self.trajectory.place(self.step.turn)

    @property
    def target(self) -> tuple[Trajectory, int, int | None]:
        """The call or the answer that it is about."""
        return self.trajectory, self.step.turn, self.step.call

    @property
    def advises(self) -> bool:
        """It comes before the draft: a skill, a remedy, a note or steering. A hint about a loop is a judgment."""
        return self.step.action in ("note", "narrow") and not self.step.kind.startswith("loop")

    @property
    def strays(self) -> bool:
        """The recorded draft is not what steering asks for."""
        return self.step.layer == "steering" and self.step.action in CHALLENGES

    @property
    def on_failure(self) -> bool:
        return self.erred or bool(self.trajectory.failed)


def with_edits(base: Snapshot, edits: Sequence[Edit]) -> Snapshot:
    """Raises `PolicyError` for an edit that does not load."""
    texts = {policy_name(edit): edit.text or policy_text(edit.policy) for edit in edits if edit.policy}
    policies = [read_policy(name, text) for name, text in texts.items()]
    skills = [skill for edit in edits if edit.skill and (skill := _skill(edit))]
    return Snapshot([*base.policies, *policies], Library([*base.library.skills, *skills]) if skills else base.library)


def policy_name(edit: Edit) -> str:
    return f"evolved/{edit.name}"


def _skill(edit: Edit) -> Skill | None:
    with TemporaryDirectory() as folder:
        path = Path(folder, f"{edit.name}.md")
        path.write_text(edit.skill, encoding="utf-8", errors="replace")
        return read_skill(path, path.name)[0]


def rule_names(snapshot: Snapshot) -> set[str]:
    """The names that its step-ins can carry."""
    names = {skill.name for skill in snapshot.library.skills}
    for sections in (policy.sections for policy in snapshot.policies):
        names |= sections.rule_names()
        names.update(rule.name for rule in (*sections.regulation.remedies, *sections.regulation.notes))
    return names


def only_prompts(edit: Edit) -> bool:
    """It changes what the model reads, and never what becomes of a draft."""
    return keys_of(edit.policy) <= _WORDS_ONLY


def keys_of(policy: JsonObject) -> set[str]:
    """Its sections, with the keys of `contract` and `regulation` in place of those two."""
    contract = policy.get("contract", {})
    tools = contract.get("tools", {}).values()
    parameters = [parameter for terms in tools for parameter in terms.get("parameters", {}).values()]
    keys = {key for part in (policy, policy.get("regulation", {}), contract, *tools, *parameters) for key in part}
    return keys - {"contract", "regulation", "tools", "parameters"}


def backtest(
    edits: Sequence[Edit],
    runs: Sequence[Trajectory],
    base: Snapshot,
    advance: Callable[[float], None] = lambda _: None,
    altered: Callable[[StoredEpisode], StoredEpisode] = lambda episode: episode,
) -> dict[str, list[Hit]]:
    """Hits by the edit's name. Drafts that `base` holds back do not count. `advance` gets shares of the work.

    Each episode is `altered` before it is played, and its results are still taken from the original.
    """
    # An edit that declares text actions is replayed alone, but the others may need it to see any call.
    declared = [edit for edit in edits if "actions" in edit.policy]
    syntaxes = {edit.name: with_edits(base, [syntax_of(e) for e in declared if e is not edit]) for edit in declared}
    base = with_edits(base, list(map(syntax_of, declared))) if declared else base
    named = [edit for edit in edits if keys_of(edit.policy) <= _NAMED]
    owners = {rule: edit.name for edit in named for rule in rule_names(with_edits(Snapshot(), [edit]))}
    befores = {edit.name: syntaxes.get(edit.name, base) for edit in edits if edit not in named}
    alone = [(edit, with_edits(befores[edit.name], [edit])) for edit in edits if edit.name in befores]
    together, hits = with_edits(base, named), defaultdict[str, list[Hit]](list)

    def played(run: Trajectory, turns: Set[int], snapshot: Snapshot, released: bool = True) -> list[StepIn]:
        kept = tuple(turn if at in turns else StoredTurn() for at, turn in enumerate(run.episode.turns))
        return replay(altered(copied(run.episode, turns=kept)), snapshot, released=released) if turns else []

    for run in runs:
        shared = played(run, {turn for edit in named for turn in _turns(edit, run)}, together)
        old = [step for step in shared if step.rule not in owners]
        for hit in _hits(run, [step for step in shared if step.rule in owners], old):
            hits[owners[hit.step.rule]].append(hit)
        for edit, snapshot in alone:
            # An alias acts on the draft as it was written, which may since have been sent back.
            written, turns = edit.layer == "realization", _turns(edit, run)
            if steps := played(run, turns, snapshot, not written):
                old = played(run, turns, befores[edit.name], not written)
                hits[edit.name] += _hits(run, missing_from(steps, old), [] if written else old, written)
        advance(1 / len(runs))
    return hits


def syntax_of(edit: Edit) -> Edit:
    """Its declarations of text actions alone."""
    policy: JsonObject = {key: edit.policy[key] for key in ("match", "actions") if key in edit.policy}
    return Edit(name=f"{edit.name}-syntax", layer=edit.layer, kind=edit.kind, summary="", policy=policy)


def _turns(edit: Edit, run: Trajectory) -> Set[int]:
    """Those on which it could step in. Most edits are about one tool, and replaying the rest is most of the work."""
    keys = keys_of(edit.policy) - {"match", "tests", "system", "note"}
    if not (keys or edit.skill):
        return set()
    if not edit.tools:
        return set(range(len(run.episode.turns)))
    moves = [move for move in run.moves if move.tool in edit.tools]
    return {move.turn + 1 for move in moves if move.erred} if keys == {"remedies"} else {move.turn for move in moves}


def _hits(run: Trajectory, steps: Iterable[StepIn], old: list[StepIn], written: bool = False) -> Iterator[Hit]:
    held = {(s.turn, s.call) for s in old if s.layer == "guards" and s.action in CHALLENGES and not s.shadow}
    for step in steps:
        if step.action in ("note", "narrow") or (step.turn, step.call) not in held:
            sent_back = written and step.action == "repair" and len(run.episode.turns[step.turn].attempts) > 1
            moves = [move for move in run.moves if (move.turn, move.index) == (step.turn, step.call)]
            refused = step.kind == "remedy" or refused_by_agent(run.episode, step)
            erred = sent_back or refused or any(move.erred for move in moves)
            yield Hit(run, step, erred, not erred and any(move.worked for move in moves))
