"""Replays edits over stored episodes, to find where each would have stepped in."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct

from terret.core.jsontext import JsonObject
from terret.offline.evolve.policy_text import policy_text
from terret.offline.evolve.proposals import Edit
from terret.offline.replay.step_ins import StepIn, replay
from terret.offline.replay.summary import CHALLENGES, missing_from
from terret.offline.trajectories import Trajectory, TurnRef
from terret.policy.document import read_policy
from terret.policy.library import Library, Skill
from terret.policy.library.skill_file import read_skill
from terret.policy.snapshot import Snapshot

_WORDS_ONLY = frozenset({"match", "facts", "let", "tests", "system", "note", "remedies", "notes"})


class Hit(Struct, frozen=True):
    trajectory: Trajectory
    turn: int
    call: int | None
    erred: bool
    """The call was then answered with an error, or the note is on one."""
    worked: bool

    @property
    def place(self) -> TurnRef:
        return self.trajectory.place(self.turn)


def with_edits(base: Snapshot, edits: Sequence[Edit]) -> Snapshot:
    """Raises `PolicyError` for an edit that does not load."""
    policies = [read_policy(f"evolved/{edit.name}", policy_text(edit.policy)) for edit in edits if edit.policy]
    skills = [skill for edit in edits if edit.skill and (skill := _skill(edit))]
    return Snapshot([*base.policies, *policies], Library([*base.library.skills, *skills]) if skills else base.library)


def _skill(edit: Edit) -> Skill | None:
    with TemporaryDirectory() as folder:
        path = Path(folder, f"{edit.name}.md")
        path.write_text(edit.skill, encoding="utf-8", errors="replace")
        return read_skill(path, path.name)[0]


def only_prompts(edit: Edit) -> bool:
    """It changes what the model reads, and never what becomes of a draft."""
    return _keys(edit.policy) <= _WORDS_ONLY


def _keys(policy: JsonObject) -> set[str]:
    contract = policy.get("contract", {})
    tools = contract.get("tools", {}).values()
    parameters = [parameter for terms in tools for parameter in terms.get("parameters", {}).values()]
    keys = {key for part in (policy, policy.get("regulation", {}), contract, *tools, *parameters) for key in part}
    return keys - {"contract", "regulation", "tools", "parameters"}


def backtest(
    edits: Sequence[Edit], runs: Sequence[Trajectory], base: Snapshot, advance: Callable[[float], None]
) -> dict[str, list[Hit]]:
    """Hits by the edit's name. Drafts that `base` holds back do not count. `advance` gets shares of the work."""
    # The step-ins of guards, remedies and skills carry the edit's name, so those edits share one replay.
    named = [edit for edit in edits if _keys(edit.policy) <= _WORDS_ONLY | {"guards"}]
    unnamed = [(edit, with_edits(base, [edit])) for edit in edits if edit not in named]
    together, hits = with_edits(base, named), defaultdict[str, list[Hit]](list)
    for run in runs:
        shared = replay(run.episode, together, released=True)
        owners = {step: next((edit for edit in named if step.rule.startswith(edit.name)), None) for step in shared}
        old = [step for step in shared if owners[step] is None]
        for step, edit in owners.items():
            if edit and (step.action != "note" or only_prompts(edit)):
                hits[edit.name] += _hits(run, [step], old)
        for edit, snapshot in unnamed:
            # An alias acts on the draft as it was written, which may since have been sent back.
            written = edit.layer == "realization"
            tool = "" if run.rules.syntax else edit.tool  # a stored text action does not show its tool until it is read
            if steps := replay(run.episode, snapshot, released=not written, tool=tool):
                before = replay(run.episode, base, tool=tool) if written else old
                new = [step for step in missing_from(steps, before) if step.action == "repair" or not written]
                hits[edit.name] += _hits(run, new, [] if written else old, written)
        advance(1 / len(runs))
    return hits


def _hits(run: Trajectory, steps: Iterable[StepIn], old: list[StepIn], written: bool = False) -> Iterator[Hit]:
    steps = {(step.turn, step.call): step for step in steps if not step.shadow}.values()
    held = {
        (step.turn, step.call)
        for step in old
        if step.layer == "guards" and step.action in CHALLENGES and not step.shadow
    }
    for step in steps:
        if (step.turn, step.call) in held:
            continue
        sent_back = written and len(run.episode.turns[step.turn].attempts) > 1
        moves = [move for move in run.moves if (move.turn, move.index) == (step.turn, step.call)]
        erred = sent_back or step.kind == "remedy" or any(move.erred for move in moves)
        yield Hit(run, step.turn, step.call, erred, not erred and any(move.worked for move in moves))
