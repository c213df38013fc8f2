"""What an edit costs those who serve it."""

from collections.abc import Iterator, Sequence

from terret.offline.evolve.backtest import Hit, with_edits
from terret.offline.evolve.proposals import Edit
from terret.offline.replay.summary import CHALLENGES
from terret.offline.trajectories import Trajectory
from terret.policy.document import Sections
from terret.policy.sections.match import Match
from terret.policy.snapshot import Snapshot


def costs_of(edit: Edit, hits: Sequence[Hit], runs: Sequence[Trajectory]) -> Iterator[str]:
    if again := {hit.target[:2] for hit in hits if hit.step.action in CHALLENGES}:
        yield f"another model call on {len(again):,} of {sum(len(run.episode.turns) for run in runs):,} turns"
    if successes := {hit.trajectory for hit in hits if hit.strays and not hit.erred and hit.trajectory.succeeded}:
        yield f"{len(successes):,} of {sum(run.succeeded for run in runs):,} successes are steered off their path"
    if notes := [hit for hit in hits if hit.step.action == "note"]:
        length = sum(len(hit.step.text) for hit in notes) // len({hit.trajectory for hit in notes})
        yield f"{length:,} characters in each conversation that it speaks in"
    for policy in with_edits(Snapshot(), [edit]).policies:
        yield from _of_settings(policy.sections)
    if edit.plugins:
        yield f"Python code with all of Terret's rights ({', '.join(edit.plugins)})"


def _of_settings(sections: Sections) -> Iterator[str]:
    contract = sections.contract
    notes = [*contract.system, *(note for tool in contract.tools.values() for note in tool.note)]
    notes += (note for tool in contract.tools.values() for each in tool.parameters.values() for note in each.note)
    if length := sum(len(note) for note in notes):
        yield f"{length:,} characters in every prompt"
    if sections.hold_prose or sections.actions:
        yield "prose no longer streams"
    elif any(guard.before for guard in sections.guards):
        yield "prose streams only a sentence at a time"
    if contract.hide or any(guard.blocks for guard in sections.guards):
        yield "it can refuse a call for good"
    if sections.rewrites:
        yield "it changes arguments without asking the model"
    if sections.wording:
        yield "it replaces Terret's own sentences"
    if sections.extra_calls > Sections(version=1).extra_calls:
        yield f"up to {sections.extra_calls} more model calls in a turn"
    if sections.match == Match():
        yield "it applies to every agent"
