"""Replays one episode. Each turn is played on its recorded history, so a step-in changes no later turn."""

from collections.abc import Iterator

from msgspec import Struct

from terret.core.edits import Narrowing, Note
from terret.core.messages import Draft
from terret.core.record import Episode, TurnRecord
from terret.dialects.parsing import Histories, ParsedRequest
from terret.dialects.registry import DIALECTS
from terret.engine.commands import TurnConfig
from terret.engine.turn import Turn
from terret.layers.skills import recorded_choices
from terret.policy.snapshot import POLICY_HEADER, Snapshot
from terret.store.episodes import StoredEpisode, StoredTurn


class StepIn(Struct, frozen=True):
    turn: int
    """Its index in the episode's turns."""
    layer: str
    kind: str
    action: str
    """`note`, `narrow`, `repair`, or a finding's effect: `retry`, `check`, `deny` or `approve`."""
    rule: str = ""
    tool: str = ""
    call: int | None = None
    """Which of the draft's calls."""
    text: str = ""
    """What the model would be told, or what a repair would change."""
    shadow: bool = False


def replay(episode: StoredEpisode, snapshot: Snapshot, *, released: bool = False, tool: str = "") -> list[StepIn]:
    """The model's first draft of each turn is judged or, with `released`, the one that the agent got.

    `tool` leaves out the turns that do not call it.
    """
    histories, found = Histories(), list[StepIn]()
    choices = recorded_choices(snapshot.library, (answer for turn in episode.turns for answer in turn.answers))
    for at, stored in enumerate(episode.turns):
        draft = stored.released if released or not stored.attempts else stored.attempts[0].written
        if not stored.fields or draft is None or (tool and not _calls(stored, tool)):
            continue
        parsed = histories.read(DIALECTS[stored.dialect], stored.body())
        found += _step_ins(at, _played(parsed, stored, draft, snapshot, episode, choices))
        histories.keep(parsed)
    return found


def _calls(stored: StoredTurn, tool: str) -> bool:
    """The released draft has the tool's true name, however the model wrote it."""
    return stored.released is not None and any(call.name == tool for call in stored.released.calls)


def _played(
    parsed: ParsedRequest,
    stored: StoredTurn,
    draft: Draft,
    snapshot: Snapshot,
    of: StoredEpisode,
    choices: dict[str, str],
) -> TurnRecord:
    # Headers are not stored, so a policy that a header chose applies where it applied then.
    chosen = {p.name for p in snapshot.policies if p.sections.match.named_only or p.sections.match.headers}
    headers = {POLICY_HEADER: ",".join(chosen.intersection(stored.policies))}
    episode = Episode(of.name, of.owner, of.task, of.parent, stored.segment, stored.segment_kind)
    answers = {answer.question: answer for answer in stored.answers}
    config = TurnConfig(episode, snapshot, snapshot, headers=headers, now=stored.time, answers=answers.get)
    turn = Turn(parsed, config)
    turn.layers.context.skill_choices.update(choices)
    return turn.judge(draft)


def _step_ins(at: int, record: TurnRecord) -> Iterator[StepIn]:
    for edit in record.edits:
        if isinstance(edit, Note):
            tool = "" if edit.result is None else record.entries[edit.at].steps[edit.result].call.name
            yield StepIn(
                at, edit.layer, edit.kind, "note", edit.rule, tool, None, edit.text, edit.layer in record.shadowed
            )
        elif isinstance(edit, Narrowing):
            idle = edit.layer in record.shadowed
            yield StepIn(at, edit.layer, "narrow", "narrow", edit.rule, text=edit.described(), shadow=idle)
    for layer in record.faults:
        yield StepIn(at, layer, "fault", "note", text="The layer raised, and was passed over.", shadow=True)
    for attempt in record.attempts:
        names = dict[int | None, str](enumerate(call.name for call in attempt.draft.calls))
        for made in attempt.repairs:
            tool, idle = names.get(made.call, ""), made.layer in record.shadowed
            yield StepIn(at, made.layer, made.kind, "repair", made.rule, tool, made.call, made.detail, idle)
        for held in attempt.findings:
            tool = names.get(held.call, "")
            yield StepIn(at, held.layer, held.kind, held.effect, held.rule, tool, held.call, held.say, held.shadow)
